// Routes the edges that lead back, each up a lane of its own to the left (-1) or right (1) of the graph.

const SPACE = 16
const RADIUS = 9

const reach = (p, side) => side * p.x + p.width / 2 + (side > 0 ? (p.loopRoom ?? 0) : 0)

// addLanes gives each edge the place of its label, which is on its lane, and returns the ends of the whole.
// Short edges come first, so that longer ones go round them.
export function addLanes(layers, edges) {
  const outline = (side) => layers.map((points) => Math.max(...points.map((p) => reach(p, side))))
  const taken = { [-1]: outline(-1), 1: outline(1) }
  const open = (node, side) =>
    layers[node.rank].filter((p) => !p.bend).at(side < 0 ? 0 : -1) === node && !(side > 0 && node.loops)
  edges.sort((a, b) => a.from.rank - a.to.rank - (b.from.rank - b.to.rank))
  for (const edge of edges) {
    const { from, to } = edge
    const side = open(from, 1) + open(to, 1) > open(from, -1) + open(to, -1) ? 1 : -1
    const ranks = [...layers.keys()].slice(to.rank, from.rank + 1)
    const half = (rank) => (rank === from.rank - 1 ? edge.width / 2 : 0)
    const lane = Math.max(...ranks.map((rank) => taken[side][rank] + Math.max(SPACE + 4, half(rank) + SPACE / 2)))
    for (const rank of ranks) taken[side][rank] = lane + half(rank)
    const at = { x: side * lane, y: layers[from.rank - 1][0].y }
    Object.assign(edge, { side, at, sideways: new Map([from, to].map((node) => [node, open(node, side)])) })
  }
  return { left: -Math.max(...taken[-1]), right: Math.max(...taken[1]) }
}

// join gives the corners from a node to an edge's lane: out of its side if nothing stands there, and
// otherwise through the gap above or below its layer.
function join(edge, node, edges) {
  const { side, at } = edge
  const here = edges.filter((e) => e.side === side)
  const ends = [...here.filter((e) => e.from === node), ...here.filter((e) => e.to === node).reverse()]
  const part = (ends.indexOf(edge) + 1) / (ends.length + 1)
  const tip = node === edge.to ? 2 : 0
  if (edge.sideways.get(node)) {
    const y = node.y + (part - 0.5) * node.height
    return [
      [node.x + side * (node.width / 2 + tip), y],
      [at.x, y],
    ]
  }
  const way = node === edge.to ? 1 : -1
  const x = node.x + side * (node.width / 2 - 6 - 10 * part)
  const y = node.y + way * (node.band / 2 + 10 + 6 * part)
  return [
    [x, node.y + way * (node.height / 2 + tip)],
    [x, y],
    [at.x, y],
  ]
}

function rounded(corners) {
  const towards = ([x1, y1], [x2, y2]) => {
    const part = Math.min(RADIUS / Math.hypot(x2 - x1, y2 - y1), 0.5)
    return `${x1 + (x2 - x1) * part} ${y1 + (y2 - y1) * part}`
  }
  const bends = corners.slice(1, -1).map((c, i) => `L${towards(c, corners[i])}Q${c} ${towards(c, corners[i + 2])}`)
  return `M${corners[0]}${bends.join('')}L${corners.at(-1)}`
}

export function drawLanes(edges) {
  for (const e of edges) e.path = rounded([...join(e, e.from, edges), ...join(e, e.to, edges).reverse()])
}
