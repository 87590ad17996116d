// Collation, and an Intl that is loaded when a script first reaches for it. The
// locale is always en-US, whatever the machine's.
export function installLocale(host) {
  const compare = (a, b, options) =>
    host('compare', `${a}`, `${b}`, `${options?.sensitivity}`, options?.numeric ? 1 : 0)

  String.prototype.localeCompare = function localeCompare(other, _locales, options) {
    return compare(this, other, options)
  }

  function Collator(_locales, options) {
    return { __proto__: Collator.prototype, compare: (a, b) => compare(a, b, options) }
  }

  let loaded = false
  function loadIntl() {
    if (loaded) throw new Error('Intl could not be loaded')
    loaded = true
    delete globalThis.Intl
    host('intl')
    Intl.Collator = Collator
    return Intl
  }
  Object.defineProperty(globalThis, 'Intl', { get: loadIntl, configurable: true })

  const formatters = [
    [Number, 'toLocaleString'],
    [BigInt, 'toLocaleString'],
    [Date, 'toLocaleString'],
    [Date, 'toLocaleDateString'],
    [Date, 'toLocaleTimeString'],
  ]
  for (const [{ prototype }, name] of formatters) {
    function value(...args) {
      if (prototype[name] === value) loadIntl()
      return prototype[name].apply(this, args)
    }
    Object.defineProperty(prototype, name, { value, writable: true, configurable: true })
  }
}
