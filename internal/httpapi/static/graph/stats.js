// A workflow's routes, with how its threads have gone along them.

import { useGet } from '../core/data.js'
import { cost, count, duration, joined, plural, tokens } from '../core/format.js'
import { link, param } from '../core/route.js'
import { html } from '../core/view.js'
import { Choices, Pending, Section } from '../parts/basics.js'
import { Graph, routeOf } from './graph.js'

const PERIODS = { '24h': 'Day', '7d': 'Week', '30d': 'Month', all: 'All' }

const average = ({ timeMs, results, failures }) =>
  timeMs > 0 && results + failures > 0 && duration(timeMs / (results + failures))

// onRoutes leaves out the routes that only earlier versions have.
function onRoutes(routes, { routes: taken, roles }) {
  const times = routes.map(
    ({ link, to }) => (link === 'finally' && roles.find(({ role }) => role === to)?.results) || 0,
  )
  for (const one of taken) {
    const index = routes.indexOf(routeOf(routes, one))
    if (index >= 0) times[index] += one.count
  }
  const lines = (r) => [
    joined(plural(r.results, 'result'), r.failures > 0 && `${count(r.failures)} failed`),
    joined(average(r), cost(r.usage)),
  ]
  return { times, remarks: new Map(roles.map((r) => [r.role, lines(r)])) }
}

const roleCells = (r) => [
  html`<b>${r.role}</b>`,
  count(r.results),
  count(r.failures),
  average(r),
  cost(r.usage) || tokens(r.usage),
]

// Stats are read once, since that reads the log of every thread.
export function Stats({ workflow: { name, kind, edges } }) {
  const since = Object.hasOwn(PERIODS, param('since')) ? param('since') : '7d'
  const { data, error } = useGet('/stats', { workflow: name, since: since === 'all' ? null : since })
  const [stats] = data?.workflows ?? []
  const periods = Object.entries(PERIODS).map(([value, label]) => ({
    label,
    href: link({ since: value }),
    current: value === since,
  }))
  const statuses = stats && Object.entries(stats.statuses).map(([status, n]) => `${count(n)} ${status}`)
  const sums = stats
    ? joined(plural(stats.threads, 'thread'), ...statuses, cost(stats.usage))
    : 'No thread was started in this time.'
  return html`
    <div class="stack sections">
      <section class="card padded stack" aria-label="Stats">
        <header class="toolbar"><h2>Routes and stats</h2><${Choices} label="Period" choices=${periods} /></header>
        ${data ? html`<p class="dim">${sums}</p>` : html`<${Pending} error=${error} />`}
        ${edges?.length > 0 && html`<${Graph} routes=${edges} label="Routes" ...${stats && onRoutes(edges, stats)} />`}
        ${stats && edges?.length > 0 && html`<p class="dim">A role's time is that of an average attempt, and its cost the total.</p>`}
      </section>
      <${Section} title=${kind === 'script' ? 'Phases' : 'Roles'} rows=${stats?.roles.map(roleCells) ?? []}
        headings=${[kind === 'script' ? 'Phase' : 'Role', 'Results', 'Failures', 'Average', 'Cost']} />
    </div>`
}
