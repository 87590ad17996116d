// The dialogs that start, cancel, resume and fork a thread.

import { create, get, post } from './api.js'
import { ask, codearea, dialog, field, json, textarea } from './dialog.js'
import { h, put } from './dom.js'
import { pauseReason, plural, pretty, roleName, START } from './format.js'
import { command, failure } from './parts.js'
import { go } from './route.js'

const LIMITS = [
  { name: 'maxRounds', label: 'Rounds', flag: '--max-rounds', reason: 'max_rounds', kinds: ['file', 'go'] },
  { name: 'maxAgents', label: 'Agents', flag: '--max-agents', reason: 'max_agents', kinds: ['script'] },
  { name: 'budget', label: 'Output tokens', flag: '--budget', reason: 'budget', spent: 'outputTokens' },
  { name: 'maxCost', label: 'Cost in USD', flag: '--max-cost', reason: 'budget', spent: 'costUsd' },
]

// raised proposes twice what was used of each limit that has paused the thread. A pause that has an
// error, such as a model with no price, needs no higher limit.
function raised({ reason, error, limits, usage }) {
  const reached = LIMITS.filter((limit) => limit.reason === reason && limits[limit.name])
  const spent = reached.filter((limit) => usage[limit.spent] >= limits[limit.name])
  const twice = (limit) => Number((2 * Math.max(limits[limit.name], usage[limit.spent] ?? 0)).toPrecision(12))
  return Object.fromEntries((spent.length || error ? spent : reached).map((limit) => [limit.name, twice(limit)]))
}

function limitFields(kind, present = {}, proposed = {}) {
  const limits = LIMITS.filter((limit) => !kind || !limit.kinds || limit.kinds.includes(kind))
  const inputs = limits.map(({ name }) => {
    const range = name === 'maxCost' ? { min: 0, step: 'any' } : { min: 1, step: 1 }
    return h('input', { type: 'number', name, ...range, value: proposed[name], placeholder: present[name] ?? 'none' })
  })
  const fields = inputs.map((input, i) => field(limits[i].label, input))
  return {
    element: h('fieldset', { class: 'limits' }, h('legend', null, 'Limits'), fields),
    read: () => Object.fromEntries(inputs.filter((i) => i.value !== '').map((i) => [i.name, i.valueAsNumber])),
  }
}

// elsewhere says how to go on with a thread that is not left to the services.
export function elsewhere(thread) {
  if (thread.kind === 'go') return h('p', null, 'It ran inside a Go program, and goes on when that resumes it.')
  const flags = Object.entries(raised(thread)).map(([name, n]) => ` ${LIMITS.find((l) => l.name === name).flag} ${n}`)
  const says = h('p', null, 'It was begun by rondo run, and the server runs no roles. Go on in a terminal:')
  return [says, command(`rondo resume ${thread.id}${flags.join('')}`)]
}

export function resume(thread) {
  if (thread.private) return dialog('Resume', h('div', { class: 'stack' }, elsewhere(thread)))
  const limits = limitFields(thread.kind, thread.limits, raised(thread))
  const says = h('p', null, pauseReason(thread), ' It goes on where it stopped, and repeats no recorded result.')
  ask('Resume', [says, limits.element], 'Resume', () => post(`/threads/${thread.id}/resume`, { limits: limits.read() }))
}

export function cancel(thread) {
  const says = h('p', null, 'Its running roles are stopped. Recorded results stay, and it can be resumed.')
  ask('Cancel this thread?', says, 'Cancel thread', () => post(`/threads/${thread.id}/cancel`), 'danger')
}

const MAX_EDIT = 200_000

// editor reads as undefined until it is changed, so that what is not edited is kept to the byte.
function editor(label, input, text) {
  const long = text.length > MAX_EDIT
  input.defaultValue = long ? '' : text
  const before = input.value
  return {
    element: field(label, input, long && 'Too long to edit here. Leave this empty to keep it, or replace it.'),
    read: () => (input.value === before ? undefined : input.value),
  }
}

export async function fork(thread, round) {
  let message
  try {
    message = await get(`/threads/${thread.id}/messages/${round}`)
  } catch (error) {
    return dialog('Fork', failure(error))
  }
  const first = message.role === START
  const label = first ? 'Prompt' : `Content of round ${round} (${roleName(message.role)})`
  const content = editor(label, textarea('content', '', { rows: 6 }), message.content)
  const meta = editor('Meta', codearea('meta'), pretty(message.meta))
  const limits = limitFields(thread.kind, thread.limits, round === thread.round ? raised(thread) : {})
  const keeps = first ? 'begins again from the prompt' : `keeps ${plural(round, 'result')} at no cost, and goes on`
  const fields = [
    h('p', null, `A new thread ${keeps}. This one stays as it is.`),
    content.element,
    !first && meta.element,
    limits.element,
    thread.private && h('p', { class: 'dim' }, 'The server runs no roles, so the fork will wait for you to resume it.'),
  ]
  ask(`Fork from round ${round}`, fields, 'Fork', async () => {
    const edited = meta.read()
    const changes = { content: content.read(), meta: edited === undefined ? edited : (json('Meta', edited) ?? {}) }
    const { id } = await create(`/threads/${thread.id}/fork`, { at: round, ...changes, limits: limits.read() })
    go(`/threads/${id}`)
  })
}

const KINDS = { file: 'Workflow file', script: 'Script', workflow: 'Go workflow' }

export function start() {
  const options = Object.entries(KINDS).map(([value, label]) => h('option', { value }, label))
  const kind = h('select', { name: 'kind', onchange: () => arrange() }, options)
  const name = h('input', { name: 'workflow', required: true })
  const source = codearea('source', '', 9)
  const prompt = textarea('prompt', '', { rows: 2 })
  const args = codearea('args', '', 2)
  const limits = limitFields(null, { maxRounds: 20, maxAgents: 1000 })
  const varying = h('div', { class: 'stack' })
  const arrange = () =>
    put(
      varying,
      kind.value === 'workflow' ? field('Name', name) : field('Text', source, 'Workers must serve its roles.'),
      field('Prompt', prompt),
      kind.value === 'script' && field('Args', args, 'As JSON. Without them, the prompt is the args.'),
    )
  arrange()
  ask('New thread', [field('Kind', kind), varying, limits.element], 'Start', async () => {
    const { id } = await create('/threads', {
      [kind.value]: kind.value === 'workflow' ? name.value : source.value,
      prompt: prompt.value,
      args: kind.value === 'script' ? json('Args', args.value) : undefined,
      limits: limits.read(),
    })
    go(`/threads/${id}`)
  })
}
