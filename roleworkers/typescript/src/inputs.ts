// Long inputs are fetched and parsed once for all the steps that get them, since they may hold the list of an each.
import { parse } from './json.js'

const KEPT = 8

/** Text in shared memory, which passes between threads with no copy. */
export interface Shared {
  sha256: string
  bytes: Uint8Array
}

/** The values that were used last. */
export class Recent<T> {
  private readonly values = new Map<string, T>()

  get(key: string): T | undefined {
    const value = this.values.get(key)
    return value === undefined ? undefined : this.keep(key, value)
  }

  keep(key: string, value: T): T {
    this.values.delete(key)
    this.values.set(key, value)
    for (const oldest of [...this.values.keys()].slice(0, -KEPT)) this.values.delete(oldest)
    return value
  }
}

export function share(sha256: string, text: string): Shared {
  const bytes = Buffer.from(new SharedArrayBuffer(Buffer.byteLength(text)))
  bytes.write(text)
  return { sha256, bytes }
}

const parsed = new Recent<unknown>()

/** Those that steps share are frozen, so that no role sees another's changes. */
export function parseInputs(given: string | Shared): unknown {
  if (typeof given === 'string') return parse(given || '{}')
  return parsed.get(given.sha256) ?? parsed.keep(given.sha256, frozen(parse(Buffer.from(given.bytes).toString())))
}

function frozen(value: unknown): unknown {
  if (typeof value === 'object' && value !== null) Object.values(value).forEach(frozen)
  return Object.freeze(value)
}
