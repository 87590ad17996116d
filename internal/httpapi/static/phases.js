// A script's phases, each with how far it has come.

import { h, show } from './dom.js'
import { cost, count } from './format.js'

const STATUSES = ['done', 'running', 'waiting', 'queued', 'failed', 'skipped']

export const byPhase = (steps) => Map.groupBy(steps, (step) => step.phase)

// tally gives [status, count] for each status that some step has.
export const tally = (steps) =>
  STATUSES.map((status) => [status, steps.filter((step) => step.status === status).length]).filter(([, n]) => n)

export function usageOf(steps) {
  const sum = (key) => steps.reduce((total, step) => total + (step.usage?.[key] ?? 0), 0)
  return { inputTokens: sum('inputTokens'), outputTokens: sum('outputTokens'), costUsd: sum('costUsd') }
}

function phaseRow({ name, total, counts, spent }) {
  const done = counts.find(([status]) => status === 'done')?.[1] ?? 0
  const parts = counts.map(([status, n]) => h('i', { 'data-status': status, vars: { n }, title: `${n} ${status}` }))
  const figures = h('span', { class: 'dim' }, `${count(done)} of ${count(total)}`, spent && ` · ${spent}`)
  return h('li', null, h('b', null, name || 'No phase'), figures, h('span', { class: 'progress' }, parts))
}

export function phasesPanel() {
  const list = h('ol', { class: 'phases' })
  const element = h('section', { class: 'card panel' }, h('h2', null, 'Phases'), list)
  function update(t) {
    element.hidden = t.kind !== 'script'
    if (element.hidden) return
    const groups = byPhase(t.steps)
    const phases = [...new Set([...t.phases, ...groups.keys()])].map((name) => {
      const steps = groups.get(name) ?? []
      return { name, total: steps.length, counts: tally(steps), spent: cost(usageOf(steps)) }
    })
    show(list, phases, () => (phases.length ? phases.map(phaseRow) : h('li', { class: 'dim' }, 'None yet')))
  }
  return { element, update }
}
