// Starts the page, and gives each address to its view.

import { can, get, lost, me, saved } from './core/api.js'
import { useGet } from './core/data.js'
import { moveBy, useKeys } from './core/keys.js'
import { go, startRouting } from './core/route.js'
import { html, render, useLayoutEffect, useRedraw, useState } from './core/view.js'
import { BacktestPage } from './pages/backtests.js'
import { InboxPage, ReviewPage } from './pages/inbox.js'
import { ListPage } from './pages/list.js'
import { NewThread } from './pages/start.js'
import { ThreadPage } from './pages/thread.js'
import { WorkersPage } from './pages/workers.js'
import { WorkflowPage, WorkflowsPage } from './pages/workflows.js'
import { Facts, Failure } from './parts/basics.js'
import { Modal, openModal } from './parts/dialog.js'

// A section's views are by their paths, in which * stands for a name.
const SECTIONS = [
  { label: 'Inbox', key: 'i', path: '/inbox', views: { '/inbox': InboxPage, '/inbox/*': ReviewPage } },
  { label: 'Threads', key: 't', path: '/', views: { '/': ListPage, '/threads/*': ThreadPage } },
  {
    label: 'Workflows',
    key: 'r',
    path: '/workflows',
    views: { '/workflows': WorkflowsPage, '/workflows/*': WorkflowPage, '/backtests/*': BacktestPage },
  },
  { label: 'Workers', key: 'w', path: '/workers', views: { '/workers': WorkersPage } },
]

const SHORTCUTS = [
  ...SECTIONS.map(({ key, label }) => [key, label]),
  ['j k', 'Next and previous row, message or file'],
  ['Enter', 'Open the row, or fold the file'],
  ['s /', 'Search, filter by workflow'],
  ['n', 'New thread'],
  ['1 2 3 4 5', 'The tabs of a thread'],
  ['[ ]', 'A round back, a round on'],
  ['.', 'Back to now'],
  ['f', 'Fork from the round shown'],
  ['a', 'Go to the answer'],
  ['Ctrl-Enter', 'Send a form'],
  ['Esc', 'Close a dialog, or leave a field'],
]

function help() {
  const pairs = SHORTCUTS.map(([keys, does]) => [does, keys.split(' ').map((key) => html`<kbd>${key}</kbd>`)])
  openModal(html`<${Modal} title="Keyboard shortcuts"><${Facts} pairs=${pairs} kind="facts keys" /><//>`)
}

function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light'
  const next = (saved.theme || system) === 'dark' ? 'light' : 'dark'
  saved.theme = next === system ? '' : next
  document.documentElement.dataset.theme = saved.theme
}

// Esc leaves a field, so that the shortcuts work again. The browser would empty a search field.
function leaveField(event) {
  if (event.key !== 'Escape' || event.isComposing || event.target.closest('dialog')) return
  event.preventDefault()
  if (event.target.matches('input, textarea, select')) event.target.blur()
}

function useWindow(event, hear) {
  useLayoutEffect(() => {
    addEventListener(event, hear)
    return () => removeEventListener(event, hear)
  }, [])
}

function Top({ section }) {
  useWindow('connection', useRedraw())
  const waiting = useGet('/inbox', { limit: 0 }, { every: 15_000, version: section.path === '/inbox' }).data?.total
  const item = (s) => html`
    <a href=${s.path} aria-current=${s === section ? 'page' : null}>
      ${s.label}${s.path === '/inbox' && waiting > 0 && html`<span class="count">${waiting}</span>`}
    </a>`
  return html`
    <header class="top">
      <a class="brand" href="/" aria-label="Rondo"><img src="/static/icon.svg" alt="" width="22" height="22" /><span>Rondo</span></a>
      <nav aria-label="Sections">${SECTIONS.map(item)}</nav>
      <span id="connection" role="status">${lost.size > 0 && 'Reconnecting…'}</span>
      <span class="me">${me.name}${!can('operate') && ` · can ${me.can}`}</span>
      <button type="button" class="quiet" aria-label="Switch between light and dark" onClick=${switchTheme}>◐</button>
      <button type="button" class="quiet help" aria-label="Keyboard shortcuts" onClick=${help}>?</button>
    </header>`
}

function App() {
  const [modal, setModal] = useState()
  useWindow('navigated', useRedraw())
  useWindow('navigated', () => setModal(null))
  useWindow('modal', (event) => setModal(event.detail))
  useWindow('keydown', leaveField)
  useKeys({
    ...Object.fromEntries(SECTIONS.map(({ key, path }) => [key, () => go(path)])),
    j: () => moveBy(1),
    k: () => moveBy(-1),
    n: () => can('operate') && openModal(html`<${NewThread} />`),
    '?': help,
  })
  const [, first, name] = location.pathname.split('/')
  const pattern = name ? `/${first}/*` : `/${first}`
  const section = SECTIONS.find(({ views }) => pattern in views)
  return html`
    <${Top} section=${section} />
    <main tabindex="-1"><${section.views[pattern]} key=${location.pathname} name=${name} /></main>
    ${modal}`
}

document.documentElement.dataset.theme = saved.theme ?? ''
startRouting()
try {
  Object.assign(me, await get('/me'))
  render(html`<${App} />`, document.body)
} catch (error) {
  render(html`<main><${Failure} error=${error} /></main>`, document.body)
}
