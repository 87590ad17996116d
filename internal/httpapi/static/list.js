// The list of threads.

import { start } from './acts.js'
import { follow } from './api.js'
import { every, h, put, show, sync } from './dom.js'
import { ago, cost, count, cut, date, duration, tokens } from './format.js'
import { badge, button, command, empty, failure, row, table } from './parts.js'
import { change, go, link, param } from './route.js'

const STATUSES = ['', 'running', 'waiting', 'paused', 'failed', 'completed', 'cancelled']

function threadRow(t) {
  const name = h('a', { href: `/threads/${t.id}`, class: 'cover', 'data-row': true }, cut(t.workflow, 80))
  const note = t.error || (t.status === 'running' && t.phases.at(-1)) || (t.parent && `fork of …${t.parent.slice(-6)}`)
  return row(
    badge(t.status, t.reason || (t.status !== 'waiting' && t.questions && 'waits for an answer')),
    [name, note && h('span', { class: 'note', title: cut(note, 500) }, cut(note, 120))],
    h('span', { class: 'mono dim' }, t.id),
    t.kind === 'script' ? count(t.round) : [count(t.round), h('span', { class: 'dim' }, ` / ${count(t.maxRounds)}`)],
    tokens(t.usage),
    cost(t.usage),
    t.status !== 'running' && duration(t.updatedAt - t.createdAt),
    h('time', { title: date(t.createdAt) }, ago(t.createdAt)),
  )
}

export function listView(main, signal) {
  document.title = 'Threads · Rondo'
  const statuses = h('nav', { class: 'segments', 'aria-label': 'Status' })
  const names = h('datalist', { id: 'workflows' })
  const known = new Set()
  const workflow = h('input', { type: 'search', list: 'workflows', placeholder: 'Workflow', 'aria-label': 'Workflow' })
  const filter = () => go(link({ workflow: workflow.value, before: null }))
  workflow.addEventListener('change', filter)
  workflow.addEventListener('input', () => (workflow.value === '' || known.has(workflow.value)) && filter())
  const body = h('tbody')
  const list = table(['Status', 'Workflow', 'Thread', 'Rounds', 'Tokens', 'Cost', 'Took', 'Started'], body)
  const foot = h('div')
  list.hidden = true
  put(
    main,
    h('header', { class: 'title' }, h('h1', null, 'Threads'), button('New thread', start, 'primary')),
    h('div', { class: 'toolbar' }, statuses, workflow, names),
    list,
    foot,
  )

  let page
  let stream
  function draw() {
    if (!page) return
    list.hidden = page.threads.length === 0
    const items = page.threads.map((t) => ({ key: t.id, data: [t, ago(t.createdAt)], draw: () => threadRow(t) }))
    sync(body, items)
    for (const t of page.threads) known.add(t.workflow)
    show(names, known.size, () => [...known].sort().map((value) => h('option', { value })))
    show(foot, [list.hidden, page.next, location.search], () => [
      list.hidden && location.search && empty('No thread matches', h('a', { href: '/' }, 'Show all threads')),
      list.hidden && !location.search && empty('No threads yet', 'Start one:', command('rondo run FILE PROMPT')),
      h(
        'nav',
        { class: 'pager', 'aria-label': 'Pages of threads' },
        param('before') && h('a', { class: 'button', ...change({ before: null }) }, 'Newest'),
        page.next && h('a', { class: 'button', ...change({ before: page.next }) }, 'Older'),
      ),
    ])
  }

  function update() {
    const query = Object.fromEntries(['status', 'workflow', 'before', 'limit'].map((name) => [name, param(name)]))
    workflow.value = query.workflow
    const tab = (status) =>
      h(
        'a',
        { ...change({ status, before: null }), 'aria-current': status === query.status && 'true' },
        status || 'all',
      )
    show(statuses, query, () => STATUSES.map(tab))
    scrollTo(0, 0)
    stream?.abort()
    stream = new AbortController()
    follow('/events', query, AbortSignal.any([signal, stream.signal]), {
      threads(data) {
        page = data
        draw()
      },
      error(error) {
        page = null
        list.hidden = true
        show(foot, error.message, () => failure(error))
      },
    })
  }

  every(20_000, signal, draw)
  return { update, keys: { '/': () => workflow.select(), n: start } }
}
