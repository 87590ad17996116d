// The routes of a workflow, with the path that a thread has taken.

import { get } from './api.js'
import { h, show, svg } from './dom.js'
import { cut, END, hue, roleName, START } from './format.js'
import { layout } from './layout.js'
import { failure } from './parts.js'

const MAX_EDGES = 300
const canvas = document.createElement('canvas').getContext('2d')

function measure(text, font) {
  canvas.font = font
  return canvas.measureText(text).width
}

// edgeOf finds the route that a decision took: by its number if that fits, since two may lead to one role.
function edgeOf(edges, d) {
  const own = edges.filter((e) => e.from === d.from)
  const fits = (e) => e && (e.to ?? '') === (d.to ?? '') && (e.fail ?? '') === (d.fail ?? '')
  return fits(own[d.route - 1]) ? own[d.route - 1] : own.find(fits)
}

function arrange(routes, panel) {
  const style = getComputedStyle(panel)
  const nodes = new Map()
  const node = (key, name, kind) => {
    const label = cut(name, 22)
    const small = kind !== 'role'
    const width = measure(label, `600 ${small ? 11 : 13}px ${style.fontFamily}`) + (small ? 32 : 68)
    if (!nodes.has(key))
      nodes.set(key, { key, name, label, kind, width: Math.max(width, small ? 72 : 116), height: small ? 26 : 36 })
    return nodes.get(key)
  }
  const role = (name) => node(name, roleName(name), name === START || name === END ? 'pole' : 'role')
  role(START)
  const edges = routes.map((route) => {
    const branches = routes.some((other) => other.from === route.from && other.condition)
    const label = cut(route.condition ?? (branches ? 'else' : ''), 26)
    const width = label ? measure(label, `10.5px ${style.getPropertyValue('--mono')}`) + 12 : 0
    const from = role(route.from)
    return { route, label, width, from, to: route.to ? role(route.to) : node(route, `fail: ${route.fail}`, 'fail') }
  })
  return { nodes: [...nodes.values()], edges, ...layout([...nodes.values()], edges) }
}

const box = ({ x, y }, width, height, rx) => svg('rect', { x: x - width / 2, y: y - height / 2, width, height, rx })

function drawEdge(e, times, latest) {
  const state = latest ? 'latest' : times ? 'taken' : 'untaken'
  const title = [e.route.condition, times ? `taken ${times}×` : 'not taken'].filter(Boolean).join('\n')
  return svg(
    'g',
    { class: `edge ${state}` },
    svg('title', null, title),
    svg('path', { d: e.path, 'marker-end': `url(#${times ? 'taken' : 'untaken'})` }),
    e.label && [box(e.at, e.width, 18, 5), svg('text', { x: e.at.x, y: e.at.y }, e.label)],
  )
}

function drawNode(n, visits, status) {
  const role = n.kind === 'role'
  return svg(
    'g',
    { class: `node ${n.kind} ${visits ? 'visited' : ''}`, 'data-status': status, vars: { hue: hue(n.name) } },
    svg('title', null, n.name),
    box(n, n.width, n.height, role ? 9 : 13),
    role && svg('circle', { cx: n.x - n.width / 2 + 15, cy: n.y, r: 4 }),
    svg('text', { x: n.x, y: n.y }, n.label),
    role && visits > 0 && svg('text', { class: 'visits', x: n.x + n.width / 2 - 9, y: n.y }, `${visits}×`),
  )
}

function marker(id) {
  const size = { markerWidth: 8, markerHeight: 8, markerUnits: 'userSpaceOnUse', refX: 6, refY: 4, orient: 'auto' }
  return svg('marker', { id, ...size }, svg('path', { d: 'M0 0L8 4L0 8z' }))
}

function draw(graph, routes, t) {
  const taken = t.decisions.map((d) => edgeOf(routes, d))
  const times = (e) => taken.filter((route) => route === e.route).length
  const latest = graph.edges.find((e) => e.route === taken.at(-1))
  const visits = (n) => graph.edges.reduce((sum, e) => sum + (e.to === n ? times(e) : 0), n.key === START ? 1 : 0)
  const { width, height } = graph
  const way = t.decisions.slice(-30).map((d) => roleName(d.to ?? 'fail'))
  return svg(
    'svg',
    { viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': `Path taken: ${way.join(', ')}`, vars: { width } },
    svg('defs', null, marker('taken'), marker('untaken')),
    graph.edges.toSorted((a, b) => times(a) - times(b)).map((e) => drawEdge(e, times(e), e === latest)),
    graph.nodes.map((n) => drawNode(n, visits(n), n === latest?.to && t.status)),
  )
}

export function graphPanel(signal) {
  const picture = h('div', { class: 'graph' })
  const element = h('section', { class: 'card panel' }, h('h2', null, 'Routes'), picture)
  let routes = []
  let graph
  let shown
  let now
  let asked = -1 // how many decisions there were then
  let loading = false

  async function load() {
    loading = true
    asked = now.decisions.length
    try {
      routes = await get(`/threads/${now.id}/graph`, {}, signal)
      graph = routes.length <= MAX_EDGES && arrange(routes, element)
    } catch (error) {
      show(picture, error.message, () => failure(error))
    }
    loading = false
    if (!signal.aborted) update(shown, now)
  }

  function update(thread, live) {
    shown = thread
    now = live
    element.hidden = live.kind === 'script'
    if (element.hidden) return
    // A moderator function declares no routes, so its graph grows with the thread.
    if (!loading && (asked < 0 || live.decisions.slice(asked).some((d) => !edgeOf(routes, d)))) load()
    if (graph === undefined) return
    show(picture, [routes.length, thread.decisions.length, thread.status], () =>
      graph ? draw(graph, routes, thread) : h('p', { class: 'dim' }, 'Too many routes to draw. Try: rondo graph FILE'),
    )
  }

  return { element, update }
}
