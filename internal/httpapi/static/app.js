// Starts the page, and gives each address to its view.

import { connected, saved } from './api.js'
import { dialog } from './dialog.js'
import { h, put } from './dom.js'
import { listView } from './list.js'
import { go, link } from './route.js'
import { threadView } from './thread.js'
import { workersView } from './workers.js'

const main = document.querySelector('main')
let shown

// A view is {update, keys}. It lives until the path changes, and update is called for each query.
function open() {
  const path = location.pathname
  if (shown?.path !== path) {
    shown?.life.abort()
    connected(true)
    const life = new AbortController()
    const id = path.match(/^\/threads\/(.+)/)?.[1]
    const make = id ? threadView : path === '/workers' ? workersView : listView
    shown = { path, life, view: make(put(main), life.signal, id) }
    for (const a of document.querySelectorAll('.top nav a')) {
      a.ariaCurrent = (a.pathname === '/workers') === (path === '/workers') ? 'page' : null
    }
    main.focus({ preventScroll: true })
    scrollTo(0, 0)
  }
  shown.view.update?.()
}

function followLink(event) {
  const a = event.target.closest('a[href]')
  const plain = !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey)
  if (a?.origin === location.origin && plain && !a.target && !a.hasAttribute('download')) {
    event.preventDefault()
    go(a.pathname + a.search)
  }
}

function moveBy(by) {
  const rows = [...main.querySelectorAll('[data-row]')].filter((row) => row.checkVisibility())
  const at = rows.findIndex((row) => row.contains(document.activeElement))
  const row = rows[at < 0 ? 0 : at + by]
  row?.focus({ preventScroll: true })
  row?.scrollIntoView({ block: 'nearest' })
}

const SHORTCUTS = [
  ['t', 'Threads'],
  ['w', 'Workers'],
  ['j k', 'Next and previous row'],
  ['Enter', 'Open the row'],
  ['/', 'Filter by workflow'],
  ['n', 'New thread'],
  ['1 2 3', 'Messages, timeline, log'],
  ['[ ]', 'A round back, a round on'],
  ['.', 'Back to now'],
  ['f', 'Fork from the round shown'],
  ['Esc', 'Close'],
]

function help() {
  const rows = SHORTCUTS.map(([keys, does]) => [
    h(
      'dt',
      null,
      keys.split(' ').map((key) => h('kbd', null, key)),
    ),
    h('dd', null, does),
  ])
  dialog('Keyboard shortcuts', h('dl', { class: 'facts' }, rows))
}

const KEYS = { t: () => go('/'), w: () => go('/workers'), j: () => moveBy(1), k: () => moveBy(-1), '?': help }

function press(event) {
  const typing = event.target.matches('input:not([type=range]), textarea, select')
  const chord = event.metaKey || event.ctrlKey !== event.altKey // Both together are AltGr, which types brackets.
  const act = shown.view.keys?.[event.key] ?? KEYS[event.key]
  if (act && !typing && !chord && !document.querySelector('dialog[open]')) {
    event.preventDefault()
    act()
  }
}

function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light'
  const next = (saved.theme || system) === 'dark' ? 'light' : 'dark'
  saved.theme = next === system ? '' : next
  document.documentElement.dataset.theme = saved.theme
}

document.documentElement.dataset.theme = saved.theme ?? ''
history.replaceState(null, '', link({ token: null }))
document.getElementById('theme').addEventListener('click', switchTheme)
document.getElementById('help').addEventListener('click', help)
document.addEventListener('click', followLink)
document.addEventListener('keydown', press)
addEventListener('popstate', open)
addEventListener('popstate', () => document.querySelector('dialog.modal')?.close())
open()
