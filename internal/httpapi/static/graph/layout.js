// Lays out a directed graph from the top down, in layers. An edge that leads on has a point of its own
// in each layer that it crosses, one of which is as wide as its label, so that nothing overlaps. One
// that leads back takes a lane beside the rest.

import { addLanes, drawLanes } from './lanes.js'

const GAP = 16
const LAYER_GAP = 19
const LOOP = 26
const LABEL_HEIGHT = 18
const MARGIN = 10

// markBack marks the edges that close a cycle, and returns the nodes so that the rest point on.
function markBack(nodes, edges) {
  const state = new Map()
  const order = []
  const visit = (node) => {
    state.set(node, 'open')
    for (const edge of edges.filter((e) => e.from === node).reverse()) {
      edge.back = state.get(edge.to) === 'open'
      if (!state.has(edge.to)) visit(edge.to)
    }
    state.set(node, 'done')
    order.unshift(node)
  }
  for (const node of nodes) if (!state.has(node)) visit(node)
  return order
}

// Nodes take the even layers, and labels the odd ones.
function layer(nodes, edges) {
  const order = markBack(nodes, edges)
  for (const node of nodes) Object.assign(node, { rank: 0, up: [], down: [] })
  // The panel is narrow, and lanes run along its sides. So a layer holds two nodes at most, of which
  // one may lead back; the roles of a hub then stand one under another.
  const placed = []
  const returns = (node) => edges.some((e) => e.back && e.from === node)
  const crowded = (node) => {
    const beside = placed.filter((other) => other.rank === node.rank)
    return beside.length > 1 || (returns(node) && beside.some(returns))
  }
  for (const node of order) {
    while (crowded(node)) Object.assign(node, { rank: node.rank + 2, lowered: true })
    placed.push(node)
    for (const e of edges) if (e.from === node && !e.back) e.to.rank = Math.max(e.to.rank, node.rank + 2)
  }
  const layers = Array.from({ length: Math.max(...nodes.map((node) => node.rank)) + 1 }, () => [])
  for (const node of nodes) layers[node.rank].push(node)
  for (const edge of edges.filter((e) => !e.back)) {
    edge.chain = [edge.from]
    const labelRank = edge.to.lowered ? edge.to.rank - 1 : edge.from.rank + 1
    for (let rank = edge.from.rank + 1; rank < edge.to.rank; rank++) {
      const width = rank === labelRank ? edge.width : 0
      const point = { rank, width, height: width && LABEL_HEIGHT, up: [], down: [], bend: true }
      edge.chain.push(point)
      layers[rank].push(point)
    }
    edge.at = edge.chain[labelRank - edge.from.rank]
    edge.chain.push(edge.to)
    for (const [i, point] of edge.chain.slice(1).entries()) {
      point.up.push(edge.chain[i])
      edge.chain[i].down.push(point)
    }
  }
  return layers
}

const mean = (points, of) => points.reduce((sum, p) => sum + of(p), 0) / points.length

function crossings(layers) {
  let n = 0
  for (const points of layers) {
    const ends = points.flatMap((p) => p.down.map((q) => [p.index, q.index]))
    for (const [a, b] of ends) for (const [c, d] of ends) if (a < c && b > d) n++
  }
  return n
}

// untangle sorts each layer by where its neighbours are, and keeps the order with the fewest crossings.
function untangle(layers) {
  const number = (points) => {
    for (const [i, p] of points.entries()) p.index = i
  }
  for (const points of layers) number(points)
  let best
  for (let pass = 0; pass < 9; pass++) {
    const n = crossings(layers)
    if (!best || n < best.n) best = { n, layers: layers.map((points) => [...points]) }
    const side = pass % 2 ? 'down' : 'up'
    for (const points of pass % 2 ? layers.toReversed() : layers) {
      const wish = new Map(points.map((p) => [p, p[side].length ? mean(p[side], (q) => q.index) : p.index]))
      number(points.sort((a, b) => wish.get(a) - wish.get(b)))
    }
  }
  return best.layers
}

// settle puts a layer's points as near to their wishes as their order and widths allow. Neighbours
// that would overlap move as one block.
function settle(points, wish) {
  const blocks = []
  let offset = 0
  for (const p of points) {
    offset += p.width / 2
    const { x, weight } = wish(p)
    let block = { members: [[p, offset]], sum: (x - offset) * weight, weight }
    offset += p.width / 2 + (p.loopRoom ?? 0) + GAP
    while (blocks.length && blocks.at(-1).sum / blocks.at(-1).weight > block.sum / block.weight) {
      const left = blocks.pop()
      block = {
        members: [...left.members, ...block.members],
        sum: left.sum + block.sum,
        weight: left.weight + block.weight,
      }
    }
    blocks.push(block)
  }
  for (const { members, sum, weight } of blocks) for (const [p, at] of members) p.x = sum / weight + at
}

// straighten makes each long edge one vertical line, where the points beside it leave room.
function straighten(layers) {
  for (const first of layers.flat().filter((p) => p.bend && !p.up[0].bend)) {
    const run = []
    for (let p = first; p.bend; p = p.down[0]) run.push(p)
    const beside = (p, side) => layers[p.rank][layers[p.rank].indexOf(p) + side]
    const apart = (a, b) => (a.width + b.width) / 2 + (a.loopRoom ?? 0) + GAP / 2
    const least = Math.max(...run.filter((p) => beside(p, -1)).map((p) => beside(p, -1).x + apart(beside(p, -1), p)))
    const most = Math.min(...run.filter((p) => beside(p, 1)).map((p) => beside(p, 1).x - apart(p, beside(p, 1))))
    const x = Math.max(least, Math.min(run.at(-1).x, most))
    if (least <= most) for (const p of run) p.x = x
  }
}

function place(layers) {
  // The longest way pulls hardest, so that it runs straight.
  const main = new Set()
  for (let p = layers.at(-1)[0]; p; p = p.up.find((q) => q.up[0]?.height) ?? p.up[0]) main.add(p)
  const pull = (p, q) => (main.has(p) && main.has(q) ? 10_000 : p.bend && q.bend ? 100 : 1)
  const wish = (p) => {
    const near = [...p.up, ...p.down]
    const weight = near.reduce((sum, q) => sum + pull(p, q), 0)
    return weight ? { x: near.reduce((sum, q) => sum + q.x * pull(p, q), 0) / weight, weight } : { x: p.x, weight: 1 }
  }
  for (const points of layers) settle(points, () => ({ x: 0, weight: 1 }))
  for (let pass = 0; pass < 200; pass++)
    for (const points of pass % 2 ? layers.toReversed() : layers) settle(points, wish)
  straighten(layers)
  let y = MARGIN
  for (const points of layers) {
    const height = Math.max(...points.map((p) => Math.max(p.height, (p.loops ?? 0) * (LABEL_HEIGHT + 2))))
    for (const p of points) Object.assign(p, { y: y + height / 2, band: height })
    y += height + LAYER_GAP
  }
  return y - LAYER_GAP + MARGIN
}

// port is where an edge meets a node: towards its next point, and apart from the other edges there.
function port(node, side, next) {
  const sorted = node[side].toSorted((a, b) => a.x - b.x)
  const reach = Math.max(node.width / 2 - 16, 4)
  const step = Math.min(14, (2 * reach) / sorted.length)
  const i = sorted.indexOf(next)
  const straight = sorted.reduce((a, b) => (Math.abs(b.x - node.x) < Math.abs(a.x - node.x) ? b : a))
  const middle = Math.abs(straight.x - node.x) < 8 ? sorted.indexOf(straight) : (sorted.length - 1) / 2
  const room = reach / Math.max(middle, sorted.length - 1 - middle, 1)
  return node.x + (i - middle) * Math.min(room, Math.max(step, 26))
}

function path({ chain, from, to }) {
  const spots = [[port(from, 'down', chain[1]), from.y + from.height / 2]]
  for (const p of chain.slice(1, -1)) spots.push([p.x, p.y - p.band / 2], [p.x, p.y + p.band / 2])
  // The last stretch is straight, so that the arrowhead points into the node.
  const [x, y] = [port(to, 'up', chain.at(-2)), to.y - to.height / 2 - 2]
  spots.push([x, y - 4], [x, y])
  const curves = spots.slice(1).map(([x2, y2], i) => {
    const [x1, y1] = spots[i]
    return `C${x1} ${(y1 + y2) / 2} ${x2} ${(y1 + y2) / 2} ${x2} ${y2}`
  })
  return `M${spots[0].join(' ')}${curves.join('')}`
}

function loop(edge, i) {
  const { x, y, width, loops } = edge.from
  const side = x + width / 2
  const middle = y + (i - (loops - 1) / 2) * (LABEL_HEIGHT + 2)
  edge.path = `M${side} ${y - 8}C${side + LOOP + 6} ${middle - 20} ${side + LOOP + 6} ${middle + 20} ${side + 2} ${y + 8}`
  edge.at = { x: side + LOOP + 2 + edge.width / 2, y: middle }
}

// layout gives each node {width, height} its centre x and y, and each edge {from, to, width} its SVG
// path and the centre of its label, at. It returns the size of the whole.
export function layout(nodes, edges) {
  const loops = Map.groupBy(
    edges.filter((e) => e.from === e.to),
    (e) => e.from,
  )
  for (const [node, own] of loops) {
    Object.assign(node, { loops: own.length, loopRoom: LOOP + 2 + Math.max(...own.map((e) => e.width)) })
  }
  const others = edges.filter((e) => e.from !== e.to)
  const layers = untangle(layer(nodes, others))
  const height = place(layers)
  const back = others.filter((e) => e.back)
  const { left, right } = addLanes(layers, back)
  for (const p of [...layers.flat(), ...back.map((e) => e.at)]) p.x += MARGIN - left
  for (const edge of others) if (!edge.back) edge.path = path(edge)
  for (const own of loops.values()) own.forEach(loop)
  drawLanes(back)
  return { width: right - left + 2 * MARGIN, height }
}
