// Small parts that several views share.

import { h } from './dom.js'
import { count, cut, hue, isObject, pretty, START } from './format.js'
import { change } from './route.js'

export const badge = (status, reason) =>
  h('span', { class: 'badge', 'data-status': status }, status, reason && ` · ${reason.replace('_', ' ')}`)

export function avatar(role) {
  const vars = { hue: hue(role), chroma: role === START ? 0 : 1 }
  return h('span', { class: 'avatar', vars, 'aria-hidden': 'true' }, role === START ? '›' : [...role][0])
}

export const button = (label, onclick, kind) => h('button', { type: 'button', class: kind, onclick }, label)

export const notice = (tone, ...children) =>
  h('div', { class: 'notice', 'data-status': tone, role: tone === 'failed' ? 'alert' : null }, children)

export const failure = (error) => notice('failed', h('p', { class: 'lines' }, error.message))

export const empty = (title, ...children) => h('div', { class: 'empty' }, h('strong', null, title), children)

// facts lists [name, value] pairs, without those that have no value.
export function facts(pairs, kind = 'facts') {
  const rows = pairs.filter(([, v]) => v).map(([name, v]) => h('div', null, h('dt', null, name), h('dd', null, v)))
  return h('dl', { class: kind }, rows)
}

export function table(headings, body) {
  const cells = headings.map((heading) => h('th', { scope: 'col' }, heading))
  return h('div', { class: 'card scroll' }, h('table', null, h('thead', null, h('tr', null, cells)), body))
}

export function row(...cells) {
  const drawn = cells.map((cell) => h('td', null, cell))
  return h('tr', null, drawn)
}

// command shows a line to run in a terminal.
export function command(line) {
  const code = h('code', null, line)
  const copy = button('Copy', async () => {
    getSelection().selectAllChildren(code) // Plain HTTP on another host has no clipboard.
    await navigator.clipboard?.writeText(line).then(() => copy.replaceChildren('Copied'))
  })
  return h('div', { class: 'command' }, code, copy)
}

const MAX_JSON = 100_000

// values shows an object as chips if it is small and flat, and otherwise as JSON.
export function values(value) {
  const entries = isObject(value) ? Object.entries(value).map(([key, v]) => [key, JSON.stringify(v)]) : null
  if (entries?.length === 0) return null
  if (!entries || entries.length > 12 || entries.some(([, json]) => json.length > 80)) {
    return h('pre', { class: 'code', tabindex: 0 }, cut(pretty(value), MAX_JSON))
  }
  const chip = ([key, json]) =>
    h('span', { class: 'chip' }, h('span', null, key), h('b', { class: /^(true|false)$/.test(json) && json }, json))
  return h('div', { class: 'chips' }, entries.map(chip))
}

// pager links to the pages of a long list. It is empty if there is only one.
export function pager(page, size, total, noun) {
  const last = Math.ceil(total / size)
  if (last <= 1) return null
  const to = (label, n) =>
    n < 1 || n > last || n === page
      ? h('span', { class: 'button', 'aria-disabled': 'true' }, label)
      : h('a', { class: 'button', ...change({ page: n, message: null }) }, label)
  const range = `${count((page - 1) * size + 1)}–${count(Math.min(page * size, total))} of ${count(total)} ${noun}`
  const links = [to('First', 1), to('Previous', page - 1), to('Next', page + 1), to('Last', last)]
  return h('nav', { class: 'pager', 'aria-label': `Pages of ${noun}` }, h('span', { class: 'dim' }, range), links)
}

// pageOf keeps a page that was asked for within the list.
export const pageOf = (asked, size, total) => Math.max(1, Math.min(Math.trunc(asked) || 1, Math.ceil(total / size)))

// output shows the end of a role's output, and stays at its end unless the reader has scrolled up.
export function output() {
  const element = h('pre', { class: 'output', tabindex: 0, 'aria-label': 'Output' })
  const write = (text = '') => {
    const following = element.scrollTop + element.clientHeight >= element.scrollHeight - 24
    const plain = text.replace(ESCAPES, '')
    if (element.textContent === plain) return element
    element.textContent = plain
    if (following) requestAnimationFrame(() => element.scrollTo(0, element.scrollHeight))
    return element
  }
  return { element, write }
}

// A terminal's colour and cursor codes.
const ESCAPES = new RegExp(`${String.fromCharCode(27)}\\[[0-9;?]*[A-Za-z]`, 'g')
