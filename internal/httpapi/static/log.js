// A thread's log lines.

import { h, show, sync } from './dom.js'
import { empty, pageOf, pager } from './parts.js'
import { param } from './route.js'

const PAGE = 500

function line(text, number) {
  const tone = /^\[warn\]/.test(text) ? 'paused' : /^\[error\]|^\S.* failed: /.test(text) && 'failed'
  return h('div', { 'data-status': tone }, h('span', null, number), h('span', null, text))
}

export function logPanel() {
  const lines = h('div', { class: 'card log' })
  const pages = h('div')
  const none = empty('Nothing is logged', "A script's log() lines and the roles' warnings show here.")
  function update({ logs }) {
    const page = pageOf(Number(param('page')) || logs.length, PAGE, logs.length)
    const from = (page - 1) * PAGE
    const items = logs
      .slice(from, from + PAGE)
      .map((text, i) => ({ key: from + i, draw: () => line(text, from + i + 1) }))
    sync(lines, items)
    lines.hidden = logs.length === 0
    none.hidden = !lines.hidden
    show(pages, [page, logs.length], () => pager(page, PAGE, logs.length, 'lines'))
  }
  return { element: h('div', { class: 'stack' }, pages, lines, none), update }
}
