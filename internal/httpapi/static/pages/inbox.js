// All that waits for a person, and one thread of that with the work to review beside its form.

import { useGet, useStream } from '../core/data.js'
import { cost, count, cut, joined, pauseReason, plural, shortId, stepName } from '../core/format.js'
import { useKeys } from '../core/keys.js'
import { go, link, param } from '../core/route.js'
import { html, useRef, useState, useTitle } from '../core/view.js'
import { Ago, Choices, Empty, Pending, ThreadBadge } from '../parts/basics.js'
import { Answers } from '../thread/answer.js'
import { Changes, changedSteps } from '../thread/changes.js'
import { Notices, Title, waitingCallers } from '../thread/heading.js'
import { Message } from '../thread/message.js'
import { StepDrawer } from '../thread/step.js'
import { Followed } from './thread.js'

const PAGE = 50
const MAX_PAGE = 1000
const RECENT = 5

function Entry({ thread: t }) {
  const asks = t.asks && (t.asks.prompt.replace(/\*\*|`|^#+ /gm, '') || `${stepName(t.asks)} waits for an answer`)
  const several = t.questions?.length > 1 && plural(t.questions.length, 'question')
  return html`
    <a class="card entry" href=${`/inbox/${t.id}`} data-row>
      <header>
        <b>${cut(t.workflow, 80)}</b><${ThreadBadge} thread=${t} />
        <span class="dim"><${Ago} at=${t.asks?.openedAt ?? t.updatedAt} /></span>
      </header>
      <p>${asks ?? pauseReason(t)}</p>
      <p class="dim">${joined(shortId(t.id), several, cost(t.usage), t.by && `started by ${t.by}`, t.prompt)}</p>
    </a>`
}

export function InboxPage() {
  useTitle('Inbox')
  const limit = Number(param('limit')) || PAGE
  const { data, error } = useStream('/inbox/events', { limit })
  const others = data && data.total - data.threads.length
  const more =
    limit < MAX_PAGE && html`<a class="button" href=${link({ limit: Math.min(limit * 4, MAX_PAGE) })}>Show more</a>`
  return html`
    <div class="stack narrow">
      <header class="title"><h1>Inbox</h1></header>
      ${(!data || error) && html`<${Pending} error=${error} />`}
      ${data?.total === 0 && html`<${Empty} title="Nothing waits for you">Questions show here, and threads that have reached a limit.<//>`}
      ${data?.threads.map((thread) => html`<${Entry} key=${thread.id} thread=${thread} />`)}
      ${others > 0 && html`<nav class="pager"><span class="dim">${count(others)} more wait.</span>${more}</nav>`}
    </div>`
}

// Recent shows the newest message first, since a question is most often about that.
function Recent({ thread }) {
  const messages = thread.messages.slice(-RECENT).reverse()
  const card = (m) => html`
    <${Message} key=${m.index} thread=${thread} message=${m} step=${thread.steps.find((step) => step.message === m.index)}
      inputs=${m.index === 0 && thread.inputs} />`
  return html`
    <div class="stack">
      ${messages.map(card)}
      ${thread.messages.length > RECENT && html`<a href=${`/threads/${thread.id}?tab=messages`}>All ${count(thread.messages.length)} messages</a>`}
    </div>`
}

function Settled({ thread, answered }) {
  const { data } = useGet('/inbox', { limit: 2 })
  const next = data?.threads.find((other) => other.id !== thread.id)
  const last = thread.steps.findLast((step) => step.by && step.status === 'done')
  return html`
    <${Empty} title=${answered ? 'Your answer is recorded' : 'No question is open'}>
      ${!answered && last && `${last.by} answered step ${last.step}.`}
      <div class="buttons">
        <a class="button" href="/inbox">Inbox</a>
        ${next && html`<a class="button primary" href=${`/inbox/${next.id}`}>Next: ${cut(next.workflow, 24)}</a>`}
      </div>
    <//>`
}

function Review({ live: thread }) {
  useTitle(`${thread.workflow} · Inbox`)
  const [answered, setAnswered] = useState(false)
  const form = useRef()
  const changed = changedSteps(thread).length
  const tabs = changed > 0 ? ['changes', 'messages'] : ['messages']
  const tab = tabs.includes(param('tab')) ? param('tab') : tabs[0]
  function toForm() {
    form.current.querySelector('input, textarea, button')?.focus({ preventScroll: true })
    form.current.scrollIntoView({ block: 'nearest' })
  }
  useKeys({ a: toForm, ...Object.fromEntries(tabs.map((name, i) => [i + 1, () => go(link({ tab: name }))])) })
  const choices = tabs.map((name) => ({ label: name, href: link({ tab: name }), current: name === tab }))
  return html`
    <${Title} thread=${thread}><a class="button" href=${`/threads/${thread.id}`}>Whole thread</a><//>
    <${Notices} thread=${thread} />
    <div class="review">
      <aside ref=${form}>
        <${Answers} thread=${thread} onAnswered=${() => setAnswered(true)} />
        ${!thread.questions && waitingCallers(thread).length === 0 && html`<${Settled} thread=${thread} answered=${answered} />`}
      </aside>
      <div>
        <${Choices} kind="tabs" label="Work to review" choices=${choices}>
          ${thread.questions && html`<button type="button" class="to-form primary" onClick=${toForm}>To the answer</button>`}
        <//>
        ${tab === 'changes' ? html`<${Changes} thread=${thread} version=${changed} />` : html`<${Recent} thread=${thread} />`}
      </div>
    </div>
    <${StepDrawer} thread=${thread} />`
}

export const ReviewPage = ({ name }) => html`<${Followed} id=${name} View=${Review} />`
