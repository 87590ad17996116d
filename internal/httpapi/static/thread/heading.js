// The top of a thread's page: what it is, how it stands, and what can be done with it.

import { address, can } from '../core/api.js'
import {
  clock,
  cost,
  count,
  cut,
  date,
  dollars,
  finished,
  pauseReason,
  plural,
  sentence,
  shortId,
  stepName,
  tokens,
} from '../core/format.js'
import { html } from '../core/view.js'
import { Command, Elapsed, Facts, Notice, ThreadBadge } from '../parts/basics.js'
import { openModal } from '../parts/dialog.js'
import { Cancel, Elsewhere, Resume } from './acts.js'

export const KINDS = { go: 'Go workflow', file: 'Workflow file', script: 'Script' }

const resumable = (t) => ['paused', 'failed', 'cancelled'].includes(t.status) && t.reason !== 'damaged'
const relative = (words, id) => id && html` · ${words} <a href=${`/threads/${id}`}>${shortId(id)}</a>`

export function Title({ thread: t, children }) {
  const act = (label, Dialog, kind) =>
    html`<button type="button" class=${kind} onClick=${() => openModal(html`<${Dialog} thread=${t} />`)}>${label}</button>`
  return html`
    <header class="title">
      <div>
        <h1>
          <a href=${`/?${new URLSearchParams({ workflow: t.workflow })}`}>${cut(t.workflow, 120)}</a>
          <${ThreadBadge} thread=${t} />
        </h1>
        <p class="dim">
          <span class="mono">${t.id}</span> · ${KINDS[t.kind]}${t.stubbed && ' · with stubs'}${t.by && ` · started by ${t.by}`}
          ${relative('fork of', t.parent)}${relative('called by', t.calledBy)}
        </p>
      </div>
      <div class="buttons">
        ${children}
        ${can('operate') && !finished(t) && act('Cancel thread', Cancel)}
        ${can('operate') && resumable(t) && act('Resume', Resume, 'primary')}
      </div>
    </header>`
}

const outOf = (used, limit) => html`${used}${limit && html`<span class="dim"> / ${limit}</span>`}`

export function Figures({ thread: t, past }) {
  const { maxRounds, maxCost, budget, deadlineAt } = t.limits
  const script = t.kind === 'script'
  const going = t.status === 'running' && !past
  const pairs = [
    [script ? 'Results' : 'Round', outOf(count(t.round), count(script ? t.steps.length : maxRounds))],
    ['Tokens', outOf(tokens(t.usage) || '–', budget && count(budget))],
    ['Cost', outOf(cost(t.usage) || '–', maxCost && dollars(maxCost))],
    [
      going ? 'Running for' : finished(t) ? 'Took' : 'Ran for',
      html`<${Elapsed} from=${t.createdAt} to=${!going && t.updatedAt} />`,
    ],
    ['Started', date(t.createdAt)],
    ['Deadline', !finished(t) && deadlineAt && clock(deadlineAt)],
  ]
  return html`<${Facts} pairs=${pairs} kind="card stats" />`
}

function Hint({ thread, hint }) {
  const [, says, line] = hint.match(/^(.*with:) (rondo worker (?:(?!, or |, where ).)*)$/) ?? [null, hint]
  const source = address(`/threads/${thread.id}/source`)
  return html`
    <${Notice} tone="paused">
      <p>${sentence(says)}</p>
      ${line && html`<${Command} line=${line} />`}
      ${hint.includes(' --source') && html`<a href=${source} download=${`${thread.workflow}.yaml`}>Save that file</a>`}
    <//>`
}

export const waitingCallers = (t) => t.steps.filter((step) => step.child && step.status === 'waiting')

const MAX_CHILDREN = 10

function WaitingChildren({ steps }) {
  const child = (step) => html`<a key=${step.step} href=${`/inbox/${step.child}`}>${stepName(step)}</a>`
  return html`
    <${Notice} tone="waiting">
      <p><strong>${plural(steps.length, 'child thread')} ${steps.length === 1 ? 'waits' : 'wait'}</strong> for a person or an event:</p>
      <div class="links">${steps.slice(0, MAX_CHILDREN).map(child)}${steps.length > MAX_CHILDREN && html`<a href="/inbox">and others</a>`}</div>
    <//>`
}

export function Notices({ thread: t }) {
  const goOn = t.private && resumable(t) && html`<${Elsewhere} thread=${t} />`
  const error = t.error && html`<p class="lines mono">${t.error}</p>`
  const callers = waitingCallers(t)
  const canceller = t.status === 'cancelled' && t.acts.findLast(({ act }) => act === 'cancel')
  const failed =
    t.status === 'completed' && t.kind === 'script' && t.steps.filter((step) => step.status === 'failed').length
  const failures = html`
    <${Notice} tone="paused">
      <p>
        <a href=${`/threads/${t.id}?tab=timeline&only=failed`}>${plural(failed, 'step')} failed.</a>
        ${' '}A fork keeps every result, and runs again the calls that failed or were cancelled.
      </p>
    <//>`
  return html`
    ${t.status === 'failed' && html`<${Notice} tone="failed"><strong>The thread failed</strong>${error}${goOn}<//>`}
    ${t.status === 'paused' && html`<${Notice} tone="paused"><p><strong>Paused. </strong>${pauseReason(t)}</p>${error}${goOn}<//>`}
    ${canceller && html`<${Notice} tone="cancelled"><p>Cancelled by ${canceller.by} at ${clock(canceller.at)}.</p><//>`}
    ${t.ending && html`<${Notice} tone="running"><p>It will be ${t.ending} once its children have stopped and its finally role has run.</p><//>`}
    ${callers.length > 0 && html`<${WaitingChildren} steps=${callers} />`}
    ${failed > 0 && failures}
    ${t.hints.map((hint) => html`<${Hint} key=${hint} thread=${t} hint=${hint} />`)}`
}
