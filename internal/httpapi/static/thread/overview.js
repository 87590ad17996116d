// How many steps ran at once over a thread's time, and what it had cost by then.

import { count, dollars, duration } from '../core/format.js'
import { html } from '../core/view.js'

const COLUMNS = 300
const HEIGHT = 100

// curves gives, for each column, the most steps that ran at once in it and the cost at its end.
function curves(steps, origin, span) {
  const column = (time) => Math.max(0, Math.min(Math.floor(((time - origin) / span) * COLUMNS), COLUMNS - 1))
  const spent = Array(COLUMNS).fill(0)
  const edges = []
  for (const step of steps) {
    const end = step.endedAt || origin + span
    spent[column(end)] += step.usage?.costUsd ?? 0
    const ran = step.startedAt && (step.worker || step.child) && (step.endedAt || step.status === 'running')
    if (ran) edges.push([step.startedAt, 1], [Math.max(end, step.startedAt + 0.5), -1])
  }
  edges.sort((a, b) => a[0] - b[0] || a[1] - b[1])
  let next = 0
  let now = 0
  let total = 0
  return spent.map((added, i) => {
    let most = now
    for (; next < edges.length && column(edges[next][0]) <= i; next++) {
      now += edges[next][1]
      most = Math.max(most, now)
    }
    total += added
    return { most, total }
  })
}

// Steps are those that do work themselves, and not the groups that hold them.
export function Overview({ steps, origin, span }) {
  const points = curves(steps, origin, span)
  const peak = Math.max(...points.map((p) => p.most))
  const total = points.at(-1).total
  if (peak === 0) return null
  const stairs = (height) => points.map((p, i) => `V${(HEIGHT * (1 - height(p))).toFixed(1)}H${i + 1}`).join('')
  return html`
    <figure class="card overview">
      <figcaption>
        <span data-status="running"><i class="key" />At most <b>${count(peak)}</b> at once</span>
        ${total > 0 && html`<span data-status="paused"><i class="key" />Cost, up to <b>${dollars(total)}</b></span>`}
      </figcaption>
      <svg viewBox=${`0 -2 ${COLUMNS} ${HEIGHT + 3}`} preserveAspectRatio="none" aria-hidden="true">
        <path class="busy" d=${`M0 ${HEIGHT}${stairs((p) => p.most / peak)}V${HEIGHT}`} />
        ${total > 0 && html`<path class="spent" d=${`M0 ${HEIGHT}${stairs((p) => p.total / total)}`} />`}
      </svg>
      <${Ticks} span=${span} />
    </figure>`
}

export const Ticks = ({ span }) =>
  html`<span class="ticks"><span>0</span><span>${duration(span / 2)}</span><span>${duration(span)}</span></span>`
