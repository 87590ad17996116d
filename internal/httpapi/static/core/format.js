// Numbers, times and names as people read them.

export const START = '__start__'
export const END = '__end__'

export const roleName = (role) => (role === START ? 'START' : role === END ? 'END' : role)
export const stepName = (step) => step.label || (step.index === undefined ? step.role : `${step.role}[${step.index}]`)
export const shortId = (id) => `…${id.slice(-6)}`
export const joined = (...parts) => parts.filter(Boolean).join(' · ')
export const count = new Intl.NumberFormat('en').format
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`
export const cut = (text, n) => (text.length > n ? `${text.slice(0, n - 1)}…` : text)
export const finished = (thread) => ['completed', 'failed', 'cancelled'].includes(thread.status)
export const isOpen = (step) => ['queued', 'running', 'waiting'].includes(step.status)
export const date = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' }).format

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' }).format
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' }).format

// clock leaves out the date only for today.
export const clock = (ms) => (new Date(ms).toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime)(ms)

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 })

export const tokens = (usage) =>
  usage?.inputTokens || usage?.outputTokens
    ? `${compact.format(usage.inputTokens)} in · ${compact.format(usage.outputTokens)} out`
    : ''

export const totalTokens = (usage) =>
  usage?.inputTokens || usage?.outputTokens ? compact.format(usage.inputTokens + usage.outputTokens) : ''

// dollars keeps three digits of a small amount, so that a column of them adds up to its total.
export function dollars(amount) {
  const decimals = Math.min(Math.max(2 - Math.floor(Math.log10(amount)), 2), 8)
  return `$${amount.toFixed(decimals).replace(/(\.\d\d\d*?)0+$/, '$1')}`
}

export const cost = (usage) => (usage?.costUsd ? dollars(usage.costUsd) : '')

export function totalUsage(steps) {
  const sum = (key) => steps.reduce((total, step) => total + (step.usage?.[key] ?? 0), 0)
  return { inputTokens: sum('inputTokens'), outputTokens: sum('outputTokens'), costUsd: sum('costUsd') }
}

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
  return dayAndTime(ms)
}

// Each reason for a pause, in a few words and as a sentence.
const REASONS = {
  max_rounds: ['round limit', 'It has reached its limit of rounds.'],
  max_agents: ['agent limit', 'It has reached its limit of agents.'],
  budget: ['budget spent', 'Its budget is spent.'],
  unpriced: ['cost unknown', 'Its cost cannot be counted.'],
  quota: ['usage limit', "A provider's usage limit was reached."],
  deadline: ['past its deadline', 'It was not done by its deadline.'],
  interrupted: ['interrupted', 'No process is running it.'],
  damaged: ['log damaged', 'A part of its log is lost.'],
}

const wordsFor = ({ reason, error }) => REASONS[reason === 'budget' && error ? 'unpriced' : reason]

export const shortReason = (thread) => wordsFor(thread)?.[0] ?? thread.reason?.replaceAll('_', ' ')

export const pauseReason = (thread) =>
  [wordsFor(thread)?.[1], thread.resumeAt && `It goes on by itself at ${clock(thread.resumeAt)}.`]
    .filter(Boolean)
    .join(' ')

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1)

// hue gives each role a colour of its own, the same in every view.
export function hue(role) {
  let sum = 0
  for (const c of role) sum = (sum * 31 + c.codePointAt(0)) % 9973
  return (sum * 137) % 360
}

const exact = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value

// parse reads JSON and, where the browser can, keeps integers that a double would round. That
// takes ten times as long, so it is done only if there may be one.
export const parse = (text) => JSON.parse(text, /(?<![.\w])\d{16}/.test(text) ? exact : undefined)

export const pretty = (value) => JSON.stringify(value, null, 2)
export const isObject = (v) => v !== null && typeof v === 'object' && !Array.isArray(v) && !JSON.isRawJSON?.(v)

// isOutput reports whether a message is a check role's: a program's output, which is not Markdown.
export const isOutput = ({ meta }) => typeof meta?.ok === 'boolean' && Number.isInteger(meta.exitCode)

// A terminal's colour and cursor codes.
const ESCAPES = new RegExp(`${String.fromCharCode(27)}\\[[0-9;?]*[A-Za-z]`, 'g')

export const withoutEscapes = (text) => text.replace(ESCAPES, '')
