// A script's phases, each with how far it has come.

import { cost, count, joined, totalUsage } from '../core/format.js'
import { html, useMemo } from '../core/view.js'

const STATUSES = ['done', 'running', 'waiting', 'queued', 'failed', 'skipped']

// tally gives [status, count] for each status that some step has.
export function tally(steps) {
  const groups = Map.groupBy(steps, (step) => step.status)
  return STATUSES.filter((status) => groups.has(status)).map((status) => [status, groups.get(status).length])
}

function phase(name, steps = []) {
  const counts = tally(steps)
  const done = counts.find(([status]) => status === 'done')?.[1] ?? 0
  return html`
    <li key=${name}>
      <b>${name || 'No phase'}</b>
      <span class="dim">${joined(`${count(done)} of ${count(steps.length)}`, cost(totalUsage(steps)))}</span>
      <span class="progress">
        ${counts.map(([status, n]) => html`<i data-status=${status} style=${{ '--n': n }} title=${`${n} ${status}`} />`)}
      </span>
    </li>`
}

export function Phases({ thread: { phases, steps } }) {
  const rows = useMemo(() => {
    const groups = Map.groupBy(steps, (step) => step.phase)
    return [...new Set([...phases, ...groups.keys()])].map((name) => phase(name, groups.get(name)))
  }, [phases.length, steps])
  return html`
    <section class="card panel">
      <h2>Phases</h2>
      <ol class="phases">${rows.length > 0 ? rows : html`<li class="dim">None yet</li>`}</ol>
    </section>`
}
