// Draws the routes of a workflow. A group's members are rows inside its box.

import { cut, END, hue, roleName, START } from '../core/format.js'
import { html, useMemo } from '../core/view.js'
import { layout } from './layout.js'

const MAX_EDGES = 300
const HEAD = 36
const ROW = 18
const canvas = document.createElement('canvas').getContext('2d')

function measure(text, font, family) {
  const style = getComputedStyle(document.documentElement)
  canvas.font = `${font} ${family ? style.getPropertyValue(family) : style.fontFamily}`
  return canvas.measureText(text).width
}

// routeOf finds the route that a decision took: by its number if that fits, since two may lead to one role.
export function routeOf(routes, d) {
  const own = routes.filter((e) => e.from === d.from && !e.link)
  const fits = (e) => e && (e.to ?? '') === (d.to ?? '') && (e.fail ?? '') === (d.fail ?? '')
  return fits(own[d.route - 1]) ? own[d.route - 1] : own.find(fits)
}

// rowsOf gives what stands under a role's name: how it runs, its members, and remarks.
function rowsOf(role, routes, remarks, depth = 0) {
  const does = routes.find((e) => e.to === role && e.does)?.does
  const members = routes.filter((e) => e.link === 'member' && e.from === role && depth < 8)
  const own = [...(does?.split(/, (?=workflow |event |sleep |all$)/) ?? []), ...(remarks?.get(role) ?? [])]
    .filter(Boolean)
    .map((text) => ({ text, depth }))
  return own.concat(
    members.flatMap(({ to }) => [{ text: to, role: to, depth }, ...rowsOf(to, routes, remarks, depth + 1)]),
  )
}

function labelOf(route, routes) {
  if (route.link) return route.link
  const branches = routes.some((other) => other.from === route.from && other.condition && !other.catch)
  const caught = route.catch && `catch ${route.catch}`
  return [caught, route.condition].filter(Boolean).join(', ') || (branches ? 'else' : '')
}

function arrange(routes, remarks, counts) {
  const nodes = new Map()
  function node(key, name, kind) {
    if (nodes.has(key)) return nodes.get(key)
    const label = cut(name, 22)
    const role = kind === 'role'
    const rows = role ? rowsOf(key, routes, remarks).map((row) => ({ ...row, label: cut(row.text, 32) })) : []
    const widths = rows.map((row) => measure(row.label, '11.5px') + row.depth * 13 + (row.role ? 40 : 26))
    const width = Math.max(measure(label, `600 ${role ? 13 : 11}px`) + (role ? 68 : 32), role ? 116 : 72, ...widths)
    nodes.set(key, { key, name, label, kind, rows, width, height: role ? HEAD + rows.length * ROW : 26 })
    return nodes.get(key)
  }
  const role = (name) => node(name, roleName(name), name === START || name === END ? 'pole' : 'role')
  role(START)
  const edges = [...routes.entries()]
    .filter(([, route]) => route.link !== 'member')
    .map(([index, route]) => {
      const label = [cut(labelOf(route, routes), 26), counts?.[index] > 0 && `${counts[index]}×`]
        .filter(Boolean)
        .join(' · ')
      const width = label ? measure(label, '10.5px', '--mono') + 12 : 0
      const from = role(route.from)
      return {
        index,
        route,
        label,
        width,
        from,
        to: route.to ? role(route.to) : node(route, `fail: ${route.fail}`, 'fail'),
      }
    })
  return { nodes: [...nodes.values()], edges, ...layout([...nodes.values()], edges) }
}

const box = ({ x, y }, width, height, rx) =>
  html`<rect x=${x - width / 2} y=${y - height / 2} width=${width} height=${height} rx=${rx} />`

const drawEdge = (e, times, state) => html`
  <g key=${e.index} class="edge ${state}">
    <title>${[e.route.condition, e.route.fail, times ? `taken ${times}×` : times === 0 && 'not taken'].filter(Boolean).join('\n')}</title>
    <path d=${e.path} marker-end=${state === 'untaken' ? 'url(#untaken)' : 'url(#taken)'} />
    ${e.label && html`${box(e.at, e.width, 18, 5)}<text x=${e.at.x} y=${e.at.y}>${e.label}</text>`}
  </g>`

const linked = (href, label, content) => (href ? html`<a href=${href} aria-label=${label}>${content}</a>` : content)

function drawRow(row, x, y, about) {
  const { status, href } = (row.role && about(row.role)) || {}
  const left = x + row.depth * 13
  const content = html`
    <title>${row.text}${status && `: ${status}`}</title>
    ${row.role && html`<circle cx=${left + 3} cy=${y} r="3" />`}
    <text x=${row.role ? left + 13 : left} y=${y}>${row.label}</text>`
  return html`<g class=${row.role ? 'row part' : 'row'} data-status=${row.role && (status ?? 'queued')}>${linked(href, row.text, content)}</g>`
}

function drawProgress(counts, x, y, width) {
  const total = counts.reduce((sum, [, n]) => sum + n, 0)
  let from = x
  return counts.map(([status, n]) => {
    from += (n / total) * width
    return html`<path class="share" data-status=${status} d=${`M${from} ${y}h${(-n / total) * width}`}><title>${n} ${status}</title></path>`
  })
}

function drawNode(n, { visited, visits, status, about }) {
  const role = n.kind === 'role'
  const { href, progress } = (role && about(n.key)) || {}
  const [left, top] = [n.x - n.width / 2, n.y - n.height / 2]
  const y = role ? top + HEAD / 2 : n.y
  const head = html`
    ${box(n, n.width, n.height, role ? 9 : 13)}
    ${role && html`<circle cx=${left + 15} cy=${y} r="4" />`}
    <text x=${n.x} y=${y}>${n.label}</text>
    ${role && visits && html`<text class="visits" x=${left + n.width - 9} y=${y}>${visits}</text>`}`
  return html`
    <g class="node ${n.kind} ${visited ? 'visited' : ''}" data-status=${status} style=${{ '--hue': hue(n.name) }}>
      <title>${n.name}</title>
      ${linked(href, n.name, head)}
      ${n.rows.map((row, i) => drawRow(row, left + 12, top + HEAD + i * ROW + 2, about))}
      ${progress && drawProgress(progress, left + 10, top + n.height - 4, n.width - 20)}
    </g>`
}

const marker = (id) => html`
  <marker id=${id} markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" refX="6" refY="4" orient="auto">
    <path d="M0 0L8 4L0 8z" />
  </marker>`

// Times says how often each route was taken. For one thread, latest is the index of the last of them, and
// about(role) gives its {status, href, progress}. For many, remarks has lines to write under each role.
export function Graph({ routes, times, latest, status, label, remarks, about = () => null }) {
  const counts = remarks && times
  const fits = routes.length <= MAX_EDGES
  const graph = useMemo(
    () => fits && arrange(routes, remarks, counts),
    [JSON.stringify([routes, [...(remarks ?? [])], counts])],
  )
  if (!graph) return html`<p class="dim">Too many routes to draw. Try: rondo graph FILE</p>`
  const taken = (e) => (times ? times[e.index] : 1)
  const state = (e) => (e.index === latest ? 'latest' : taken(e) ? 'taken' : 'untaken')
  function facts(n) {
    const arrivals = graph.edges.reduce((sum, e) => sum + (e.to === n ? taken(e) : 0), n.key === START ? 1 : 0)
    const here = graph.edges.some((e) => e.index === latest && e.to === n)
    return {
      visited: arrivals > 0,
      visits: arrivals > 0 && times && !counts && `${arrivals}×`,
      about,
      status: here ? status : null,
    }
  }
  return html`
    <div class="graph">
      <svg viewBox=${`0 0 ${graph.width} ${graph.height}`} role="group" aria-label=${label} style=${{ '--width': graph.width }}>
        <defs>${marker('taken')}${marker('untaken')}</defs>
        ${graph.edges.toSorted((a, b) => taken(a) - taken(b)).map((e) => drawEdge(e, times?.[e.index], state(e)))}
        ${graph.nodes.map((n) => drawNode(n, facts(n)))}
      </svg>
    </div>`
}
