// The limits of a thread that is started, resumed or forked.

import { count, dollars } from '../core/format.js'
import { html } from '../core/view.js'
import { Field } from '../parts/form.js'

const HOUR = 3_600_000

// Used is how much of a limit a thread has taken. A limit is typed in its unit.
const LIMITS = [
  {
    name: 'maxRounds',
    label: 'Rounds',
    flag: '--max-rounds',
    reason: 'max_rounds',
    not: 'script',
    used: (t) => t.round,
  },
  { name: 'maxAgents', label: 'Agents', flag: '--max-agents', reason: 'max_agents', only: 'script' },
  { name: 'budget', label: 'Output tokens', flag: '--budget', reason: 'budget', used: (t) => t.usage.outputTokens },
  {
    name: 'maxCost',
    label: 'Cost in USD',
    flag: '--max-cost',
    reason: 'budget',
    used: (t) => t.usage.costUsd,
    unit: 1,
  },
  { name: 'deadlineMs', label: 'Deadline in hours', flag: '--deadline', reason: 'deadline', unit: HOUR },
]

// raised proposes twice what was used of each limit that has paused the thread. A pause that has an
// error, such as a model with no price, needs no higher limit.
export function raised(thread) {
  const { reason, error, limits } = thread
  const reached = LIMITS.filter((limit) => limit.reason === reason && limits[limit.name])
  const spent = reached.filter((limit) => limit.used?.(thread) >= limits[limit.name])
  const twice = ({ name, used }) => Number((2 * Math.max(limits[name], used?.(thread) ?? 0)).toPrecision(12))
  const chosen = spent.length > 0 || (error && reason === 'budget') ? spent : reached
  return Object.fromEntries(chosen.map((limit) => [limit.name, twice(limit)]))
}

export function raisedFlags(thread) {
  const proposed = raised(thread)
  const flag = ({ name, flag, unit }) =>
    ` ${flag} ${unit === HOUR ? `${Math.ceil(proposed[name] / 1000)}s` : proposed[name]}`
  return LIMITS.filter(({ name }) => name in proposed)
    .map(flag)
    .join('')
}

function checked({ name, label, unit, used }, text, after) {
  const n = Number(text)
  const taken = after && used?.(after)
  if (!(n > 0 && Number.isFinite(n)) || (!unit && !Number.isInteger(n))) {
    throw new Error(`${label} must be ${unit ? 'a number' : 'a whole number'} above 0, such as ${unit ? 2.5 : 20}.`)
  }
  if (n <= taken) {
    throw new Error(
      `${label} must be above ${name === 'maxCost' ? dollars(taken) : count(taken)}, which is used already.`,
    )
  }
  return unit === HOUR ? Math.ceil(n * HOUR) : n
}

// limitFields gives the fields for a kind of workflow, and a function that reads them. After is how
// far the thread has come: a limit that is not above that would pause it again at once.
export function limitFields(draft, kind, { present = {}, proposed = {}, after } = {}) {
  const limits = LIMITS.filter(({ only = kind, not }) => only === kind && not !== kind)
  const inUnit = ({ name, unit = 1 }, values) => values[name] && String(Number((values[name] / unit).toPrecision(9)))
  const bound = (limit) => draft.bind(limit.name, inUnit(limit, proposed))
  const field = (limit) => html`
    <${Field} key=${limit.name} label=${limit.label}>
      <input inputmode="decimal" autocomplete="off" placeholder=${inUnit(limit, present) ?? 'none'} ...${bound(limit)} />
    <//>`
  const given = limits.filter((limit) => bound(limit).value.trim() !== '')
  return {
    fields: html`<fieldset class="limits"><legend>Limits</legend>${limits.map(field)}</fieldset>`,
    value: () => Object.fromEntries(given.map((limit) => [limit.name, checked(limit, bound(limit).value, after)])),
  }
}
