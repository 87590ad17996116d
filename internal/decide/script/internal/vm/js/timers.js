// Timers as in Node, except that the host decides when one fires.
export function makeTimers(host, fail) {
  const { apply } = Reflect
  const longest = 2 ** 31 - 1
  const callbacks = { __proto__: null }

  class Timeout {
    #id
    constructor(id) {
      this.#id = id
    }
    ref() {
      return this
    }
    unref() {
      return this
    }
    hasRef() {
      return true
    }
    close() {
      clearTimeout(this)
      return this
    }
    [Symbol.toPrimitive]() {
      return this.#id
    }
  }

  function guarded(name, callback, args) {
    if (typeof callback !== 'function') throw new TypeError(`${name}: the callback must be a function`)
    return () => {
      try {
        apply(callback, undefined, args)
      } catch (error) {
        fail(error)
      }
    }
  }

  function setTimeout(callback, delay, ...args) {
    const run = guarded('setTimeout()', callback, args)
    const ms = delay * 1
    if (ms > longest) host('log', `[warn] setTimeout(): ${ms} ms is more than ${longest}, so the delay is 1 ms`)
    const id = host('setTimer', ms >= 1 && ms <= longest ? ms : 1)
    callbacks[id] = run
    return new Timeout(id)
  }

  function clearTimeout(timer) {
    const id = timer instanceof Timeout || typeof timer === 'string' ? +timer : timer
    if (typeof id === 'number' && callbacks[id]) {
      delete callbacks[id]
      host('clearTimer', id)
    }
  }

  function queueMicrotask(callback) {
    Promise.resolve().then(guarded('queueMicrotask()', callback, []))
  }

  function fire(id) {
    const run = callbacks[id]
    delete callbacks[id]
    run()
  }

  return { globals: { setTimeout, clearTimeout, queueMicrotask }, fire }
}
