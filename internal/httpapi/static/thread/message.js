// The cards of a thread's chain.

import { can, get } from '../core/api.js'
import {
  clock,
  cost,
  date,
  isOutput,
  joined,
  plural,
  pretty,
  START,
  shortId,
  stepName,
  tokens,
} from '../core/format.js'
import { link } from '../core/route.js'
import { html, useState } from '../core/view.js'
import { Avatar, Badge, Clock, StepLink, StepTime, Values } from '../parts/basics.js'
import { Abridged, Output, Prose } from '../parts/text.js'
import { fork } from './acts.js'

function openStep(event) {
  if (event.key !== 'Enter' || event.target !== event.currentTarget) return
  event.preventDefault() // Or the key would go on to press the button that gets the focus.
  event.target.querySelector('.step')?.click()
}

const Card = ({ header, children, ...attributes }) => html`
  <article class="card message" tabindex="-1" data-row onKeyDown=${openStep} ...${attributes}>
    <header>${header}</header>
    <div class="body stack">${children}</div>
  </article>`

const StepLinks = ({ step }) => html`
  <${StepLink} step=${step.step} />
  ${step.changes?.count > 0 && html`<a href=${link({ step: step.step, part: 'changes' })}>${plural(step.changes.count, 'file')}</a>`}
  ${step.child && html`<a href=${`/threads/${step.child}`}>child ${shortId(step.child)}</a>`}`

export function Message({ thread, message: m, step, inputs }) {
  const [exact, setExact] = useState(isOutput(m) || step?.status === 'failed')
  const draw = ({ content, meta }) =>
    html`<${Prose} text=${content} exact=${exact} />${m.role !== START && meta && html`<${Values} value=${meta} />`}`
  const load = () => get(`/threads/${thread.id}/messages/${m.index}`)
  const kept = step?.attempts === 0 && thread.parent && !step.stub && 'kept'
  const figures =
    step &&
    joined(
      step.by && `by ${step.by}`,
      step.agent,
      step.stub && 'a stub',
      kept,
      step.attempts > 1 && plural(step.attempts, 'attempt'),
      step.deaths > 0 && `${plural(step.deaths, 'worker')} died`,
      tokens(step.usage),
      cost(step.usage),
    )
  const forking = html`
    <button type="button" class="quiet" aria-label=${`Fork from round ${m.index}`} onClick=${() => fork(thread, m.index)}>Fork</button>`
  const header = html`
    <${Avatar} role=${m.role} />
    <h3>${m.role === START ? 'Prompt' : step ? stepName(step) : m.role}</h3>
    ${step && html`<${StepLinks} step=${step} />`}
    ${step?.status === 'failed' && html`<${Badge} status="failed">failed, and caught<//>`}
    <span class="figures">${step && html`<span>${figures}</span><span><${StepTime} step=${step} /></span>`}</span>
    <a class="dim" href=${`/threads/${thread.id}?tab=messages&message=${m.index}`} title=${date(m.timestamp)}>${clock(m.timestamp)}</a>
    <button type="button" class="quiet" aria-pressed=${exact} onClick=${() => setExact(!exact)}>Raw</button>
    ${can('operate') && forking}`
  return html`
    <${Card} header=${header} data-message=${m.index} data-status=${step?.status === 'failed' ? 'failed' : null}>
      ${m.size ? html`<${Abridged} beginning=${m} bytes=${m.size} load=${load} draw=${draw} />` : draw(m)}
      ${inputs && html`<${Values} value=${inputs} />`}
    <//>`
}

export function Note({ note }) {
  const header = html`<h3>Note${note.by && ` from ${note.by}`}</h3><span class="figures"><${Clock} at=${note.time} /></span>`
  return html`<${Card} header=${header} data-status="waiting"><p class="lines">${note.text}</p><//>`
}

export function Result({ thread }) {
  const draw = (value) =>
    typeof value === 'string' ? html`<${Prose} text=${value} />` : html`<${Prose} text=${pretty(value)} exact />`
  const load = () => get(`/threads/${thread.id}/result`)
  return html`
    <${Card} header=${html`<h3>Result</h3>`} data-status="completed">
      ${thread.resultCut ? html`<${Abridged} load=${load} draw=${draw} />` : draw(thread.result ?? null)}
    <//>`
}

export const ThreadOutput = ({ thread }) =>
  html`<${Card} header=${html`<h3>Output</h3>`} data-status="completed"><${Values} value=${thread.output} /><//>`

// waitsFor says what an open step is held up by.
export function waitsFor(step) {
  if (step.doing) return `its child runs ${step.doing}`
  if (step.merging) return 'its changes are being merged'
  if (step.status === 'queued')
    return joined(step.pool && `waits for pool ${step.pool}`, step.retryAt && `again at ${clock(step.retryAt)}`)
  if (step.status !== 'waiting') return ''
  return joined(
    step.child && 'its child waits',
    step.event && `waits for ${step.event}`,
    step.due && `until ${clock(step.due)}`,
  )
}

// OpenStep is a step with no result.
export function OpenStep({ step, past }) {
  const header = html`
    <${Avatar} role=${step.role} />
    <h3>${stepName(step)}</h3>
    <${StepLinks} step=${step} />
    ${step.status === 'running' && step.worker && html`<a href=${link({ step: step.step, part: 'transcript' })}>transcript</a>`}
    <span class="figures">
      <span>${joined(step.worker, step.attempts > 1 && `attempt ${step.attempts}`, waitsFor(step))}</span>
      <span><${StepTime} step=${step} past=${past} /></span>
      <${Badge} status=${step.status} />
    </span>`
  return html`
    <${Card} header=${header} data-status=${step.status}>
      ${step.error && html`<p class="lines mono false">${step.error}</p>`}
      <${Output} text=${step.output} />
    <//>`
}
