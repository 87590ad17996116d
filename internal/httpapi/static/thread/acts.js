// The dialogs that cancel, resume and fork a thread.

import { can, create, post } from '../core/api.js'
import { useGet } from '../core/data.js'
import { useDraft } from '../core/draft.js'
import { count, pauseReason, plural, pretty, roleName } from '../core/format.js'
import { go } from '../core/route.js'
import { html } from '../core/view.js'
import { Command, Notice, Pending } from '../parts/basics.js'
import { Modal, openModal } from '../parts/dialog.js'
import { Code, Field, json, ModalForm } from '../parts/form.js'
import { limitFields, raised, raisedFlags } from './limits.js'

// Elsewhere says how to go on with a thread that is not left to the services.
export function Elsewhere({ thread }) {
  if (thread.kind === 'go') return html`<p>It ran inside a Go program, and goes on when that resumes it.</p>`
  return html`
    <p>It was begun by rondo run, and the server runs no roles. Go on in a terminal:</p>
    <${Command} line=${`rondo resume ${thread.id}${raisedFlags(thread)}`} />`
}

export function Resume({ thread }) {
  const draft = useDraft(`resume ${thread.id} ${thread.updatedAt}`)
  if (thread.private)
    return html`<${Modal} title="Resume"><div class="stack"><${Elsewhere} thread=${thread} /></div><//>`
  const limits = limitFields(draft, thread.kind, { present: thread.limits, proposed: raised(thread), after: thread })
  const submit = () => post(`/threads/${thread.id}/resume`, { limits: limits.value() })
  return html`
    <${Modal} title="Resume">
      <${ModalForm} label="Resume" submit=${submit} draft=${draft}>
        <p>${pauseReason(thread)} It goes on where it stopped, and repeats no recorded result.</p>
        ${limits.fields}
      <//>
    <//>`
}

export const Cancel = ({ thread }) => html`
  <${Modal} title="Cancel this thread?">
    <${ModalForm} label="Cancel thread" kind="danger" submit=${() => post(`/threads/${thread.id}/cancel`)}>
      <p>Its running roles and its child threads are stopped. Recorded results stay, and it can be resumed.</p>
    <//>
  <//>`

const MAX_EDIT = 200_000

// forkDoes says what a fork keeps, and what it pays for.
function forkDoes(thread, round) {
  if (round === 0) return 'A new thread begins again from the prompt.'
  const keeps = `A new thread keeps ${plural(round, 'result')} at no cost`
  if (thread.kind !== 'script') return `${keeps}, and goes on from there.`
  const again = thread.steps.filter((step) => !(step.message <= round))
  const kinds = Map.groupBy(
    again,
    ({ status }) => ({ failed: 'failed', skipped: 'cancelled', done: 'later' })[status] ?? 'unfinished',
  )
  const parts = [...kinds].map(([kind, steps]) => `${count(steps.length)} ${kind}`).join(', ')
  return `${keeps}. Every call with no kept result runs again${parts && ` (${parts})`}, as does one whose prompt changes.`
}

const MAX_EFFECTS = 5

// Effects names the finished steps that acted outside the thread's files, and that the fork may run again.
function Effects({ effects: { data: effects, error } }) {
  if (error) return html`<${Notice} tone="paused"><p>It is not known which steps had effects: ${error.message}</p><//>`
  const byRole = Map.groupBy(
    effects.filter(({ program }) => !program),
    ({ role, does }) => `${role} ${does}`,
  )
  const line = ([words, steps]) => html`<p>${words} (${plural(steps.length, 'finished step')})</p>`
  return (
    byRole.size > 0 &&
    html`
      <${Notice} tone="paused">
        <strong>The fork may repeat what these roles did outside its files:</strong>
        ${[...byRole].slice(0, MAX_EFFECTS).map(line)}
        ${byRole.size > MAX_EFFECTS && html`<p>and ${count(byRole.size - MAX_EFFECTS)} more</p>`}
      <//>`
  )
}

function ForkForm({ thread, round, message, effects }) {
  const draft = useDraft(`fork ${thread.id} ${round}`)
  const proposed = round === thread.round ? raised(thread) : {}
  const limits = limitFields(draft, thread.kind, { present: thread.limits, proposed, after: { round, usage: {} } })
  // What is not edited is not sent, and so is kept to the byte.
  function editor(name, text) {
    const long = text.length > MAX_EDIT
    const input = draft.bind(name, long ? '' : text)
    const edited = input.value === (long ? '' : text.replace(/\r\n?/g, '\n')) ? undefined : draft.values[name]
    return { input, edited, hint: long && 'Too long to edit here. Leave this empty to keep it, or replace it.' }
  }
  const content = editor('content', message.content)
  const meta = editor('meta', pretty(message.meta))
  async function submit() {
    const edits = {
      content: content.edited,
      meta: meta.edited === undefined ? undefined : (json('Meta', meta.edited) ?? {}),
    }
    const { id } = await create(`/threads/${thread.id}/fork`, { at: round, ...edits, limits: limits.value() })
    go(`/threads/${id}`)
  }
  return html`
    <${ModalForm} label="Fork" submit=${submit} draft=${draft}>
      <p>${forkDoes(thread, round)} This one stays as it is.</p>
      <${Effects} effects=${effects} />
      <${Field} label=${round ? `Content of round ${round} (${roleName(message.role)})` : 'Prompt'} hint=${content.hint}>
        <textarea rows="6" ref=${focusOnce} ...${content.input} />
      <//>
      ${round > 0 && html`<${Field} label="Meta" hint=${meta.hint}><${Code} rows="4" ...${meta.input} /><//>`}
      ${limits.fields}
      ${thread.private && html`<p class="dim">The server runs no roles, so the fork will wait for you to resume it.</p>`}
    <//>`
}

const focusOnce = (element) => element?.focus()

function Fork({ thread, round }) {
  const { data, error } = useGet(`/threads/${thread.id}/messages/${round}`)
  const effects = useGet(`/threads/${thread.id}/effects`, { at: round })
  return html`
    <${Modal} title=${`Fork from round ${round}`}>
      ${data && (effects.data || effects.error) ? html`<${ForkForm} thread=${thread} round=${round} message=${data} effects=${effects} />` : html`<${Pending} error=${error} />`}
    <//>`
}

export const fork = (thread, round) => can('operate') && openModal(html`<${Fork} thread=${thread} round=${round} />`)
