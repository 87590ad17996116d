// The JSON API and its event streams.

import { parse } from './format.js'

// saved is storage that only this origin can read. Where a browser forbids it, it lasts for this page.
export const saved = (() => {
  try {
    return localStorage ?? {}
  } catch {
    return {}
  }
})()

const granted = document.querySelector('meta[name=page-key]').content
if (granted) saved.pageKey = granted

export function address(path, query = {}) {
  const given = Object.entries({ ...query, pageKey: saved.pageKey }).filter(
    ([, value]) => value != null && value !== '',
  )
  return `/api${path}?${new URLSearchParams(given)}`
}

async function request(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw options.signal?.aborted ? error : new Error('The server cannot be reached. Is rondo serve running?')
  })
  if (response.ok) return response
  const body = await response.json().catch(() => ({}))
  throw Object.assign(new Error(body.error ?? `The server answered ${response.status}.`), { status: response.status })
}

export const getText = async (path, query, signal) => (await request(address(path, query), { signal })).text()

export const get = async (path, query, signal) => parse(await getText(path, query, signal))

// post sends a file as it is, and anything else as JSON.
export async function post(path, body = {}) {
  const options = body instanceof Blob ? { body } : { body: JSON.stringify(body), headers: JSON_BODY }
  return (await request(address(path), { method: 'POST', ...options })).json()
}

const JSON_BODY = { 'Content-Type': 'application/json' }
const RIGHTS = ['read', 'answer', 'operate']

// me is the name and the right of this browser's token.
export const me = {}

export const can = (right) => RIGHTS.indexOf(me.can) >= RIGHTS.indexOf(right)

const unconfirmed = new Map()

// create posts a request that makes a thread or an event. The same request has the same key until it succeeds, so
// that trying again after a lost reply makes no second one.
export async function create(path, body) {
  const asked = JSON.stringify([path, body])
  // Plain HTTP on another host has no crypto.randomUUID.
  if (!unconfirmed.has(asked)) unconfirmed.set(asked, `page-${crypto.getRandomValues(new Uint32Array(4)).join('-')}`)
  const made = await post(path, { ...body, key: unconfirmed.get(asked) })
  unconfirmed.delete(asked)
  return made
}

// lost holds the streams that have lost their connection. The window hears "connection" when it changes.
export const lost = new Set()

function connected(stream, yes) {
  if (yes ? lost.delete(stream) : !lost.has(stream) && lost.add(stream)) dispatchEvent(new Event('connection'))
}

// follow calls hear with each event of a stream until it ends or signal aborts, and with "error" if
// it is refused. Every connection begins with the whole state, so a new one leaves no gap. A
// hidden tab gives up its own, as a browser allows only six to one server.
export async function follow(path, query, signal, hear) {
  let over = false
  signal.addEventListener('abort', () => connected(signal, true))
  while (!over && !signal.aborted) {
    const hiding = new AbortController()
    const either = AbortSignal.any([signal, hiding.signal])
    document.addEventListener('visibilitychange', () => hiding.abort(), { signal: either })
    try {
      for await (const { event, data } of events(await request(address(path, query), { signal: either }))) {
        connected(signal, true)
        over ||= event === 'end' || event === 'gone'
        if (!signal.aborted) hear(event, data)
        if (document.hidden) hiding.abort()
      }
    } catch (error) {
      if (error.status && !signal.aborted) hear('error', error)
      over ||= error.status < 500
    }
    const broken = !over && !either.aborted
    hiding.abort()
    connected(signal, !broken)
    if (broken) await new Promise((resolve) => setTimeout(resolve, 1000))
    if (document.hidden) await new Promise((r) => document.addEventListener('visibilitychange', r, { once: true }))
  }
}

// events reads a stream by hand, since EventSource does not say why one was refused.
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader()
  let line = ''
  let event = ''
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const [first, ...others] = chunk.value.split('\n')
    line += first
    for (const next of others) {
      if (line.startsWith('event: ')) event = line.slice(7)
      if (line.startsWith('data: ')) yield { event, data: parse(line.slice(6)) }
      line = next
    }
  }
}
