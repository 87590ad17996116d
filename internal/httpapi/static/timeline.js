// A thread's steps by phase, on one time axis.

import { h, show, sync } from './dom.js'
import { cost, count, duration, plural, stepName, stepTime, tokens, totalTokens } from './format.js'
import { empty, pageOf, pager } from './parts.js'
import { byPhase, tally, usageOf } from './phases.js'
import { change, param } from './route.js'

const PAGE = 200

// A bar's ends are in milliseconds from the thread's start. The axis is a variable of the whole
// list, so that time passes without a row being drawn again.
function bars(step, origin) {
  const open = ['queued', 'running', 'waiting'].includes(step.status)
  const end = open ? 'var(--span)' : (step.endedAt || step.openedAt) - origin
  const opened = step.openedAt - origin
  if (!step.startedAt || step.status === 'queued') return h('i', { class: 'idle', vars: { from: opened, to: end } })
  const started = step.startedAt - origin
  return [
    h('i', { class: 'before', vars: { from: opened, to: started } }),
    h('i', { vars: { from: started, to: end } }),
  ]
}

function stepRow(step, origin, time) {
  return h(
    'a',
    { class: 'line', ...change({ step: step.step }), 'data-status': step.status, 'data-row': true, title: step.error },
    h('span', { class: 'dim' }, step.step),
    h('span', { class: 'name' }, h('i', { class: 'dot' }), h('b', null, stepName(step))),
    h('span', { class: 'state' }, step.status),
    h('span', { class: 'track' }, bars(step, origin)),
    h('span', null, time),
    h('span', { class: step.attempts > 1 && 'again' }, step.attempts || (step.status === 'done' ? 'kept' : '')),
    h('span', { class: 'dim', title: step.worker }, step.worker),
    h('span', { title: tokens(step.usage) }, totalTokens(step.usage)),
    h('span', null, cost(step.usage)),
  )
}

function axis(span) {
  const ticks = [0, 0.5, 1].map((part) => h('span', null, part ? duration(span * part) : '0'))
  const cells = ['#', 'Step', 'Status', ticks, 'Took', 'Tries', 'Worker', 'Tokens', 'Cost']
  return cells.map((cell) => h('span', { class: cell === ticks && 'ticks' }, cell))
}

function phaseItem(phase, steps) {
  const usage = usageOf(steps)
  const sums = [plural(steps.length, 'step'), tokens(usage), cost(usage)].filter(Boolean).join(' · ')
  const draw = () => h('h3', { class: 'phase' }, phase || 'No phase', h('span', null, sums))
  return { key: `phase ${phase}`, data: sums, draw }
}

export function timelinePanel() {
  const filters = h('nav', { class: 'segments', 'aria-label': 'Status of steps' })
  const head = h('div', { class: 'line head', 'aria-hidden': 'true' })
  const rows = h('div')
  const chart = h('div', { class: 'card timeline' }, head, rows)
  const pages = h('div')
  const none = empty('No steps')

  function update(t, past) {
    const only = param('only')
    const phases = byPhase(t.steps)
    const steps = [...phases.values()].flat().filter((step) => !only || step.status === only)
    const page = pageOf(Number(param('page')), PAGE, steps.length)
    const end = t.status === 'running' && !past ? Date.now() : t.updatedAt
    const span = Math.max(end - t.createdAt, 1)
    const items = []
    let phase
    for (const step of steps.slice((page - 1) * PAGE, page * PAGE)) {
      if (step.phase !== phase && (step.phase || phases.size > 1))
        items.push(phaseItem(step.phase, phases.get(step.phase)))
      phase = step.phase
      const time = past && step.status === 'running' ? '' : stepTime(step)
      const data = [step.status, step.attempts, step.worker, step.startedAt, step.endedAt, step.usage, step.error, time]
      items.push({ key: step.step, data, draw: () => stepRow(step, t.createdAt, time) })
    }
    sync(rows, items)
    chart.style.setProperty('--span', span)
    chart.hidden = steps.length === 0
    none.hidden = !chart.hidden
    show(head, duration(span), () => axis(span))
    const counts = [['', t.steps.length], ...tally(t.steps)]
    const filter = ([status, n]) => {
      const attributes = { ...change({ only: status, page: null }), 'aria-current': status === only && 'true' }
      return h('a', attributes, status || 'all', h('span', null, count(n)))
    }
    show(filters, [counts, only], () => counts.map(filter))
    show(pages, [page, steps.length], () => pager(page, PAGE, steps.length, 'steps'))
  }

  return { element: h('div', { class: 'stack' }, h('div', { class: 'toolbar' }, filters, pages), chart, none), update }
}
