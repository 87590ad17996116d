// Takes away the clock, randomness, and whatever shows the garbage collector.
export function installDeterminism() {
  const NativeDate = globalThis.Date
  const { construct } = Reflect

  function refuse(what) {
    throw new Error(`${what} is not available: a script must be deterministic, so pass the value in args`)
  }

  function SafeDate(...args) {
    if (!new.target) refuse('Date()')
    if (args.length === 0) refuse('new Date()')
    return construct(NativeDate, args, new.target)
  }
  const method = (value) => ({ value, writable: true, configurable: true })
  Object.defineProperties(SafeDate, {
    name: { value: 'Date' },
    prototype: { value: NativeDate.prototype },
    parse: method(NativeDate.parse),
    UTC: method(NativeDate.UTC),
    now: method(() => refuse('Date.now()')),
  })
  NativeDate.prototype.constructor = SafeDate
  globalThis.Date = SafeDate
  Math.random = () => refuse('Math.random()')

  for (const name of ['WeakRef', 'FinalizationRegistry', 'Atomics', 'SharedArrayBuffer']) delete globalThis[name]
}
