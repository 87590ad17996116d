// A thread as its event stream gives it.

import { useStream } from '../core/data.js'

// LAST is how many of the newest messages come with a thread. Older ones are read when they are shown.
export const LAST = 100

// withMessages puts messages at their indexes, so the list has holes where none has come.
export function withMessages(old, messages) {
  if (messages.length === 0) return old
  const all = old.slice(0, messages.at(-1).index)
  for (const m of messages) all[m.index] = old[m.index] ?? m
  return all
}

const GROWING = ['decisions', 'logs', 'notes', 'acts']

function merge(old, event, news) {
  if (event === 'end') return old
  const thread = { ...news, messages: withMessages(old?.messages ?? [], news.messages) }
  if (event === 'snapshot') return thread
  const steps = news.steps.length > 0 ? old.steps.slice() : old.steps
  for (const step of news.steps) steps[step.step - 1] = step
  for (const list of GROWING) thread[list] = news[list].length > 0 ? old[list].concat(news[list]) : old[list]
  return { inputs: old.inputs, ...thread, steps }
}

export const useThread = (id) => useStream(`/threads/${id}/events`, { last: LAST }, merge)
