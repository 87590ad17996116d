// A thread's routes, with the path that it has taken.

import { useGet } from '../core/data.js'
import { roleName } from '../core/format.js'
import { link } from '../core/route.js'
import { html, useMemo } from '../core/view.js'
import { Pending } from '../parts/basics.js'
import { tally } from '../thread/phases.js'
import { Graph, routeOf } from './graph.js'

function timesTaken(routes, { decisions, steps }) {
  const times = routes.map((route) =>
    route.link === 'finally' ? steps.filter((step) => step.finally && !step.group).length : 0,
  )
  let latest
  for (const decision of decisions) {
    latest = routes.indexOf(routeOf(routes, decision))
    if (latest >= 0) times[latest]++
  }
  return { times, latest }
}

export function ThreadGraph({ thread, live }) {
  // A moderator function declares no routes, so its graph grows with the thread. A repin gives it other routes.
  const hops = useMemo(
    () => new Set(live.decisions.map((d) => JSON.stringify([d.from, d.to, d.fail]))).size,
    [live.decisions],
  )
  const version = `${live.kind === 'go' && hops} ${live.acts.filter(({ act }) => act === 'repin' || act === 'resume').length}`
  const { data: routes, error } = useGet(`/threads/${live.id}/graph`, {}, { version })
  const path = useMemo(() => routes && timesTaken(routes, thread), [routes, thread.decisions, thread.steps])
  const newest = useMemo(
    () => new Map(thread.steps.filter((step) => step.index === undefined).map((step) => [step.role, step])),
    [thread.steps],
  )
  function about(role) {
    const step = newest.get(role)
    const items = step?.kind === 'each' ? tally(thread.steps.filter((other) => other.group === step.step)) : []
    const unopened = step?.count - items.reduce((sum, [, n]) => sum + n, 0)
    const progress = step?.kind === 'each' && step.count > 0 && items.concat(unopened > 0 ? [['queued', unopened]] : [])
    return (
      step && {
        status: step.status,
        progress,
        href: step.child ? `/threads/${step.child}` : link({ step: step.step, part: null }),
      }
    )
  }
  const label = `Path taken: ${thread.decisions
    .slice(-30)
    .map((d) => roleName(d.to ?? 'fail'))
    .join(', ')}`
  return html`
    <section class="card panel">
      <h2>Routes</h2>
      ${routes ? html`<${Graph} routes=${routes} ...${path} status=${thread.status} about=${about} label=${label} />` : html`<${Pending} error=${error} />`}
    </section>`
}
