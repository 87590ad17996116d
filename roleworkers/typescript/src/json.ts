// JSON that rounds no integer and drops no value in silence.
import { randomUUID } from 'node:crypto'
import { MAX_DEPTH } from './limits.js'

/** Parses JSON. An integer that a number cannot hold exactly becomes a bigint. */
export function parse(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text)
  // Node 20 does not show a reviver the source of a number, so those integers go through as marked strings.
  const mark = randomUUID()
  let quoted = false
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') quoted = !quoted
    return !quoted && /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token
  })
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  )
}

/** Writes JSON, and refuses by its path whatever would not arrive as it was given. */
export function stringify(value: unknown, path: string, within: object[] = []): string {
  if (typeof value === 'object' && value !== null && 'toJSON' in value && typeof value.toJSON === 'function') {
    if (value instanceof Date && Number.isNaN(value.getTime())) throw new TypeError(`${path} is an invalid Date`)
    value = value.toJSON()
  }
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return JSON.stringify(value)
  if (typeof value === 'bigint') return String(value)
  if (typeof value === 'number') return number(value, path)
  if (typeof value !== 'object' || !(Array.isArray(value) || kindOf(value) === 'Object')) {
    throw new TypeError(`${path} is ${describe(value)}, which is not JSON; use an object, array, string or number`)
  }
  if (within.includes(value)) throw new TypeError(`${path} is a circular reference, which is not JSON`)
  if (within.length >= MAX_DEPTH) throw new RangeError(`the nesting of meta is over the limit of ${MAX_DEPTH} levels`)
  const inside = [...within, value]
  if (Array.isArray(value))
    return `[${Array.from(value, (item, i) => stringify(item, `${path}[${i}]`, inside)).join()}]`
  const fields = Object.entries(value).filter(([, item]) => item !== undefined) // An optional field that is not set.
  return `{${fields.map(([key, item]) => `${JSON.stringify(key)}:${stringify(item, `${path}.${key}`, inside)}`).join()}}`
}

function number(value: number, path: string): string {
  if (!Number.isFinite(value)) throw new RangeError(`${path} is ${value}, which is not JSON; use null or a string`)
  // From 1e21 it is written with an exponent, and so makes no claim to be exact.
  if (Math.abs(value) > 2 ** 53 - 1 && Math.abs(value) < 1e21) {
    throw new RangeError(`${path} is an integer of 2^53 or more, which a number may have rounded; use a bigint`)
  }
  return String(value)
}

export function kindOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice('[object '.length, -1)
}

/** Names the type of a value, for an error. */
export function describe(value: unknown): string {
  if (value === null || value === undefined) return String(value)
  const kind = typeof value === 'object' ? kindOf(value) : typeof value
  return `${/^[AEIO]/.test(kind) ? 'an' : 'a'} ${kind}`
}
