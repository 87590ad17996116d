// The envelopes of the worker protocol (schemas/README.md).
import { Decoder, Encoder } from '@msgpack/msgpack'
import { MAX_DEPTH } from '../limits.js'

const VERSION = 1

export type Fields = Record<string, unknown>

/** Text, or the name of text that is kept apart from its envelope. */
export type Blob = string | { sha256: string; size: number }

export interface WireMessage {
  role: string
  content: Blob
  meta: Blob
  timestamp: number
}

/** Bytes that will never be understood, and can be dropped. */
export class Malformed extends Error {}

/** Data of a later version, which must be left for a newer process. */
export class Newer extends Error {}

const encoder = new Encoder({ ignoreUndefined: true })
// The decoder's own strings would lose a byte order mark at their start.
const decoder = new Decoder({ rawStrings: true })

export function encode(fields: Fields): Uint8Array {
  return encoder.encode({ v: VERSION, ...fields })
}

function unpack(data: Uint8Array): Fields {
  let fields: unknown
  try {
    vet(data)
    fields = decoder.decode(data)
  } catch (error) {
    throw new Malformed(`it is not MessagePack: ${error}`)
  }
  if (!isMap(fields)) throw new Malformed('it is not a MessagePack map')
  return fields
}

export function decode(data: Uint8Array): Fields {
  const fields = unpack(data)
  const version = integer(fields, 'v')
  if (version > VERSION) {
    throw new Newer(`protocol version ${version}: written by a newer version of Rondo; upgrade rondo-worker`)
  }
  if (version < 1) throw new Malformed('it has no format version "v"')
  return fields
}

/** Checks lengths and depth, because the decoder makes room for whatever an array claims to hold. */
function vet(data: Uint8Array): void {
  const open = [1] // How many values each open container still holds.
  let at = 0
  const length = (width: number): number => {
    let value = 0
    for (const end = at + width; at < end; at++) value = value * 256 + (data[at] ?? 0)
    return value
  }
  for (let left = open.pop(); left !== undefined; left = open.pop()) {
    if (left === 0) continue
    open.push(left - 1)
    const code = length(1)
    let children = 0
    let payload = 0
    if (code >= 0x80 && code <= 0x9f) children = (code & 0x0f) * (code < 0x90 ? 2 : 1)
    else if (code >= 0xa0 && code <= 0xbf) payload = code & 0x1f
    else if (code >= 0xc4 && code <= 0xc6) payload = length(1 << (code - 0xc4))
    else if (code >= 0xd9 && code <= 0xdb) payload = length(1 << (code - 0xd9))
    else if (code === 0xca || code === 0xcb) payload = 4 << (code - 0xca)
    else if (code >= 0xcc && code <= 0xd3) payload = 1 << ((code - 0xcc) % 4)
    else if (code >= 0xdc && code <= 0xdf) children = length(2 << (code % 2)) * (code < 0xde ? 1 : 2)
    else if (code > 0xc3 && code < 0xe0) throw new RangeError('extension types are not used by Rondo')
    at += payload
    if (at + children > data.length) throw new RangeError('a length reaches past the end of the message')
    if (children && open.push(children) > MAX_DEPTH + 1) {
      throw new RangeError(`its nesting is over the limit of ${MAX_DEPTH} levels`)
    }
  }
}

function isMap(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Uint8Array)
}

function integer(fields: Fields, name: string): number {
  const value = fields[name] ?? 0
  if (typeof value === 'number' && Number.isInteger(value)) return value
  throw new Malformed(`${name} is not an integer`)
}

const utf8 = new TextDecoder('utf-8', { ignoreBOM: true })

export function text(fields: Fields, name: string): string {
  const value = fields[name]
  if (value instanceof Uint8Array) return utf8.decode(value)
  if (value === undefined || value === null) return ''
  throw new Malformed(`${name} is not a string`)
}

function texts(fields: Fields, name: string): string[] {
  const values = fields[name] ?? []
  if (!Array.isArray(values)) throw new Malformed(`${name} is not a list`)
  return values.map((value) => text({ [name]: value }, name))
}

function blob(fields: Fields, name: string): Blob {
  const value = fields[name]
  if (!isMap(value)) return text(fields, name)
  const stored = { sha256: text(value, 'sha256'), size: integer(value, 'size') }
  if (!/^[0-9a-f]{64}$/.test(stored.sha256) || stored.size <= 0) throw new Malformed(`${name} names no stored content`)
  return stored
}

function message(fields: Fields, name: string): WireMessage | undefined {
  const value = fields[name]
  if (value === undefined || value === null) return undefined
  if (!isMap(value)) throw new Malformed(`${name} is not a message`)
  return {
    role: text(value, 'role'),
    content: blob(value, 'content'),
    meta: blob(value, 'meta'),
    timestamp: integer(value, 'timestamp'),
  }
}

/** The request to run one dispatch of a step. */
export type Signal = ReturnType<typeof decodeSignal>

export function decodeSignal(data: Uint8Array) {
  const fields = decode(data)
  return {
    thread: text(fields, 'thread'),
    workflow: text(fields, 'workflow'),
    role: text(fields, 'role'),
    step: integer(fields, 'step'),
    dispatch: integer(fields, 'dispatch'),
    attempt: integer(fields, 'attempt'),
    round: integer(fields, 'round'),
    maxRounds: integer(fields, 'maxRounds'),
    reply: text(fields, 'reply'),
    seq: integer(fields, 'seq'),
    last: message(fields, 'last'),
    prompt: blob(fields, 'prompt'),
    schema: blob(fields, 'schema'),
    options: blob(fields, 'options'),
    inputs: blob(fields, 'inputs'),
    item: blob(fields, 'item'),
    index: integer(fields, 'index'),
    lastError: text(fields, 'lastError'),
    interrupted: text(fields, 'interrupted'),
    traceparent: text(fields, 'traceparent'),
    notes: texts(fields, 'notes'),
    sees: texts(fields, 'sees'),
    timeoutMs: integer(fields, 'timeoutMs'),
    isMerge: isMap(fields.files) && isMap(fields.files.merge),
  }
}

/** Refuses a signal that disagrees with its subject, since it could have this worker publish anywhere. */
export function checkSignal(signal: Signal, subject: string, prefix: string, role: string): void {
  const end = `.${signal.thread}.${signal.dispatch}`
  const inbox = signal.reply.slice(`${prefix}.result.`.length, -end.length)
  const sound =
    /^[0-7][0-9A-HJKMNP-TV-Z]{25}$/.test(signal.thread) &&
    signal.dispatch > 0 &&
    signal.round >= 0 &&
    signal.seq >= 0 &&
    signal.role === role &&
    subject.endsWith(end) &&
    subject.split('.').length === 6 &&
    signal.reply === `${prefix}.result.${inbox}${end}` &&
    /^[\w~-]{1,200}$/.test(inbox)
  if (!sound) throw new Malformed('the signal does not match its subject')
}

/** As much of a log's event as a worker needs. */
export interface Event {
  type: string
  dispatch: number
  message: WireMessage | undefined
}

/** Returns the events of a record of any version. Garbage has none, so that it cannot block its thread. */
export function decodeEvents(data: Uint8Array): Event[] {
  try {
    const { events } = unpack(data)
    if (!Array.isArray(events) || !events.every(isMap)) return []
    return events.map((e) => ({
      type: text(e, 'type'),
      dispatch: integer(e, 'dispatch'),
      message: message(e, 'message'),
    }))
  } catch {
    return []
  }
}

export function holderName(claim: Uint8Array): string {
  try {
    return text(unpack(claim), 'worker')
  } catch {
    return ''
  }
}
