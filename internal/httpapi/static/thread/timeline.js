// A thread's steps by phase and by group, on one time axis.

import { cost, isOpen, joined, plural, stepName, tokens, totalTokens, totalUsage } from '../core/format.js'
import { link, param } from '../core/route.js'
import { html, useMemo, useNow } from '../core/view.js'
import { Choices, Empty, StepTime } from '../parts/basics.js'
import { Rows } from '../parts/rows.js'
import { runsOf, Ticks, timeAxis } from './axis.js'
import { waitsFor } from './message.js'
import { Overview } from './overview.js'
import { tally } from './phases.js'

function bars(step, axis) {
  const bar = (kind, from, to) =>
    html`<i class=${kind} style=${{ '--from': axis.place(from), '--to': axis.place(to) }} />`
  const end = isOpen(step) ? axis.end : step.endedAt || step.openedAt
  const idle = !step.startedAt || step.status === 'queued' || step.kind === 'event' || step.kind === 'sleep'
  return idle
    ? bar('idle', step.openedAt, end)
    : [bar('before', step.openedAt, step.startedAt), bar(null, step.startedAt, end)]
}

function stepRow({ step, depth, members }, thread, axis, past) {
  const about = joined(
    members && plural(members.length, 'member'),
    step.child && 'child thread',
    step.finally && 'finally',
    waitsFor(step),
  )
  return html`
    <a key=${step.step} class=${members ? 'line whole' : 'line'} href=${link({ step: step.step, part: null })} data-row
      data-status=${step.status} title=${step.error}>
      <span class="dim">${step.step}</span>
      <span class="name" style=${{ '--depth': depth }}><i class="dot" /><b>${stepName(step)}</b> <span class="dim">${about}</span></span>
      <span class="state">${step.status}</span>
      <span class="track">${bars(step, axis)}</span>
      <span><${StepTime} step=${step} past=${past} /></span>
      <span class=${step.attempts > 1 ? 'again' : null}>${step.attempts || (step.stub ? 'stub' : step.status === 'done' && thread.parent ? 'kept' : '')}</span>
      <span class="dim" title=${step.worker}>${step.worker}</span>
      <span title=${tokens(step.usage)}>${totalTokens(step.usage)}</span>
      <span>${cost(step.usage)}</span>
    </a>`
}

const phaseRow = ({ phase, sums }) =>
  html`<h3 key=${`phase ${phase}`} class="phase">${phase || 'No phase'}<span>${sums}</span></h3>`

// arrange puts each group's members under it, and each phase's steps under its heading.
function arrange(steps, only) {
  const groups = Map.groupBy(steps, (step) => step.group ?? 0)
  const phases = Map.groupBy(groups.get(0) ?? [], (step) => step.phase)
  const rowsOf = (step, depth) => {
    const members = groups.get(step.step)
    const below = members?.flatMap((member) => rowsOf(member, depth + 1)) ?? []
    return !only || step.status === only || below.length > 0 ? [{ step, depth, members }].concat(below) : []
  }
  const rows = [...phases].flatMap(([phase, own]) => {
    const usage = totalUsage(own)
    const below = own.flatMap((step) => rowsOf(step, 0))
    const headed = below.length > 0 && (phase || phases.size > 1)
    return headed
      ? [{ phase, sums: joined(plural(own.length, 'step'), tokens(usage), cost(usage)) }].concat(below)
      : below
  })
  return {
    rows,
    workers: steps.filter((step) => !groups.has(step.step)),
    counts: [['', steps.length], ...tally(steps)],
  }
}

export function Timeline({ thread, past }) {
  const only = param('only')
  const going = thread.status === 'running' && !past
  const now = useNow(going ? 1000 : 0)
  const end = Math.max(going ? now : 0, thread.updatedAt)
  const { rows, workers, counts } = useMemo(() => arrange(thread.steps, only), [thread.steps, only])
  const runs = runsOf(workers, end)
  const axis = timeAxis(runs, thread.createdAt, end)
  const filters = counts.map(([status, n]) => ({
    label: status || 'all',
    count: n,
    href: link({ only: status }),
    current: status === only,
  }))
  const heading = (name) => html`<span>${name}</span>`
  const chart = html`
    <div class="card timeline">
      <div class="line head" aria-hidden="true">
        ${['#', 'Step', 'Status'].map(heading)}<${Ticks} axis=${axis} />${['Took', 'Tries', 'Worker', 'Tokens', 'Cost'].map(heading)}
      </div>
      <${Rows} rows=${rows} height=${34} draw=${(row) => (row.step ? stepRow(row, thread, axis, past) : phaseRow(row))} />
    </div>`
  return html`
    <div class="stack">
      <${Overview} steps=${workers} runs=${runs} axis=${axis} />
      <div class="toolbar"><${Choices} label="Status of steps" choices=${filters} /></div>
      ${rows.length > 0 ? chart : html`<${Empty} title="No steps" />`}
    </div>`
}
