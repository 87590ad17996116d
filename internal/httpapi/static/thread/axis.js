// The timeline's axis. A day's wait for a person would leave the steps no room, so such waits are shortened.

import { duration } from '../core/format.js'
import { html } from '../core/view.js'

// A wait takes this part of the room that the steps take, unless it is brief.
const WAIT_ROOM = 0.1
const BRIEF_MS = 5000

// runsOf gives the {from, to} of each step's latest attempt, the earliest first.
export const runsOf = (steps, end) =>
  steps
    .filter((step) => step.startedAt && (step.worker || step.child) && (step.endedAt || step.status === 'running'))
    .map((step) => ({ from: step.startedAt, to: step.endedAt || end }))
    .sort((a, b) => a.from - b.from)

function idleTimes(runs, origin, end) {
  const idle = []
  let busyUntil = origin
  for (const { from, to } of runs.concat({ from: end, to: end })) {
    if (from > busyUntil) idle.push({ from: busyUntil, to: from })
    busyUntil = Math.max(busyUntil, to)
  }
  return idle
}

// timeAxis gives place(time), from 0 to 1, its inverse since(place), and the waits that are shortened.
export function timeAxis(runs, origin, end) {
  const idle = idleTimes(runs, origin, end)
  const worked = idle.reduce((rest, { from, to }) => rest - (to - from), end - origin)
  const most = Math.max(worked * WAIT_ROOM, 1)
  const waits = worked > 0 ? idle.filter(({ from, to }) => to - from > Math.max(2 * most, BRIEF_MS)) : []
  // Each corner is a time, and how far along the axis it lies.
  const corners = [[origin, 0]]
  const advance = (time, by = time - corners.at(-1)[0]) => corners.push([time, corners.at(-1)[1] + by])
  for (const { from, to } of waits) {
    advance(from)
    advance(to, most)
  }
  advance(Math.max(end, origin + 1))
  const length = corners.at(-1)[1]
  function between(value, given, wanted) {
    let [low, high] = [0, corners.length - 1]
    while (high - low > 1) {
      const middle = (low + high) >> 1
      if (corners[middle][given] > value) high = middle
      else low = middle
    }
    const [a, b] = [corners[low], corners[high]]
    return (
      a[wanted] + Math.min(Math.max((value - a[given]) / (b[given] - a[given]) || 0, 0), 1) * (b[wanted] - a[wanted])
    )
  }
  return {
    place: (time) => between(time, 0, 1) / length,
    since: (place) => between(place * length, 1, 0) - origin,
    waits,
    end,
  }
}

export const Ticks = ({ axis }) =>
  html`<span class="ticks"><span>0</span><span>${duration(axis.since(0.5))}</span><span>${duration(axis.since(1))}</span></span>`
