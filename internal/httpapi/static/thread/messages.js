// A thread's chain, with the decision after each message and the steps that are still open.

import { useGet } from '../core/data.js'
import { count, plural } from '../core/format.js'
import { link, param } from '../core/route.js'
import { html, useLayoutEffect, useMemo, useRef, useState } from '../core/view.js'
import { Pending } from '../parts/basics.js'
import { Message, Note, OpenStep, Result, ThreadOutput } from './message.js'
import { Tell } from './tell.js'
import { Why } from './why.js'

const PAGE = 50
const MAX_OPEN = 12

function Pager({ page, total, onTurn }) {
  const last = Math.ceil(total / PAGE)
  const to = (label, n) =>
    n < 1 || n > last || n === page
      ? html`<span class="button" aria-disabled="true">${label}</span>`
      : html`<a class="button" href=${link({ page: n, message: null })} onClick=${onTurn}>${label}</a>`
  return (
    last > 1 &&
    html`
      <nav class="pager" aria-label="Pages of messages">
        <span class="dim">${count((page - 1) * PAGE + 1)}–${count(Math.min(page * PAGE, total))} of ${count(total)} messages</span>
        ${to('First', 1)}${to('Previous', page - 1)}${to('Next', page + 1)}${to('Last', last)}
      </nav>`
  )
}

// Ending shows the steps that have no result, those that run first.
function Ending({ thread, past }) {
  const open = thread.steps.filter((step) => step.status !== 'done' && !step.message)
  const rank = (step) => ({ running: 0, waiting: 1, queued: 2 })[step.status] ?? 3
  const shown = open
    .toSorted((a, b) => rank(a) - rank(b))
    .slice(0, MAX_OPEN)
    .sort((a, b) => a.step - b.step)
  const others = open.length - shown.length
  const completed = thread.status === 'completed'
  return html`
    ${shown.map((step) => html`<${OpenStep} key=${step.step} step=${step} past=${past} />`)}
    ${others > 0 && html`<a href=${link({ tab: 'timeline', page: null })}>${plural(others, 'more step')} in the timeline</a>`}
    ${completed && thread.kind === 'script' && html`<${Result} thread=${thread} />`}
    ${completed && thread.output && html`<${ThreadOutput} thread=${thread} />`}`
}

// usePointing scrolls to the message that the address names, once what is above it has its height.
function usePointing(box, index) {
  useLayoutEffect(() => {
    let frame
    function point() {
      if (box.current.querySelector('[aria-busy]')) frame = requestAnimationFrame(point)
      else {
        const target = box.current.querySelector(`[data-message="${Number.parseInt(index, 10)}"]`)
        target?.focus({ preventScroll: true })
        target?.scrollIntoView({ block: 'start' })
      }
    }
    if (index) frame = requestAnimationFrame(point)
    return () => cancelAnimationFrame(frame)
  }, [index])
}

export function Messages({ thread, live, past }) {
  const total = thread.messages.length
  const last = Math.ceil(total / PAGE)
  // The end is where the news is, so that page comes first. It stays when the thread outgrows it.
  const [opened] = useState(last)
  const linked = param('message') && Math.floor(param('message') / PAGE) + 1
  const page = Math.max(1, Math.min(Math.trunc(param('page')) || linked || (past ? last : opened), last))
  const from = (page - 1) * PAGE
  const older = useGet(!thread.messages[from] && `/threads/${thread.id}/messages`, { from, limit: PAGE })
  const messages = (older.data ?? thread.messages.slice(from, from + PAGE)).slice(0, total - from)
  const steps = useMemo(() => new Map(thread.steps.map((step) => [step.message, step])), [thread.steps])
  const decisions = useMemo(() => Map.groupBy(thread.decisions, (d) => d.round), [thread.decisions])
  const notes = Map.groupBy(thread.notes, (note) => note.round)
  const box = useRef()
  usePointing(box, param('message'))

  const item = (m) => html`
    <div key=${m.index} class="round">
      <${Message} thread=${live} message=${m} step=${m.index > 0 && steps.get(m.index)} inputs=${m.index === 0 && live.inputs} />
      ${decisions.get(m.index)?.map((decision) => html`<${Why} decision=${decision} />`)}
      ${notes.get(m.index)?.map((note) => html`<${Note} note=${note} />`)}
    </div>`
  const pager = () => html`<${Pager} page=${page} total=${total} onTurn=${() => box.current.scrollIntoView()} />`
  const newer = html`
    <a class="button newer" href=${link({ page: page + 1, message: null })} onClick=${() => box.current.scrollIntoView()}>
      ${plural(total - page * PAGE, 'newer message')}
    </a>`
  return html`
    <div class="stack" ref=${box}>
      ${pager()}
      <div class="chain">
        ${messages[0] ? messages.map(item) : html`<${Pending} error=${older.error} />`}
        ${page === last ? html`<${Ending} thread=${thread} past=${past} />` : newer}
      </div>
      ${!past && html`<${Tell} thread=${live} />`}
      ${pager()}
    </div>`
}
