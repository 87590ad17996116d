// The list of threads.

import { can } from '../core/api.js'
import { useGet, useStream } from '../core/data.js'
import { cost, count, cut, duration, joined, pauseReason, sentence, shortId, tokens } from '../core/format.js'
import { useKeys } from '../core/keys.js'
import { go, link, param } from '../core/route.js'
import { html, useState, useTitle } from '../core/view.js'
import { Ago, Choices, Command, Empty, Pending, Table, ThreadBadge } from '../parts/basics.js'
import { openModal } from '../parts/dialog.js'
import { Import, NewThread } from './start.js'

const STATUSES = ['', 'running', 'waiting', 'paused', 'failed', 'completed', 'cancelled']
const HEADINGS = ['Status', 'Workflow', 'Thread', 'Rounds', 'Tokens', 'Cost', 'Took', 'Started']

function remark(t) {
  if (t.excerpt) return t.excerpt
  if (t.hints) return sentence(t.hints[0].split(';')[0])
  if (t.status === 'paused') return [pauseReason(t), t.error].join(' ')
  const phase = t.status === 'running' && t.phases.at(-1)
  return (
    t.error ||
    joined(
      phase,
      t.stubbed && 'with stubs',
      t.parent && `fork of ${shortId(t.parent)}`,
      t.calledBy && `called by ${shortId(t.calledBy)}`,
    )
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

// A Filter sets a parameter as one types. One that is costly waits for Enter, or for the focus to leave.
function Filter({ name, label, hint, costly }) {
  const [typed, setTyped] = useState(null)
  function apply({ target: { value } }) {
    setTyped(null)
    if (value !== param(name)) go(link({ [name]: value, before: null }), { replace: true })
  }
  const onInput = (event) => (costly && event.target.value ? setTyped(event.target.value) : apply(event))
  const onKeyDown = (event) => event.key === 'Enter' && !event.isComposing && event.target.blur()
  return html`
    <input type="search" name=${name} placeholder=${hint ?? label} aria-label=${label} autocomplete="off" autocapitalize="off"
      value=${typed ?? param(name)} onInput=${onInput} onBlur=${apply} onKeyDown=${onKeyDown} />`
}

const PERIODS = { '': 'Any time', '24h': 'Last day', '7d': 'Last week', '30d': 'Last month' }

function Period() {
  const since = param('since')
  const options = Object.entries(Object.hasOwn(PERIODS, since) ? PERIODS : { ...PERIODS, [since]: `Since ${since}` })
  return html`
    <select name="since" aria-label="Started" value=${since} onInput=${(event) => go(link({ since: event.target.value, before: null }))}>
      ${options.map(([value, label]) => html`<option key=${value} value=${value}>${label}</option>`)}
    </select>`
}

const select = (name) => () => document.querySelector(`.filters [name=${name}]`).select()

export function ListPage() {
  useTitle('Threads')
  const given = ['status', 'search', 'where', 'since', 'before', 'limit'].map((name) => [name, param(name).trim()])
  const query = { ...Object.fromEntries(given), match: param('workflow').trim() }
  // A search may read every thread's log, so it is done once and is not live.
  const costly = query.search || query.where
  const found = useGet(costly && '/threads', query)
  const live = useStream(!costly && '/events', query)
  const { data, error } = costly ? found : live
  useKeys({ '/': select('workflow'), s: select('search') })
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
        <div class="filters">
          <${Filter} name="search" label="Search" costly />
          <${Filter} name="workflow" label="Workflow" />
          <${Filter} name="where" label="Condition in CEL" hint="usage.costUsd > 1" costly />
          <${Period} />
        </div>
      </div>
      ${data && !error ? html`<${Found} page=${data} />` : html`<${Pending} error=${error} />`}
    </div>`
}
