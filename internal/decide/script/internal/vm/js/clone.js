// structuredClone, for the types that this engine has.
export function installClone() {
  const errors = { __proto__: null, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError }

  function refuse(what) {
    const error = new Error(`${what} could not be cloned`)
    error.name = 'DataCloneError'
    throw error
  }

  // shell returns the copy without whatever may lead back to the original.
  function shell(value, seen) {
    if (Array.isArray(value)) return new Array(value.length)
    if (value instanceof Date) return new Date(value.getTime())
    if (value instanceof RegExp) return new RegExp(value.source, value.flags)
    if (value instanceof Map) return new Map()
    if (value instanceof Set) return new Set()
    if (value instanceof ArrayBuffer) return value.slice(0)
    if (ArrayBuffer.isView(value)) {
      const View = globalThis[value[Symbol.toStringTag]]
      return new View(clone(value.buffer, seen), value.byteOffset, value.length ?? value.byteLength)
    }
    if (value instanceof Error) return new (errors[value.name] ?? Error)(value.message)
    if ([Boolean, Number, String, BigInt].some((type) => value instanceof type)) return Object(value.valueOf())
    if ([Promise, WeakMap, WeakSet, URL].some((type) => value instanceof type)) refuse(`a ${value.constructor.name}`)
    return {}
  }

  function clone(value, seen) {
    if (typeof value === 'function' || typeof value === 'symbol') refuse(`a ${typeof value}`)
    if (typeof value !== 'object' || value === null) return value
    if (seen.has(value)) return seen.get(value)
    const copy = shell(value, seen)
    seen.set(value, copy)
    if (copy instanceof Map) {
      for (const [key, item] of value) copy.set(clone(key, seen), clone(item, seen))
    } else if (copy instanceof Set) {
      for (const item of value) copy.add(clone(item, seen))
    } else if (copy instanceof Error) {
      copy.stack = value.stack
      if ('cause' in value) copy.cause = clone(value.cause, seen)
    } else if (Array.isArray(copy) || Object.getPrototypeOf(copy) === Object.prototype) {
      for (const key of Object.keys(value)) {
        const item = clone(value[key], seen)
        Object.defineProperty(copy, key, { value: item, writable: true, enumerable: true, configurable: true })
      }
    }
    return copy
  }

  globalThis.structuredClone = function structuredClone(...args) {
    if (args.length === 0) throw new TypeError('structuredClone() needs a value')
    return clone(args[0], new Map())
  }
}
