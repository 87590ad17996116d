// The limits and names of the worker protocol (schemas/README.md) that both threads need.
import { createHash } from 'node:crypto'

export const MAX_CONTENT = 64 << 20
export const MAX_OUTPUT = 8 << 10
export const MAX_DEPTH = 200
export const MAX_LOG_LINES = 32

export function sha256(data: string | Uint8Array): string {
  return createHash('sha256').update(data).digest('hex')
}

/** Turns a name into a subject token. */
export function escapeName(name: string): string {
  const token = Buffer.from(name)
    .toString('latin1')
    .replace(/[^a-z0-9_-]/g, (c) => `~${c.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`)
  return token && token.length <= 96 ? token : `~h${sha256(name)}`
}

/** Returns text as valid Unicode, cut to its first limit bytes. */
export function head(text: string, limit: number): string {
  const data = Buffer.from(text.slice(0, limit + 1))
  return data.length <= limit ? data.toString() : `${data.toString('utf8', 0, limit - 3).replace(/\uFFFD$/, '')}…`
}

/** Returns text as valid Unicode, cut to its last limit bytes. */
export function tail(text: string, limit: number): string {
  const data = Buffer.from(text.slice(-limit - 1))
  return data.length <= limit
    ? data.toString()
    : `…${data.toString('utf8', data.length - limit + 3).replace(/^\uFFFD+/, '')}`
}

/** Returns text as valid Unicode of at most limit bytes, without its middle. */
export function ends(text: string, limit: number): string {
  if (Buffer.byteLength(text) <= limit) return text.toWellFormed()
  return head(text, limit / 4) + tail(text, (limit * 3) / 4).slice(1)
}
