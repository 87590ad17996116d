// Workers, moderators and queues.

import { get } from './api.js'
import { every, h, put, show } from './dom.js'
import { count, duration, plural } from './format.js'
import { command, empty, facts, failure, row, table } from './parts.js'

// tokenName undoes the escaping of a name into a subject token.
function tokenName(token) {
  if (token === '~scripts') return 'scripts'
  if (token === '~shared') return 'workflow files and scripts'
  try {
    return decodeURIComponent(token.replaceAll('~', '%'))
  } catch {
    return token
  }
}

const unserved = (q) => q.workers.length === 0 && q.waiting > 0 && q.running === 0

const queueRow = (q) =>
  row(
    q.workflow ? h('a', { href: `/?${new URLSearchParams({ workflow: q.workflow })}` }, q.workflow) : 'scripts',
    h('b', null, q.role),
    count(q.waiting),
    count(q.running),
    q.waiting > 0 && duration(q.oldestMs),
    unserved(q) ? h('span', { class: 'badge', 'data-status': 'failed' }, 'no worker') : count(q.workers.length),
  )

const workerRow = (w) =>
  row(h('span', { class: 'mono' }, w.id), tokenName(w.queue), w.roles?.join(', '), [
    h('span', { class: 'meter', 'data-status': 'running', vars: { part: (w.busy ?? 0) / (w.concurrency || 1) } }),
    ` ${w.busy ?? 0} of ${plural(w.concurrency ?? 0, 'slot')}`,
  ])

const moderatorRow = (m) => row(h('span', { class: 'mono' }, m.id), tokenName(m.inbox))

const section = (title, headings, rows, otherwise) => [
  h('h2', null, title),
  rows.length ? table(headings, h('tbody', null, rows)) : otherwise,
]

function draw({ queues, workers, moderators }) {
  const total = (key) => count(queues.reduce((sum, q) => sum + q[key], 0))
  const totals = [
    ['Workers', count(new Set(workers.map((w) => w.id)).size)],
    ['Moderators', count(moderators.length)],
    ['Steps running', total('running')],
    ['Steps queued', total('waiting')],
  ]
  const queueHeadings = ['Workflow', 'Role', 'Queued', 'Running', 'Oldest', 'Workers']
  const noWorker = empty(
    'No workers',
    'A thread begun by rondo run needs none. Start one:',
    command('rondo worker FILE'),
  )
  return [
    facts(totals, 'card stats'),
    section('Queues', queueHeadings, queues.map(queueRow), empty('No step is queued')),
    section('Workers', ['Worker', 'Workflow', 'Roles', 'Busy'], workers.map(workerRow), noWorker),
    section('Moderators', ['Moderator', 'Hosts'], moderators.map(moderatorRow), empty('No moderator is running')),
  ]
}

export function workersView(main, signal) {
  document.title = 'Workers · Rondo'
  const body = h('div', { class: 'stack services' })
  put(main, h('header', { class: 'title' }, h('h1', null, 'Workers and queues')), body)
  let asking = false
  async function refresh() {
    if (asking) return
    asking = true
    try {
      const services = await get('/services', {}, signal)
      show(body, services, () => draw(services))
    } catch (error) {
      show(body, error.message, () => failure(error))
    }
    asking = false
  }
  every(2000, signal, refresh)
  refresh()
  return {}
}
