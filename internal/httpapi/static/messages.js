// A thread's chain, with the decision after each message and the steps that are still open.

import { fork } from './acts.js'
import { get } from './api.js'
import { h, put, show, sync } from './dom.js'
import { clock, cost, date, isOutput, plural, pretty, START, stepName, stepTime, tokens } from './format.js'
import { avatar, badge, output, pageOf, pager, values } from './parts.js'
import { change, param } from './route.js'
import { abridged, prose } from './text.js'
import { why } from './why.js'

const PAGE = 50
const MAX_OPEN = 12

const stepLink = (step) => h('a', { ...change({ step: step.step }), class: 'step' }, `step ${step.step}`)

function card(attributes, header, ...body) {
  const onkeydown = (event) => {
    if (event.key !== 'Enter' || event.target !== event.currentTarget) return
    event.preventDefault() // Or the key would go on to press the button that gets the focus.
    event.target.querySelector('.step')?.click()
  }
  const all = { class: 'card message', tabindex: -1, 'data-row': true, onkeydown, ...attributes }
  return h('article', all, h('header', null, header), h('div', { class: 'body stack' }, body))
}

function messageCard(latest, m, step) {
  let exact = isOutput(m)
  const content = (whole) => [prose(whole.content, { exact }), m.role !== START && whole.meta && values(whole.meta)]
  const load = async () => content(await get(`/threads/${latest().id}/messages/${m.index}`))
  const body = () => (m.size ? abridged(prose(m.content, { exact }), m.size, load) : content(m))
  const toggle = ({ currentTarget }) => {
    exact = !exact
    currentTarget.ariaPressed = exact
    put(currentTarget.closest('article').lastChild, body())
  }
  const attempts = step?.attempts === 0 ? 'kept' : step?.attempts > 1 && plural(step.attempts, 'attempt')
  const figures = step && [attempts, stepTime(step), tokens(step.usage), cost(step.usage)].filter(Boolean).join(' · ')
  const forking = { type: 'button', class: 'quiet', 'aria-label': `Fork from round ${m.index}` }
  const header = [
    avatar(m.role),
    h('h3', null, m.role === START ? 'Prompt' : step ? stepName(step) : m.role),
    step && stepLink(step),
    h('span', { class: 'figures' }, figures),
    h('a', { ...change({ message: m.index, page: null }), title: date(m.timestamp) }, clock(m.timestamp)),
    h('button', { type: 'button', class: 'quiet', 'aria-pressed': String(exact), onclick: toggle }, 'Raw'),
    h('button', { ...forking, onclick: () => fork(latest(), m.index) }, 'Fork'),
  ]
  return card({ 'data-message': m.index }, header, body())
}

function resultCard(t) {
  const draw = (value) => (typeof value === 'string' ? prose(value) : prose(pretty(value), { exact: true }))
  const body = t.resultCut ? abridged(null, 0, () => get(`/threads/${t.id}/result`).then(draw)) : draw(t.result ?? null)
  return card({ 'data-status': 'completed' }, h('h3', null, 'Result'), body)
}

// openCard is a step with no result. Its parts change in place, so that its output can be read and scrolled.
function openCard(first) {
  const live = output()
  const state = h('span', { class: 'figures' })
  const error = h('p', { class: 'lines mono false' })
  const element = card(
    null,
    [avatar(first.role), h('h3', null, stepName(first)), stepLink(first), state],
    error,
    live.element,
  )
  function update(step, past) {
    const figures = [step.worker, step.attempts > 1 && `attempt ${step.attempts}`, !past && stepTime(step)]
    const said = figures.filter(Boolean).join(' · ')
    element.dataset.status = step.status
    show(state, [said, step.status], () => [said, badge(step.status)])
    show(error, step.error, () => step.error)
    live.write(step.output)
  }
  return { element, update }
}

export function messagesPanel(signal) {
  const above = h('div')
  const below = h('div')
  const list = h('div', { class: 'chain' })
  let cards = new Map()
  let thread
  let pointed = ''

  // point scrolls to the message that the address names, once the Markdown above it has its height.
  function point() {
    const target = list.querySelector(`[data-message="${Number.parseInt(param('message'), 10)}"]`)
    if (pointed === param('message') || list.querySelector('[aria-busy]')) return
    pointed = param('message')
    target?.focus({ preventScroll: true })
    target?.scrollIntoView({ block: 'start' })
  }
  addEventListener('rendered', point, { signal })

  function ending(t, past) {
    const open = t.steps.filter((step) => step.status !== 'done')
    const first = [...open.filter((s) => s.status === 'running'), ...open.filter((s) => s.status !== 'running')]
    const shown = first.slice(0, MAX_OPEN).sort((a, b) => a.step - b.step)
    cards = new Map(shown.map((step) => [step.step, cards.get(step.step) ?? openCard(step)]))
    const items = shown.map((step) => ({ key: `open ${step.step}`, draw: () => cards.get(step.step).element }))
    for (const step of shown) cards.get(step.step).update(step, past)
    const others = open.length - shown.length
    const more = () => h('a', change({ tab: 'timeline', page: null }), `${plural(others, 'more step')} in the timeline`)
    if (others) items.push({ key: 'more', data: others, draw: more })
    return items
  }

  function update(t, past) {
    thread = t
    const total = t.messages.length
    // A thread's end is where the news is, so that page comes first.
    const linked = param('message') && Math.floor(param('message') / PAGE) + 1
    const page = pageOf(Number(param('page')) || linked || total, PAGE, total)
    const steps = new Map(t.steps.map((step) => [step.message, step]))
    const decisions = Map.groupBy(t.decisions.entries(), ([, d]) => d.round)
    const items = t.messages
      .slice((page - 1) * PAGE, page * PAGE)
      .flatMap((m) => [
        { key: m.index, draw: () => messageCard(() => thread, m, steps.get(m.index)) },
        ...(decisions.get(m.index) ?? []).map(([i, d]) => ({ key: `why ${i}`, draw: () => why(d) })),
      ])
    if (page * PAGE >= total) {
      items.push(...ending(t, past))
      if (t.kind === 'script' && t.status === 'completed') items.push({ key: 'result', draw: () => resultCard(t) })
    } else cards = new Map()
    sync(list, items)
    for (const nav of [above, below]) show(nav, [page, total], () => pager(page, PAGE, total, 'messages'))
    point()
  }

  return { element: put(h('div', { class: 'stack' }), above, list, below), update }
}
