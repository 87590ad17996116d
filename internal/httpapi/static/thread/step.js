// One step in full: what it was given, why it was chosen, and what became of each attempt.

import { can, post } from '../core/api.js'
import { useGet } from '../core/data.js'
import {
  clock,
  cost,
  date,
  duration,
  isOpen,
  isOutput,
  joined,
  pretty,
  shortId,
  stepName,
  tokens,
} from '../core/format.js'
import { go, link, param } from '../core/route.js'
import { html } from '../core/view.js'
import { Avatar, Badge, Choices, Facts, Pending, StepLink, StepTime, Values } from '../parts/basics.js'
import { CloseButton, Dialog } from '../parts/dialog.js'
import { Form } from '../parts/form.js'
import { Rows } from '../parts/rows.js'
import { Output, Prose } from '../parts/text.js'
import { Changes } from './changes.js'
import { waitsFor } from './message.js'
import { Transcript } from './transcript.js'
import { Why } from './why.js'

// Each outcome's tone, and its words.
const OUTCOMES = {
  '': ['done', 'done'],
  failed: ['failed', 'failed'],
  permanent: ['failed', 'failed, with no retry'],
  invalid: ['failed', 'the call is wrong'],
  misconfigured: ['failed', 'the worker is set up wrongly'],
  lost: ['failed', 'its worker was lost'],
  busy: ['paused', 'the provider was busy'],
  quota: ['paused', 'usage limit reached'],
  stopped: ['skipped', 'stopped'],
}
const FAILURES = { timeout: 'timed out', conflict: 'its changes conflict' }

const section = (title, content) => content && html`<section class="stack"><h3>${title}</h3>${content}</section>`

function attempt(a, i) {
  const [tone, words] = OUTCOMES[a.outcome ?? ''] ?? ['paused', a.outcome]
  const times = a.startedAt && a.endedAt && joined(clock(a.startedAt), duration(a.endedAt - a.startedAt))
  return html`
    <div key=${i} class="attempt stack">
      <header>
        <b>${i + 1}</b><${Badge} status=${tone}>${FAILURES[a.failure] ?? words}<//>
        <span class="dim">${joined(a.agent, a.worker, times, tokens(a.usage), cost(a.usage))}</span>
      </header>
      ${a.error && html`<p class="lines mono false">${a.error}</p>`}
      <${Output} text=${a.output} />
      ${(a.refusedContent || a.refusedMeta) && html`<p class="dim">The result that was refused:</p>`}
      <${Prose} text=${a.refusedContent} exact /><${Prose} text=${a.refusedMeta} exact />
    </div>`
}

const member = (step) => html`
  <a key=${step.step} class="member" href=${link({ step: step.step })}>
    <b>${stepName(step)}</b><span class="dim">${cost(step.usage)}</span><${Badge} status=${step.status} />
  </a>`

function Details({ thread, step }) {
  const version = JSON.stringify([step.status, step.attempts, step.endedAt, step.usage])
  const { data: d, error } = useGet(`/threads/${thread.id}/steps/${step.step}`, {}, { version })
  if (!d) return html`<${Pending} error=${error} />`
  const members = thread.steps.filter((other) => other.group === step.step)
  const chain = html`<p>The chain, <a href=${`/threads/${thread.id}?tab=messages&at=${d.round}`}>as it stood at round ${d.round}</a>.</p>`
  const given = html`
    ${thread.kind !== 'script' && chain}
    <${Prose} text=${d.prompt} exact />
    ${d.item !== undefined && html`<${Values} value=${{ item: d.item }} />`}
    ${d.inputs && html`<${Values} value=${d.inputs} />`}
    ${d.options && html`<${Values} value=${d.options} />`}
    ${d.schema && html`<details><summary>Schema</summary><${Prose} text=${pretty(d.schema)} exact /></details>`}`
  const result =
    d.result &&
    html`${!d.result.content && html`<p class="dim">No text</p>`}<${Prose} text=${d.result.content} exact=${isOutput(d.result)} /><${Values} value=${d.result.meta ?? {}} />`
  return html`
    ${section('Why it was chosen', d.decision && html`<${Why} decision=${d.decision} />`)}
    ${section('What it was given', given)}
    ${section('Result', result)}
    ${section('Attempts', d.history.length > 0 && d.history.map(attempt))}
    ${section('Members', members.length > 0 && html`<div><${Rows} rows=${members} height=${34} draw=${member} /></div>`)}`
}

function Summary({ thread, step }) {
  const pairs = [
    ['Phase', step.phase],
    ['Member of', step.group && html`<${StepLink} step=${step.group} />`],
    ['Child thread', step.child && html`<a href=${`/threads/${step.child}`}>${shortId(step.child)}</a>`],
    ['Answered by', step.by],
    ['Agent', step.agent],
    ['Worker', step.worker],
    ['Opened', date(step.openedAt)],
    ['Took', step.startedAt && html`<${StepTime} step=${step} />`],
    ['Now', waitsFor(step)],
    ['Tokens', tokens(step.usage)],
    ['Cost', cost(step.usage)],
    ['Branch', step.branch],
    ['Error', step.error && html`<span class="lines mono false">${step.error}</span>`],
  ]
  const cancel = () => post(`/threads/${thread.id}/steps/${step.step}/cancel`)
  const cancelling = html`
    <${Form} label="Cancel this step" kind="danger" submit=${cancel} others=${html`<span class="dim">The script will get null for it.</span>`} />`
  return html`
    <${Facts} pairs=${pairs} />
    <${Output} text=${step.output} />
    ${thread.kind === 'script' && isOpen(step) && can('operate') && cancelling}
    <${Details} thread=${thread} step=${step} />`
}

function StepChanges({ thread, step }) {
  const apart =
    step.changes.discarded &&
    html`<p class="dim">These edits are of an attempt that failed. They are not in the thread's files.</p>`
  return html`${apart}<${Changes} thread=${thread} query=${{ step: step.step }} version=${step.endedAt} />`
}

export function StepDrawer({ thread }) {
  const step = thread.steps[param('step') - 1]
  if (!step) return null
  const parts = {
    summary: Summary,
    transcript: (step.worker || step.attempts > 1) && Transcript,
    changes: step.changes?.count > 0 && StepChanges,
  }
  const names = Object.keys(parts).filter((name) => parts[name])
  const part = names.includes(param('part')) ? param('part') : 'summary'
  const tab = (name) => ({
    label: name,
    href: link({ part: name === 'summary' ? null : name }),
    current: name === part,
  })
  const leave = () => param('step') && go(link({ step: null, part: null }))
  return html`
    <${Dialog} label="Step" kind="drawer" onClose=${leave}>
      <div class="stack">
        <header>
          <${CloseButton} onClick=${leave} />
          <h2><${Avatar} role=${step.role} />${stepName(step)}<span class="dim">step ${step.step}</span><${Badge} status=${step.status} /></h2>
          ${names.length > 1 && html`<${Choices} kind="tabs" label="Parts of the step" choices=${names.map(tab)} />`}
        </header>
        <${parts[part]} key=${step.step} thread=${thread} step=${step} />
      </div>
    <//>`
}
