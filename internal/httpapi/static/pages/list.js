// The list of threads.

import { can } from '../core/api.js'
import { useStream } from '../core/data.js'
import { cost, count, cut, duration, joined, pauseReason, sentence, shortId, tokens } from '../core/format.js'
import { useKeys } from '../core/keys.js'
import { go, link, param } from '../core/route.js'
import { html, useRef, useTitle } from '../core/view.js'
import { Ago, Choices, Command, Empty, Pending, Table, ThreadBadge } from '../parts/basics.js'
import { openModal } from '../parts/dialog.js'
import { Import, NewThread } from './start.js'

const STATUSES = ['', 'running', 'waiting', 'paused', 'failed', 'completed', 'cancelled']
const HEADINGS = ['Status', 'Workflow', 'Thread', 'Rounds', 'Tokens', 'Cost', 'Took', 'Started']

function remark(t) {
  if (t.hints) return sentence(t.hints[0].split(';')[0])
  if (t.status === 'paused') return [pauseReason(t), t.error].join(' ')
  const phase = t.status === 'running' && t.phases.at(-1)
  return (
    t.error ||
    joined(phase, t.parent && `fork of ${shortId(t.parent)}`, t.calledBy && `called by ${shortId(t.calledBy)}`)
  )
}

function threadRow(t) {
  const note = remark(t)
  const cells = [
    html`<${ThreadBadge} thread=${t} />`,
    html`<a href=${`/threads/${t.id}`} class="cover" data-row>${cut(t.workflow, 80)}</a>${note && html`<span class="note">${cut(note, 300)}</span>`}`,
    html`<span class="mono dim" title=${t.id}><span class="wide">${t.id.slice(0, -6)}</span>${t.id.slice(-6)}</span>`,
    html`${count(t.round)}${t.kind !== 'script' && html`<span class="dim"> / ${count(t.maxRounds)}</span>`}`,
    tokens(t.usage),
    cost(t.usage),
    t.status !== 'running' && duration(t.updatedAt - t.createdAt),
    html`<${Ago} at=${t.createdAt} />${t.by && html`<span class="note">by ${t.by}</span>`}`,
  ]
  return { key: t.id, cells }
}

export const ThreadTable = ({ threads }) =>
  html`<${Table} kind="threads" headings=${HEADINGS} rows=${threads.map(threadRow)} />`

function Found({ page }) {
  const turn = (label, before) =>
    html`<a class="button" href=${link({ before })} onClick=${() => scrollTo(0, 0)}>${label}</a>`
  const none = location.search
    ? html`<${Empty} title="No thread matches"><a href="/">Show all threads</a><//>`
    : html`<${Empty} title="No threads yet">Start one:<${Command} line="rondo run FILE PROMPT" /><//>`
  return html`
    ${page.threads.length > 0 ? html`<${ThreadTable} threads=${page.threads} />` : none}
    <nav class="pager" aria-label="Pages of threads">
      ${param('before') && turn('Newest', null)}${page.next && turn('Older', page.next)}
    </nav>`
}

// filter gives the attributes of a field that sets a parameter as one types.
const filter = (name, label) => ({
  type: 'search',
  name,
  placeholder: label,
  'aria-label': label,
  autocomplete: 'off',
  value: param(name),
  onInput: (event) => go(link({ [name]: event.target.value, before: null }), { replace: true }),
  onKeyDown: (event) => event.key === 'Enter' && event.target.blur(),
})

export function ListPage() {
  useTitle('Threads')
  const query = {
    status: param('status'),
    match: param('workflow').trim(),
    before: param('before'),
    limit: param('limit'),
  }
  const { data, error } = useStream('/events', query)
  const workflow = useRef()
  useKeys({ '/': () => workflow.current.select() })
  const statuses = STATUSES.map((status) => ({
    label: status || 'all',
    href: link({ status, before: null }),
    current: status === query.status,
  }))
  const acts = html`
    <div class="buttons">
      <button type="button" onClick=${() => openModal(html`<${Import} />`)}>Import</button>
      <button type="button" class="primary" onClick=${() => openModal(html`<${NewThread} />`)}>New thread</button>
    </div>`
  return html`
    <div class="stack">
      <header class="title"><h1>Threads</h1>${can('operate') && acts}</header>
      <div class="toolbar">
        <${Choices} label="Status" choices=${statuses} />
        <div class="filters"><input ref=${workflow} ...${filter('workflow', 'Workflow')} /></div>
      </div>
      ${data && !error ? html`<${Found} page=${data} />` : html`<${Pending} error=${error} />`}
    </div>`
}
