// What Claude Code's dialect accepts and Pi's does not.
export function makeClaudeDialect() {
  const { stringify } = JSON
  const { isArray } = Array
  const { entries } = Object

  async function fromAsync(items, map, self) {
    const iterable = Symbol.asyncIterator in Object(items) ? items : Array.from(items)
    const list = []
    for await (const item of iterable) list.push(map ? await map.call(self, item, list.length) : item)
    return list
  }
  Object.defineProperty(Array, 'fromAsync', { value: fromAsync, writable: true, configurable: true })

  // Claude Code would also pay an agent to read "null" or "[object]". A value that
  // can only be a mistake is left as it is here, for the caller to refuse.
  function prompt(value) {
    if (value === null || value === undefined || typeof value === 'function' || value instanceof Promise) return value
    if (typeof value !== 'object') return String(value)
    return isArray(value) && value.every((line) => typeof line === 'string') ? value.join('\n') : stringify(value)
  }

  function options(given) {
    const kept = { __proto__: null }
    for (const [name, value] of entries(typeof given === 'object' && !isArray(given) ? (given ?? {}) : {})) {
      if (value === null || value === undefined) continue
      if (name === 'label' || name === 'phase') kept[name] = String(value)
      else if (!ignored(name, value)) kept[name] = value
    }
    return kept
  }

  function ignored(name, value) {
    if (name === 'isolation' || name === 'effort') {
      return typeof value !== 'string' || (name === 'isolation' && value === 'none')
    }
    return !value && ['model', 'agentType', 'cwd', 'schema'].includes(name)
  }

  return { prompt, options }
}
