// Registered workflows: how to start each, what starts it by itself, and how its threads have gone.

import { can } from '../core/api.js'
import { useGet, useStream } from '../core/data.js'
import { useDraft } from '../core/draft.js'
import { clock, cut, date, joined, plural, shortId } from '../core/format.js'
import { html, useTitle } from '../core/view.js'
import { Stats } from '../graph/stats.js'
import { Ago, Command, Empty, Notice, Pending, Section, Table } from '../parts/basics.js'
import { Form } from '../parts/form.js'
import { KINDS } from '../thread/heading.js'
import { Backtests } from './backtests.js'
import { ThreadTable } from './list.js'
import { useStart } from './start.js'

const REFRESH_MS = 5000
const RECENT = 8

const triggerName = (t) => (t.kind === 'cron' ? joined(t.cron, t.timezone) : `${t.webhook} webhook`)

function workflowRow(w) {
  const next = Math.min(...w.triggers.map((t) => t.next ?? Number.POSITIVE_INFINITY))
  const note = w.error || w.description
  const cells = [
    html`
      <a class="cover" href=${`/workflows/${encodeURIComponent(w.name)}`} data-row>${w.name}</a>
      ${note && html`<span class=${w.error ? 'note false' : 'note'}>${cut(note, 300)}</span>`}`,
    KINDS[w.kind],
    w.triggers.map((t) => html`<div class="mono">${triggerName(t)}</div>`),
    Number.isFinite(next) && clock(next),
    html`<${Ago} at=${w.registeredAt} /><span class="note">by ${w.by}</span>`,
  ]
  return { key: w.name, cells }
}

export function WorkflowsPage() {
  useTitle('Workflows')
  const { data, error } = useGet('/workflows', {}, { every: REFRESH_MS })
  const none = html`<${Empty} title="No workflow is registered">Register one, to start it here or by a trigger:<${Command} line="rondo register FILE" /><//>`
  const headings = ['Workflow', 'Kind', 'Triggers', 'Next', 'Registered']
  return html`
    <div class="stack sections">
      <header class="title"><h1>Workflows</h1></header>
      ${(!data || error) && html`<${Pending} error=${error} />`}
      ${data && (data.length > 0 ? html`<${Table} headings=${headings} rows=${data.map(workflowRow)} />` : none)}
      <${Backtests} />
    </div>`
}

function Start({ workflow }) {
  const { fields, start } = useStart(useDraft(`start ${workflow.name}`), workflow)
  return html`
    <section class="card padded stack start">
      <h2>Start a thread</h2>
      <${Form} label="Start" submit=${() => start({ workflow: workflow.name })}>${fields}<//>
    </section>`
}

function fired({ at, thread, skipped, error, missed }) {
  const what = error
    ? html`<span class="note false">${error}</span>`
    : skipped && html`<span class="note">Skipped: ${skipped}</span>`
  return html`${clock(at)} ${thread && html`<a href=${`/threads/${thread}`}>${shortId(thread)}</a>`}${what}${missed && html`<span class="note">Earlier times passed while no moderator ran.</span>`}`
}

function triggerCells(t) {
  const overdue =
    t.next < Date.now() - 60_000 && html`<span class="note false">It is overdue. Does a moderator run?</span>`
  return [
    html`<span class="mono">${triggerName(t)}</span><span class="note">${joined(t.path && `POST ${t.path}`, t.if && `if ${t.if}`, t.overlap && 'may overlap')}</span>`,
    t.next && html`${clock(t.next)}${overdue}`,
    t.last ? fired(t.last) : 'never',
  ]
}

const noticeCells = (n) => [
  html`<span class="mono">${n.to}</span>`,
  n.when?.join(', '),
  html`${n.sentAt ? clock(n.sentAt) : 'never'}${n.pending > 0 && html`<span class="note false">${joined(`${plural(n.pending, 'notice')} not yet taken`, n.error)}</span>`}`,
]

const versionCells = (v) => [html`<span class="mono">${v.version}</span>`, date(v.registeredAt), v.by]

function Recent({ name }) {
  const threads = useStream('/events', { workflow: name, limit: RECENT }).data?.threads ?? []
  return (
    threads.length > 0 &&
    html`
      <section class="stack" aria-label="Threads">
        <header class="toolbar"><h2>Newest threads</h2><a href=${`/?${new URLSearchParams({ workflow: name })}`}>All of them</a></header>
        <${ThreadTable} threads=${threads} />
      </section>`
  )
}

export function WorkflowPage({ name }) {
  const { data: w, error } = useGet(`/workflows/${name}`, {}, { every: REFRESH_MS })
  useTitle(w?.name ?? 'Workflow')
  if (error?.status === 404)
    return html`<${Empty} title="No such workflow is registered"><a href="/workflows">Show all workflows</a><//>`
  if (!w) return html`<${Pending} error=${error} />`
  return html`
    <div class="stack sections">
      <header class="title">
        <div><h1>${w.name}</h1><p>${w.description}</p><p class="dim">${KINDS[w.kind]} · version ${w.version}</p></div>
      </header>
      ${w.error && html`<${Notice} tone="failed"><p class="lines">${w.error}</p><//>`}
      <div class="halves">
        <div class="stack sections">
          ${can('operate') && html`<${Start} workflow=${w} />`}
          <${Section} title="Triggers" headings=${['Trigger', 'Next', 'Last']} rows=${w.triggers.map(triggerCells)} />
          <${Section} title="Notices" headings=${['To', 'When', 'Last sent']} rows=${w.notify.map(noticeCells)} />
          <${Section} title="Versions" headings=${['Version', 'Registered', 'By']} rows=${w.versions.map(versionCells)} />
        </div>
        <${Stats} workflow=${w} />
      </div>
      <${Recent} name=${w.name} />
      <${Backtests} workflow=${w.name} />
    </div>`
}
