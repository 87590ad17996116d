// How a script ends: with a result, an error, or a refusal that it did not catch.
export function makeEnding(host, format) {
  const { stringify } = JSON
  const { Error, TypeError, Promise, Map, Set, String } = globalThis
  const bound = (map) => ({
    get: map.get.bind(map),
    set: map.set.bind(map),
    delete: map.delete.bind(map),
    forEach: map.forEach?.bind(map),
  })
  const refusals = bound(new WeakMap()) // error to number
  const unhandled = bound(new Map()) // promise to reason
  let result // { value, json } once the script has returned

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

  // toJSON refuses what JSON.stringify would silently drop or empty.
  function toJSON(value, root) {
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
      if (item instanceof Promise) throw new TypeError(`${path} is a promise: an await is missing before it`)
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
      return stringify(value, visit)
    } catch (error) {
      if (error?.message === 'circular reference') throw new TypeError(`${root} cannot be JSON: it is circular`)
      throw error
    } finally {
      host('copied')
    }
  }

  // Going back to the first of them lets every refused call run on resume.
  function firstUncaughtRefusal(known) {
    let first = known
    unhandled.forEach((reason) => {
      const number = refusals.get(reason)
      if (number && (!first || number < first)) first = number
    })
    return first
  }

  function fail(error) {
    const refusal = refusals.get(error)
    if (refusal) host('fail', show(error, true), '', firstUncaughtRefusal(refusal))
    else if (stackOf(error) === '') host('failValue', show(error, true))
    else host('fail', show(error, true), stackOf(error))
  }

  function returned(value) {
    // A result that cannot be JSON fails now, not after the last agent.
    const json = toJSON(value, 'result')
    result = { __proto__: null, value, json, early: host('returned') }
  }

  function conclude() {
    const refusal = firstUncaughtRefusal(0)
    if (refusal) return host('fail', "the thread's budget is spent", '', refusal)
    unhandled.forEach((reason) => {
      host('warn', `nothing awaited a promise that failed with ${show(reason, true)}`, stackOf(reason))
    })
    if (!result) {
      return host('fail', 'the script waits for a promise that can never settle: no call or timer is left', '')
    }
    try {
      // Agents that were still running may have added to the value since.
      const json = result.early ? toJSON(result.value, 'result') : result.json
      host('copying')
      host('result', json ?? '')
    } catch (error) {
      fail(error)
    }
  }

  return {
    toJSON,
    fail,
    returned,
    conclude,
    messageOf: (error) => show(error, false),
    refusal(message, number) {
      const error = new Error(message)
      refusals.set(error, number)
      return error
    },
    onRejection(promise, ...reason) {
      if (reason.length === 0) unhandled.delete(promise)
      else unhandled.set(promise, reason[0])
    },
  }
}
