// The top of a thread's page: what it is, how it stands, and what can be done with it.

import { cancel, elsewhere, resume } from './acts.js'
import { address } from './api.js'
import { h, show } from './dom.js'
import { cost, count, cut, date, duration, finished, pauseReason, plural, tokens } from './format.js'
import { badge, button, command, facts, notice } from './parts.js'
import { change } from './route.js'

const KINDS = { go: 'Go workflow', file: 'Workflow file', script: 'Script' }

const resumable = (t) => ['paused', 'failed', 'cancelled'].includes(t.status) && t.reason !== 'damaged'
const outOf = (used, limit) => [used, limit && h('span', { class: 'dim' }, ` / ${limit}`)]

function title(t, latest) {
  const workflow = h('a', { href: `/?${new URLSearchParams({ workflow: t.workflow })}` }, cut(t.workflow, 120))
  const parent = t.parent && [' · fork of ', h('a', { href: `/threads/${t.parent}` }, `…${t.parent.slice(-6)}`)]
  return [
    h(
      'div',
      null,
      h('h1', null, workflow, badge(t.status, t.reason)),
      h('p', { class: 'dim' }, h('span', { class: 'mono' }, t.id), ` · ${KINDS[t.kind]}`, parent),
    ),
    h(
      'div',
      { class: 'buttons' },
      h('a', { class: 'button', href: address(`/threads/${t.id}/export`), download: true }, 'Export'),
      !finished(t) && button('Cancel', () => cancel(latest())),
      resumable(t) && button('Resume', () => resume(latest()), 'primary'),
    ),
  ]
}

function stats(t, took) {
  const { maxRounds, maxCost, budget } = t.limits
  const script = t.kind === 'script'
  return facts(
    [
      [script ? 'Results' : 'Round', outOf(count(t.round), count(script ? t.steps.length : maxRounds))],
      ['Tokens', outOf(tokens(t.usage) || '–', budget && count(budget))],
      ['Cost', outOf(cost(t.usage) || '–', cost({ costUsd: maxCost }))],
      took,
      ['Started', date(t.createdAt)],
    ],
    'card stats',
  )
}

function notices(t, failed) {
  const goOn = t.private && resumable(t) && elsewhere(t)
  const error = t.error && h('p', { class: 'lines mono' }, t.error)
  const see = h('a', change({ tab: 'timeline', only: 'failed', page: null }), `${plural(failed, 'step')} failed.`)
  return [
    t.status === 'failed' && notice('failed', h('strong', null, 'The thread failed'), error, goOn),
    t.status === 'paused' && notice('paused', h('p', null, h('strong', null, 'Paused. '), pauseReason(t)), error, goOn),
    t.status === 'completed' && failed > 0 && notice('paused', h('p', null, see, ' A fork runs only what failed.')),
    t.hints.map((hint) => {
      const [, says, line] = hint.match(/^(.*with:) (rondo worker (?:(?!, or ).)*)$/) ?? [null, hint]
      return notice('paused', h('p', { class: 'sentence' }, says), line && command(line))
    }),
  ]
}

export function heading() {
  const top = h('header', { class: 'title' })
  const figures = h('div')
  const notes = h('div', { class: 'stack' })
  let thread
  function update(t, past) {
    thread = t
    const then = past ?? t
    const going = t.status === 'running' && !past
    const took = [going ? 'Running for' : 'Took', duration((going ? Date.now() : then.updatedAt) - t.createdAt)]
    const failed = t.steps.filter((step) => step.status === 'failed').length
    show(top, [t.status, t.reason], () => title(t, () => thread))
    show(figures, [then.round, then.steps.length, then.usage, then.limits, took], () => stats(then, took))
    show(notes, [t.status, t.reason, t.error, t.hints, t.private, t.limits, failed], () => notices(t, failed))
  }
  return { element: h('div', { class: 'stack' }, top, figures, notes), update }
}
