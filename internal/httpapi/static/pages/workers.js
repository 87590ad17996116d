// Pools, queues, workers and moderators.

import { can, post } from '../core/api.js'
import { useGet } from '../core/data.js'
import { useDraft } from '../core/draft.js'
import { clock, count, duration, plural, shortId } from '../core/format.js'
import { html, useTitle } from '../core/view.js'
import { Badge, Command, Empty, Facts, Failure, Pending, Section } from '../parts/basics.js'
import { Modal, openModal } from '../parts/dialog.js'
import { Field, ModalForm } from '../parts/form.js'

// tokenName undoes the escaping of a name into a subject token.
function tokenName(token) {
  if (token === '~scripts') return 'scripts'
  if (token === '~shared') return 'workflow files and scripts'
  try {
    return decodeURIComponent(token.replaceAll('~', '%'))
  } catch {
    return token
  }
}

const meter = (used, of) =>
  html`<span class="meter" data-status="running" style=${{ '--part': used / (of || 1) }} /> ${count(used)} of ${plural(of, 'slot')}`

function SetLimit({ pool }) {
  const draft = useDraft(`pool ${pool?.name}`)
  const [name, limit] = [draft.bind('pool', pool?.name), draft.bind('limit', String(pool?.limit || ''))]
  function submit() {
    if (name.value.trim() === '') throw new Error("Write the pool's name.")
    if (!/^\s*([1-9]\d*)?\s*$/.test(limit.value))
      throw new Error('Write a whole number above 0, or nothing for no limit.')
    return post(`/pools/${encodeURIComponent(name.value.trim())}`, { limit: Number(limit.value) })
  }
  return html`
    <${Modal} title=${pool ? `Limit the pool ${pool.name}` : 'Limit a pool'}>
      <${ModalForm} label="Set limit" submit=${submit} draft=${draft}>
        ${!pool && html`<${Field} label="Pool" hint="A role's pool, or an agent such as claude."><input autocapitalize="off" ...${name} /><//>`}
        <${Field} label="Steps at once" hint="Over all threads and workers. Leave it empty for no limit."><input inputmode="numeric" ...${limit} /><//>
      <//>
    <//>`
}

const limiting = (label, pool) =>
  can('operate') &&
  html`<button type="button" onClick=${() => openModal(html`<${SetLimit} pool=${pool} />`)}>${label}</button>`

const MAX_WAITING = 3

function poolCells(pool) {
  const { name, limit, running, waiting, hold } = pool
  const threads = waiting.slice(0, MAX_WAITING).map((id) => html`<a href=${`/threads/${id}`}>${shortId(id)}</a> `)
  const held =
    hold &&
    html`
    <${Badge} status="paused">on hold${hold.until ? ` until ${clock(hold.until)}` : ''}<//><span class="note">${hold.error}</span>`
  return [
    html`<b>${name}</b>`,
    limit ? meter(running, limit) : `${count(running)}, with no limit`,
    waiting.length > 0 &&
      html`${threads}${waiting.length > MAX_WAITING && `and ${count(waiting.length - MAX_WAITING)} more`}`,
    held,
    limiting('Set limit', pool),
  ]
}

const queueCells = (q) => [
  q.workflow ? html`<a href=${`/?${new URLSearchParams({ workflow: q.workflow })}`}>${q.workflow}</a>` : 'scripts',
  html`<b>${q.role}</b>`,
  count(q.waiting),
  count(q.running),
  q.waiting > 0 && duration(q.oldestMs),
  q.workers.length === 0 && q.waiting > 0 && q.running === 0
    ? html`<${Badge} status="failed">no worker<//>`
    : count(q.workers.length),
]

const mono = (id) => html`<span class="mono">${id}</span>`
const workerCells = (w) => [mono(w.id), tokenName(w.queue), w.roles?.join(', '), meter(w.busy ?? 0, w.concurrency ?? 0)]
const moderatorCells = (m) => [mono(m.id), tokenName(m.inbox)]

function Services({ queues, workers, moderators, pools }) {
  const total = (key) => count(queues.reduce((sum, q) => sum + q[key], 0))
  const totals = [
    ['Workers', count(new Set(workers.map((w) => w.id)).size)],
    ['Moderators', count(moderators.length)],
    ['Steps running', total('running')],
    ['Steps queued', total('waiting')],
  ]
  return html`
    <${Facts} pairs=${totals} kind="card stats" />
    <${Section} title="Queues" headings=${['Workflow', 'Role', 'Queued', 'Running', 'Oldest', 'Workers']} rows=${queues.map(queueCells)}>
      <${Empty} title="No step is queued" />
    <//>
    <${Section} title="Pools" headings=${['Pool', 'Running', 'Waiting', 'Hold', '']} rows=${(pools ?? []).map(poolCells)} act=${limiting('Limit a pool')}>
      <${Empty} title="No pool is limited or in use" />
    <//>
    <${Section} title="Workers" headings=${['Worker', 'Workflow', 'Roles', 'Busy']} rows=${workers.map(workerCells)}>
      <${Empty} title="No workers">A thread begun by rondo run needs none. Start one:<${Command} line="rondo worker FILE" /><//>
    <//>
    <${Section} title="Moderators" headings=${['Moderator', 'Hosts']} rows=${moderators.map(moderatorCells)}>
      <${Empty} title="No moderator is running" />
    <//>`
}

export function WorkersPage() {
  useTitle('Workers')
  const { data, error } = useGet('/services', {}, { every: 2000 })
  return html`
    <div class="stack sections">
      <header class="title"><h1>Workers, pools and queues</h1></header>
      ${data ? html`<${Failure} error=${error} /><${Services} ...${data} />` : html`<${Pending} error=${error} />`}
    </div>`
}
