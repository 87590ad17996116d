// One step in full: what it was given, why it was chosen, and what became of each attempt.

import { get, post } from './api.js'
import { form } from './dialog.js'
import { h, put, show } from './dom.js'
import { clock, cost, date, duration, isOutput, pretty, stepName, stepTime, tokens } from './format.js'
import { avatar, badge, facts, failure, output, values } from './parts.js'
import { change, go, link, param } from './route.js'
import { prose } from './text.js'
import { why } from './why.js'

const OUTCOMES = {
  failed: 'failed',
  permanent: 'failed',
  invalid: 'failed',
  misconfigured: 'failed',
  lost: 'failed',
  stopped: 'skipped',
}

const section = (title, ...children) =>
  children.flat().some(Boolean) && h('section', { class: 'stack' }, h('h3', null, title), children)

function attempt(a, i) {
  const tone = a.outcome ? (OUTCOMES[a.outcome] ?? 'paused') : 'done'
  const times = a.startedAt && a.endedAt && `${clock(a.startedAt)} · ${duration(a.endedAt - a.startedAt)}`
  const figures = [a.worker, times, tokens(a.usage), cost(a.usage)].filter(Boolean).join(' · ')
  const refused = [a.refusedContent, a.refusedMeta].map((text) => text && prose(text, { exact: true }))
  return h(
    'div',
    { class: 'attempt stack' },
    h(
      'header',
      null,
      h('b', null, i + 1),
      h('span', { class: 'badge', 'data-status': tone }, a.outcome || 'done'),
      h('span', { class: 'dim' }, figures),
    ),
    a.error && h('p', { class: 'lines mono false' }, a.error),
    a.output && output().write(a.output),
    refused.some(Boolean) && [h('p', { class: 'dim' }, 'The result that was refused:'), refused],
  )
}

function details(thread, d) {
  const chain = h(
    'a',
    change({ tab: 'messages', at: d.round, step: null, page: null }),
    `as it stood at round ${d.round}`,
  )
  const schema = d.schema && [h('summary', null, 'Schema'), prose(pretty(d.schema), { exact: true })]
  return [
    section('Why it was chosen', d.decision && why(d.decision)),
    section(
      'What it was given',
      thread.kind !== 'script' && h('p', null, 'The chain, ', chain, '.'),
      prose(d.prompt ?? '', { exact: true }),
      d.options && values(d.options),
      schema && h('details', null, schema),
    ),
    section('Result', d.result && [prose(d.result.content, { exact: isOutput(d.result) }), values(d.result.meta)]),
    section('Attempts', d.history.map(attempt)),
  ]
}

function summary(step) {
  return facts([
    ['Phase', step.phase],
    ['Worker', step.worker],
    ['Opened', date(step.openedAt)],
    ['Took', stepTime(step)],
    ['Next attempt', step.retryAt && date(step.retryAt)],
    ['Tokens', tokens(step.usage)],
    ['Cost', cost(step.usage)],
    ['Branch', step.branch],
    ['Error', step.error && h('span', { class: 'lines mono false' }, step.error)],
  ])
}

function cancelling(thread, step) {
  const submit = () => post(`/threads/${thread.id}/steps/${step.step}/cancel`)
  const others = h('span', { class: 'dim' }, 'The script will get null for it.')
  return form(null, 'Cancel this step', submit, { kind: 'danger', others })
}

export function stepDrawer(signal) {
  const leave = () => param('step') && go(link({ step: null }))
  const title = h('h2')
  const figures = h('div')
  const live = output()
  const body = h('div', { class: 'stack' })
  const acts = h('div')
  const close = h('button', { type: 'button', class: 'quiet close', 'aria-label': 'Close', onclick: leave }, '✕')
  const element = h(
    'dialog',
    { class: 'drawer', 'aria-label': 'Step', onclose: () => element.open || leave() },
    h('div', { class: 'stack' }, close, title, figures, live.element, acts, body),
  )
  element.addEventListener('click', (event) => event.target === element && leave())
  let loaded
  let shown

  async function load(thread, step) {
    const version = JSON.stringify([step.step, step.status, step.attempts, step.endedAt, step.usage])
    if (loaded === version) return
    loaded = version
    if (shown !== step.step) put(body)
    shown = step.step
    const drawn = await get(`/threads/${thread.id}/steps/${step.step}`, {}, signal).then(
      (d) => details(thread, d),
      failure,
    )
    if (loaded === version) put(body, drawn)
  }

  function update(thread) {
    const step = thread.steps[param('step') - 1]
    if (!step) return element.close()
    if (!element.open) element.showModal()
    const open = thread.kind === 'script' && ['queued', 'running', 'waiting'].includes(step.status)
    show(title, [step.step, step.status], () => [
      avatar(step.role),
      stepName(step),
      h('span', { class: 'dim' }, `step ${step.step}`),
      badge(step.status),
    ])
    show(figures, [{ ...step, output: null }, stepTime(step)], () => summary(step))
    show(acts, [step.step, open], () => open && cancelling(thread, step))
    live.write(step.output)
    load(thread, step)
  }

  return { element, update }
}
