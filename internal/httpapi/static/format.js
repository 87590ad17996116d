// Numbers, times and names as people read them.

export const START = '__start__'
export const END = '__end__'

export const roleName = (role) => (role === START ? 'START' : role === END ? 'END' : role)
export const stepName = (step) => step.label || step.role
export const count = (n) => n.toLocaleString('en')
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`
export const cut = (text, n) => (text.length > n ? `${text.slice(0, n - 1)}…` : text)
export const finished = (thread) => ['completed', 'failed', 'cancelled'].includes(thread.status)
export const date = (ms) => new Date(ms).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' })
export const clock = (ms) => new Date(ms).toLocaleTimeString()

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 })

export const tokens = (usage) =>
  usage?.inputTokens || usage?.outputTokens
    ? `${compact.format(usage.inputTokens)} in · ${compact.format(usage.outputTokens)} out`
    : ''

export const totalTokens = (usage) =>
  usage?.inputTokens || usage?.outputTokens ? compact.format(usage.inputTokens + usage.outputTokens) : ''

export const cost = (usage) => (usage?.costUsd ? `$${usage.costUsd.toFixed(usage.costUsd < 0.01 ? 4 : 2)}` : '')

export const size = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`)

export function duration(ms) {
  const s = Math.floor(ms / 1000)
  if (ms < 1000) return `${Math.max(Math.round(ms), 0)} ms`
  if (s < 10) return `${(ms / 1000).toFixed(1)} s`
  if (s < 60) return `${s} s`
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`
  if (s < 86400) return `${Math.floor(s / 3600)}h ${Math.floor(s / 60) % 60}m`
  return `${Math.floor(s / 86400)}d ${Math.floor(s / 3600) % 24}h`
}

export function ago(ms) {
  const minutes = Math.floor((Date.now() - ms) / 60000)
  if (minutes < 1) return 'just now'
  if (minutes < 60) return `${minutes} min ago`
  if (minutes < 1440) return `${Math.floor(minutes / 60)} h ago`
  return `${plural(Math.floor(minutes / 1440), 'day')} ago`
}

// stepTime is how long a step's latest attempt took, or has taken so far.
export function stepTime(step) {
  const end = step.status === 'running' ? Date.now() : step.endedAt
  return step.startedAt && end ? duration(end - step.startedAt) : ''
}

const REASONS = {
  max_rounds: 'It has reached its limit of rounds.',
  max_agents: 'It has reached its limit of agents.',
  budget: 'Its budget is spent.',
  quota: "A provider's usage limit was reached.",
  interrupted: 'No process is running it.',
}

export const pauseReason = ({ reason, error }) =>
  reason === 'budget' && error ? 'Its cost cannot be counted.' : REASONS[reason]

// hue gives each role a colour of its own, the same in every view.
export function hue(role) {
  let sum = 0
  for (const c of role) sum = (sum * 31 + c.codePointAt(0)) % 9973
  return (sum * 137) % 360
}

// parse reads JSON and, where the browser can, keeps integers that a double would round.
export const parse = (text) =>
  JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value,
  )

export const pretty = (value) => JSON.stringify(value, null, 2)
export const isObject = (v) => v !== null && typeof v === 'object' && !Array.isArray(v) && !JSON.isRawJSON?.(v)

// isOutput reports whether a message is a check role's: a program's output, which is not Markdown.
export const isOutput = ({ meta }) => typeof meta?.ok === 'boolean' && Number.isInteger(meta.exitCode)
