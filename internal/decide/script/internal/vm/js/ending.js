// How a script ends: with a result or an error.
export function makeEnding(host, format) {
  const { stringify } = JSON
  const { apply } = Reflect
  const bound = (map) => ({
    get: map.get.bind(map),
    set: map.set.bind(map),
    delete: map.delete.bind(map),
    forEach: map.forEach?.bind(map),
  })
  const unhandled = bound(new Map()) // promise to reason
  const sites = bound(new WeakMap()) // promise to the stack of its call
  let result // { value, early } once the script has returned

  function show(error, withName) {
    try {
      if (!(error instanceof Error)) return format(error)
      return withName ? `${error.name}: ${error.message}` : String(error.message)
    } catch {
      return 'an error that cannot be shown'
    }
  }

  function stackOf(error) {
    try {
      return typeof error.stack === 'string' ? error.stack : ''
    } catch {
      return ''
    }
  }

  // Gives the value to `use` as JSON, and refuses what JSON.stringify would drop.
  function withJSON(value, root, use) {
    const paths = new Map()
    const plain = new Map() // One copy each, so that a cycle through a Map is still a cycle.
    function visit(key, item) {
      const type = typeof item
      if (item === null || (type !== 'object' && type !== 'function' && type !== 'bigint' && type !== 'symbol')) {
        return item
      }
      const parent = paths.get(this)
      const path = parent === undefined ? root : Array.isArray(this) ? `${parent}[${key}]` : `${parent}.${key}`
      if (type !== 'object') throw new TypeError(`${path} cannot be JSON: it is a ${type}`)
      if (item instanceof Promise) {
        const error = new TypeError(`${path} is a promise: an await is missing before it`)
        error.stack = sites.get(item) ?? error.stack
        throw error
      }
      let out = item
      if (item instanceof Map || item instanceof Set) {
        out = plain.get(item) ?? (item instanceof Map ? Object.fromEntries(item) : [...item])
        plain.set(item, out)
      }
      paths.set(out, path)
      return out
    }
    host('copying')
    try {
      return use(stringify(value, visit))
    } catch (error) {
      if (error?.message === 'circular reference') throw new TypeError(`${root} cannot be JSON: it is circular`)
      throw error
    } finally {
      host('copied')
    }
  }

  function fail(error) {
    if (stackOf(error) === '') host('failValue', show(error, true))
    else host('fail', show(error, true), stackOf(error))
  }

  const hand = (value) => withJSON(value, 'result', (json) => host('returned', json ?? ''))

  // A result that cannot be JSON fails now, not after the last agent.
  function returned(value) {
    result = { __proto__: null, value, early: hand(value) }
  }

  function conclude() {
    unhandled.forEach((reason) => {
      host('warn', `nothing awaited a promise that failed with ${show(reason, true)}`, stackOf(reason))
    })
    if (!result) {
      return host('fail', 'the script waits for a promise that can never settle: no call or timer is left', '')
    }
    try {
      // Agents that were still running may have added to the value since.
      if (result.early) hand(result.value)
      host('complete')
    } catch (error) {
      fail(error)
    }
  }

  return {
    withJSON,
    // Lets the error for a missing await give the line of the call.
    withCallSite:
      (global) =>
      (...args) => {
        const promise = apply(global, undefined, args)
        sites.set(promise, new Error().stack)
        return promise
      },
    fail,
    returned,
    conclude,
    messageOf: (error) => show(error, false),
    onRejection(promise, ...reason) {
      if (reason.length === 0) unhandled.delete(promise)
      else unhandled.set(promise, reason[0])
    },
  }
}
