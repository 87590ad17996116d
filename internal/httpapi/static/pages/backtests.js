// What a new version of a role made of its past steps.

import { useGet } from '../core/data.js'
import { cost, count, date, joined, plural, roleName, shortId, tokens } from '../core/format.js'
import { link, param } from '../core/route.js'
import { html, useState, useTitle } from '../core/view.js'
import { Ago, Badge, Choices, Empty, Facts, Notice, Pending, Section, Values } from '../parts/basics.js'
import { Rows } from '../parts/rows.js'
import { Prose } from '../parts/text.js'

const REFRESH_MS = 5000

function Verdict({ report: { status, steps, planned, differ } }) {
  const found = differ.length > 0 ? `${count(differ.length)} of ${count(steps)} differ` : `${count(steps)} alike`
  const tone = differ.length > 0 ? 'failed' : status
  return html`<${Badge} status=${tone}>${joined(found, status !== 'completed' && `${count(planned - steps)} not run`)}<//>`
}

const spent = (usage) => cost(usage) || tokens(usage) || '–'

const reportCells = (r) => [
  html`<a class="cover" href=${`/backtests/${r.id}`} data-row>${r.workflow} · ${r.role}</a><span class="note">${r.file}</span>`,
  html`<${Verdict} report=${r} />`,
  `${spent(r.recordedUsage)} → ${spent(r.usage)}`,
  html`<${Ago} at=${r.updatedAt} /><span class="note">by ${r.by}</span>`,
]

// Backtests lists the reports of one workflow, or of all.
export function Backtests({ workflow }) {
  const { data = [] } = useGet('/backtests', { workflow }, { every: REFRESH_MS })
  return html`<${Section} title="Backtests" headings=${['Role', 'Routes', 'Cost then and now', 'Run']} rows=${data.map(reportCells)} />`
}

const Answer = ({ title, answer: { content, meta, next, why, error, usage }, differs }) => html`
  <div class="stack">
    <header class="toolbar">
      <h3>${title}${next && html` → <span class=${differs ? 'false' : null}>${roleName(next)}</span>`}</h3>
      <span class="dim">${joined(tokens(usage), cost(usage))}</span>
    </header>
    ${why && html`<p class="dim mono">${why}</p>`}
    ${error && html`<p class="lines mono false">${error}</p>`}
    ${meta && html`<${Values} value=${meta} />`}
    <${Prose} text=${content} />
  </div>`

const result = (r) => html`
  <article key=${`${r.id} ${r.step}`} class="trial">
    <div class="card padded stack">
      <header class="toolbar">
        <a href=${`/threads/${r.id}?step=${r.step}`} data-row>${shortId(r.id)}, round ${r.round}</a>
        <${Badge} status=${r.differs ? 'failed' : 'done'}>${r.now.error ? 'failed' : r.differs ? 'another route' : 'same route'}<//>
      </header>
      <div class="halves">
        <${Answer} title="Then" answer=${r.recorded} /><${Answer} title="Now" answer=${r.now} differs=${r.differs} />
      </div>
    </div>
  </article>`

export function BacktestPage({ name }) {
  const [ended, setEnded] = useState(false)
  const { data: report, error } = useGet(`/backtests/${name}`, {}, { every: !ended && REFRESH_MS })
  useTitle('Backtest')
  if (error?.status === 404)
    return html`<${Empty} title="There is no such backtest"><a href="/workflows">Show those that are kept</a><//>`
  if (!report) return html`<${Pending} error=${error} />`
  if (report.status === 'completed' && !ended) setEnded(true)
  const all = report.results ?? []
  const differing = all.filter((r) => r.differs)
  const only = param('only') === 'all' || differing.length === 0 ? 'all' : ''
  const choices = [
    { label: 'differ', count: differing.length, href: link({ only: null }), current: !only },
    { label: 'all', count: all.length, href: link({ only: 'all' }), current: only },
  ]
  const figures = [
    ['Steps run', `${count(report.steps)} / ${count(report.planned)}`],
    ['Cost then', spent(report.recordedUsage)],
    ['Cost now', spent(report.usage)],
    ['Started', date(report.createdAt)],
  ]
  const left = `${plural(report.planned - report.steps, 'step')} not run.`
  return html`
    <div class="stack">
      <header class="title">
        <div>
          <h1>Backtest of ${report.role}<${Verdict} report=${report} /></h1>
          <p class="dim">${joined(report.workflow, `with ${report.file}`, `by ${report.by}`)}</p>
        </div>
      </header>
      <${Facts} pairs=${figures} kind="card stats" />
      ${report.status === 'running' && html`<${Notice} tone="running"><p>It is running, or its process was killed. Its last news is from <${Ago} at=${report.updatedAt} />.</p><//>`}
      ${report.status === 'paused' && html`<${Notice} tone="paused"><strong>${left}</strong><p class="lines">${report.error}</p><//>`}
      ${differing.length > 0 && html`<div class="toolbar"><${Choices} label="Steps" choices=${choices} /></div>`}
      <div><${Rows} rows=${only ? all : differing} height=${220} draw=${result} /></div>
    </div>`
}
