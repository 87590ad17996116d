// Agents' text. The server renders Markdown, with no HTML, image or script of the text's own.

import { post } from './api.js'
import { h, put } from './dom.js'
import { count, size } from './format.js'
import { button, failure } from './parts.js'

// This is the page's only way to write HTML; the browser refuses any other.
const rules = { createHTML: (html) => html }
const trusted = globalThis.trustedTypes?.createPolicy('markdown', rules) ?? rules

const PART = 60_000
let batch = []

async function render() {
  const asked = batch
  batch = []
  const { html } = await post('/markdown', { texts: asked.map(({ text }) => text) }).catch(() => ({}))
  for (const [i, { element, text }] of asked.entries()) {
    if (html) element.innerHTML = trusted.createHTML(html[i])
    else put(element, h('pre', null, text))
    element.removeAttribute('aria-busy')
  }
  dispatchEvent(new Event('rendered'))
}

function markdown(text) {
  const element = h('div', { class: 'markdown', 'aria-busy': 'true' })
  if (batch.push({ element, text }) === 1) queueMicrotask(render)
  return element
}

function save(text) {
  const url = URL.createObjectURL(new Blob([text], { type: 'text/plain' }))
  h('a', { href: url, download: 'text.txt' }).click()
  setTimeout(() => URL.revokeObjectURL(url), 60_000)
}

// prose shows a text of any length: a long one a part at a time, as laying out megabytes
// would freeze the page. Exact text is not read as Markdown.
export function prose(text, { exact = false } = {}) {
  if (text === '') return null
  if (text.length <= PART) return exact ? h('pre', { class: 'code', tabindex: 0 }, text) : markdown(text)
  const parts = Math.ceil(text.length / PART)
  const body = h('pre', { class: 'code', tabindex: 0 })
  const place = h('span', { class: 'dim' })
  let part = 0
  const turn = (to) => {
    part = Math.max(0, Math.min(to, parts - 1))
    put(body, text.slice(part * PART, (part + 1) * PART)).scrollTo(0, 0)
    put(place, `Part ${count(part + 1)} of ${count(parts)}`)
  }
  turn(0)
  const buttons = [
    button('Previous', () => turn(part - 1)),
    button('Next', () => turn(part + 1)),
    button('Last', () => turn(parts)),
    button('Save', () => save(text)),
  ]
  return h('div', { class: 'long' }, body, h('div', { class: 'pager' }, place, buttons))
}

// abridged shows a beginning, and a button that puts in its place what load draws.
export function abridged(beginning, bytes, load) {
  const box = h('div', { class: 'stack' })
  const more = button(bytes ? `Show all ${size(bytes)}` : 'Show all', async () => {
    more.disabled = true
    try {
      put(box, await load())
      box.querySelector('[tabindex]')?.focus({ preventScroll: true })
    } catch (error) {
      more.disabled = false
      box.append(failure(error))
    }
  })
  return put(box, beginning && h('div', { class: 'faded' }, beginning), h('div', null, more))
}
