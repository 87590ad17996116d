// How many steps ran at once over a thread's time, and what it had cost by then.

import { count, dollars, duration } from '../core/format.js'
import { html } from '../core/view.js'
import { Ticks } from './axis.js'

const COLUMNS = 300
const HEIGHT = 100

// curves gives, for each column, the most steps that ran at once in it and the cost at its end.
function curves(steps, runs, axis) {
  const column = (time) => Math.min(Math.floor(axis.place(time) * COLUMNS), COLUMNS - 1)
  const spent = Array(COLUMNS).fill(0)
  for (const step of steps) spent[column(step.endedAt || axis.end)] += step.usage?.costUsd ?? 0
  const edges = runs.flatMap(({ from, to }) => [
    [from, 1],
    [Math.max(to, from + 0.5), -1],
  ])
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
export function Overview({ steps, runs, axis }) {
  const points = curves(steps, runs, axis)
  const peak = Math.max(...points.map((p) => p.most))
  const total = points.at(-1).total
  if (peak === 0) return null
  const stairs = (height) => points.map((p, i) => `V${(HEIGHT * (1 - height(p))).toFixed(1)}H${i + 1}`).join('')
  const wait = ({ from, to }) => html`
    <rect x=${axis.place(from) * COLUMNS} width=${(axis.place(to) - axis.place(from)) * COLUMNS} height=${HEIGHT}>
      <title>No step ran for ${duration(to - from)}</title>
    </rect>`
  return html`
    <figure class="card overview">
      <figcaption>
        <span data-status="running"><i class="key" />At most <b>${count(peak)}</b> at once</span>
        ${total > 0 && html`<span data-status="paused"><i class="key" />Cost, up to <b>${dollars(total)}</b></span>`}
        ${axis.waits.length > 0 && html`<span class="dim">Grey: a wait, shortened</span>`}
      </figcaption>
      <svg viewBox=${`0 -2 ${COLUMNS} ${HEIGHT + 3}`} preserveAspectRatio="none" aria-hidden="true">
        ${axis.waits.slice(0, COLUMNS).map(wait)}
        <path class="busy" d=${`M0 ${HEIGHT}${stairs((p) => p.most / peak)}V${HEIGHT}`} />
        ${total > 0 && html`<path class="spent" d=${`M0 ${HEIGHT}${stairs((p) => p.total / total)}`} />`}
      </svg>
      <${Ticks} axis=${axis} />
    </figure>`
}
