// The forms for steps that wait for a person, or for an event.

import { can, create, get, me, post } from '../core/api.js'
import { dropDraft, hasDraft, useDraft } from '../core/draft.js'
import { clock, count, isObject, joined, plural, pretty, stepName } from '../core/format.js'
import { html, useRedraw, useRef, useState } from '../core/view.js'
import { Notice } from '../parts/basics.js'
import { useFields } from '../parts/fields.js'
import { Field, Form } from '../parts/form.js'
import { Abridged, Prose } from '../parts/text.js'

const AT_ONCE = 50

// A form that nobody has filled in is not sent this soon after a send, or after another form has gone.
const DOUBLE_CLICK_MS = 1000

function Question({ thread, step }) {
  const draw = (text) => html`<${Prose} text=${text} />`
  const load = async () => (await get(`/threads/${thread.id}/steps/${step.step}`)).prompt
  return step.cut ? html`<${Abridged} beginning=${step.prompt} load=${load} draw=${draw} />` : draw(step.prompt)
}

function AnswerForm({ thread, step, draftKey, send }) {
  const draft = useDraft(draftKey)
  const meta = useFields(step.schema, 'meta', 'Answer', draft)
  const typed = isObject(step.schema)
  const content = draft.bind('content')
  const submit = () => send(() => ({ content: content.value, meta: meta.value() }))
  // A script that gives a schema is handed only the meta.
  const message = !(typed && thread.kind === 'script' && !step.event)
  return html`
    <${Form} label=${step.event ? 'Send event' : 'Send answer'} submit=${submit}>
      ${meta.fields}
      ${message && html`<${Field} label=${typed || step.event ? 'Message' : 'Answer'}><textarea rows="2" ...${content} /><//>`}
      ${typed && html`<details><summary>Schema</summary><pre class="code">${pretty(step.schema)}</pre></details>`}
    <//>`
}

function tooLate(step, state) {
  if (step?.status !== 'done') return 'This step no longer waits for an answer. Your answer was not used.'
  const yours =
    state === 'unconfirmed' ? 'The messages show whether it was by this answer.' : 'Your answer was not used.'
  return `Step ${step.step} has already been answered${step.by ? ` by ${step.by}` : ''}. ${yours}`
}

function Card({ thread, entry: { step, state, key }, send, dismiss }) {
  const now = thread.steps[step.step - 1]
  const late = now?.status !== 'waiting' && state !== 'sending'
  const form = can('answer')
    ? html`<${AnswerForm} thread=${thread} step=${step} draftKey=${key} send=${send} />`
    : html`<p class="dim">The token of ${me.name} may only read, so it cannot answer.</p>`
  return html`
    <section class="card answer" data-status=${step.event ? 'queued' : 'waiting'}>
      <header>
        <h2>${stepName(step)} waits for ${step.event ? `the event ${step.event}` : can('answer') ? 'your answer' : 'an answer'}</h2>
        <span>${joined(`step ${step.step}`, step.due && `until ${clock(step.due)}`)}</span>
      </header>
      <div class="stack">
        ${late && html`<${Notice} tone="failed"><p>${tooLate(now, state)}</p><button type="button" onClick=${dismiss}>Dismiss</button><//>`}
        <${Question} thread=${thread} step=${step} />
        ${step.event ? can('answer') && html`<details><summary>Send it from here</summary>${form}</details>` : form}
      </div>
    </section>`
}

// Answers keeps a form for each waiting step. If a step stops waiting while its form holds an
// answer that was not taken, the form stays and says so, until it is dismissed.
export function Answers({ thread, onAnswered }) {
  // An entry's state is open, sending, refused, unconfirmed (no reply came) or done.
  const [entries] = useState(() => new Map())
  const [most, setMost] = useState(AT_ONCE)
  const lastAct = useRef(Number.NEGATIVE_INFINITY)
  const redraw = useRedraw()

  const questions = (thread.questions ?? []).map((number) => thread.steps[number - 1])
  const waiting = questions.concat(thread.steps.filter((step) => step.event && step.status === 'waiting'))
  for (const step of waiting.slice(0, most)) {
    if (!entries.has(step.step))
      entries.set(step.step, { step, state: 'open', key: `answer ${thread.id} ${step.step}` })
  }
  for (const [number, { state, key }] of entries) {
    const unwanted = state === 'done' || (state === 'open' && !hasDraft(key))
    if (unwanted && thread.steps[number - 1]?.status !== 'waiting') {
      entries.delete(number)
      dropDraft(key)
      lastAct.current = performance.now()
    }
  }

  function become(entry, state) {
    entry.state = state
    redraw()
  }

  async function send(entry, read) {
    const { step, key, state: before } = entry
    if (before === 'done') return // The form goes when the thread's next event comes.
    const hasty = before === 'open' && !hasDraft(key) && performance.now() - lastAct.current < DOUBLE_CLICK_MS
    if (hasty) {
      lastAct.current = performance.now()
      throw new Error('This is another question, so nothing was sent. Read it, and then answer.')
    }
    const answer = read()
    lastAct.current = performance.now()
    become(entry, 'sending')
    try {
      if (step.event) await create(`/threads/${thread.id}/send`, { name: step.event, ...answer })
      else await post(`/threads/${thread.id}/answer`, { step: step.step, ...answer })
      become(entry, 'done')
      onAnswered?.()
    } catch (error) {
      become(entry, error.status < 500 && before !== 'unconfirmed' ? 'refused' : 'unconfirmed')
      throw error
    }
  }

  const card = (entry) => html`
    <${Card} key=${entry.key} thread=${thread} entry=${entry} send=${(read) => send(entry, read)}
      dismiss=${() => become(entry, 'done')} />`
  const others = waiting.length - most
  return html`
    <div class="stack answers">
      ${questions.length > 1 && html`<h2>${plural(questions.length, 'question')} wait for an answer</h2>`}
      ${[...entries.values()].map(card)}
      ${others > 0 && html`<button type="button" onClick=${() => setMost(most + AT_ONCE)}>Show more of the other ${count(others)}</button>`}
    </div>`
}
