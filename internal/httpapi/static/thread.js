// One thread: keeps it up to date, and arranges its parts.

import { fork } from './acts.js'
import { answerForms } from './answer.js'
import { follow, get } from './api.js'
import { every, h, put, show } from './dom.js'
import { count, cut, stepName } from './format.js'
import { graphPanel } from './graph.js'
import { heading } from './heading.js'
import { logPanel } from './log.js'
import { messagesPanel } from './messages.js'
import { empty, failure } from './parts.js'
import { phasesPanel } from './phases.js'
import { change, go, link, param } from './route.js'
import { slider } from './slider.js'
import { stepDrawer } from './step.js'
import { timelinePanel } from './timeline.js'

// merge applies a change event. Steps replace those of their number; the other lists grow.
function merge(thread, { messages, steps, decisions, logs, ...summary }) {
  for (const step of steps) thread.steps[step.step - 1] = step
  return {
    ...summary,
    steps: thread.steps,
    messages: thread.messages.concat(messages),
    decisions: thread.decisions.concat(decisions),
    logs: thread.logs.concat(logs),
  }
}

// busyLink leads to live output, which may be a long way down the page.
function busyLink([first, ...others]) {
  const names = cut(stepName(first), 30) + (others.length ? ` and ${count(others.length)} more` : '')
  const attributes = { ...change({ step: first.step }), class: 'busy', 'data-status': 'running' }
  return h('a', attributes, h('i', { class: 'dot' }), `Running: ${names}`)
}

export function threadView(main, signal, id) {
  let live // the thread as it stands
  let past // and as it stood at the round in the address, if there is one
  let asked = ''
  let asking

  const head = heading()
  const problem = h('div')
  const answers = answerForms()
  const rounds = slider()
  const tabs = h('nav', { class: 'tabs', 'aria-label': 'Views of the thread' })
  const panels = { messages: messagesPanel(signal), timeline: timelinePanel(), log: logPanel() }
  const sides = { graph: graphPanel(signal), phases: phasesPanel() }
  const drawer = stepDrawer(signal)
  const elements = Object.values(panels).map((panel) => panel.element)
  const center = h('div', { class: 'center' }, answers.element, tabs, elements)
  const columns = h('div', { class: 'columns' }, center, h('aside', null, sides.graph.element, sides.phases.element))
  const page = h('div', { class: 'stack', hidden: true }, head.element, rounds.element, problem, columns)
  const whole = h('div')
  put(main, whole, page, drawer.element)

  function draw() {
    if (!live) return
    const thread = past ?? live
    const first = live.kind === 'script' ? 'timeline' : 'messages'
    const tab = Object.hasOwn(panels, param('tab')) ? param('tab') : first
    page.hidden = false
    page.classList.toggle('past', Boolean(past))
    columns.dataset.tab = tab
    put(whole)
    document.title = `${live.workflow} · ${live.status} · Rondo`
    head.update(live, past)
    // Forms are hidden in the past, not dropped, so that one can look back in the middle of an answer.
    answers.update(live)
    answers.element.hidden = Boolean(past)
    rounds.update(live)
    const sizes = { messages: thread.messages.length, timeline: thread.steps.length, log: thread.logs.length }
    const busy = past ? [] : live.steps.filter((step) => step.status === 'running')
    show(tabs, [tab, sizes, busy[0]?.step, busy.length], () => [
      Object.keys(panels).map((name) => tabLink(name, sizes[name], name === tab)),
      busy.length > 0 && busyLink(busy),
    ])
    for (const [name, panel] of Object.entries(panels)) panel.element.hidden = name !== tab
    panels[tab].update(thread, Boolean(past))
    sides.graph.update(thread, live)
    sides.phases.update(thread)
    drawer.update(live)
  }

  const tabQuery = (tab) => ({ tab, page: null, message: null, only: null })
  const tabLink = (name, n, current) =>
    h('a', { ...change(tabQuery(name)), 'aria-current': current && 'true' }, name, h('span', null, count(n)))

  async function update() {
    const at = param('at')
    if (at !== asked) {
      asked = at
      asking?.abort()
      const mine = new AbortController()
      asking = mine
      put(problem)
      if (live) rounds.update(live)
      try {
        past =
          at === '' ? null : await get(`/threads/${id}`, { at, brief: true }, AbortSignal.any([signal, mine.signal]))
      } catch (error) {
        if (signal.aborted || mine.signal.aborted) return
        past = null
        put(problem, failure(error))
      }
    }
    draw()
  }

  function lose(...children) {
    live = null
    page.hidden = true
    put(whole, children)
  }

  const back = () => h('a', { href: '/' }, 'Show all threads')
  follow(`/threads/${id}/events`, {}, signal, {
    snapshot(thread) {
      live = thread
      draw()
    },
    change(data) {
      live = merge(live, data)
      draw()
    },
    gone: () => lose(empty('This thread has been deleted', back())),
    error(error) {
      if (error.status === 404) lose(empty('There is no such thread', back()))
      else put(whole, failure(error))
    },
  })
  every(1000, signal, () => live?.status === 'running' && draw())

  const keys = {
    '[': () => rounds.move(-1),
    ']': () => rounds.move(1),
    '.': () => go(link({ at: null })),
    f: () => live && fork(live, (past ?? live).round),
  }
  for (const [i, name] of Object.keys(panels).entries()) keys[i + 1] = () => go(link(tabQuery(name)))
  return { update, keys }
}
