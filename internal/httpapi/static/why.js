// Why the moderator decided as it did.

import { h } from './dom.js'
import { parse, roleName } from './format.js'
import { values } from './parts.js'

export function why(d) {
  const tried = (d.rejected ?? []).map((condition) =>
    h('span', { class: 'test' }, h('code', null, condition), h('b', { class: 'false' }, 'did not hold')),
  )
  const held =
    d.condition && h('span', { class: 'test' }, h('code', null, d.condition), h('b', { class: 'true' }, 'held'))
  const how = !d.route ? 'chosen by the moderator function' : `route ${d.route}${tried.length && !held ? ', else' : ''}`
  const to = d.to ? h('b', null, roleName(d.to)) : h('b', { class: 'false' }, `fail: ${d.fail}`)
  return h(
    'div',
    { class: 'why' },
    h('span', { class: 'hop' }, roleName(d.from), ' → ', to),
    h('span', null, how),
    tried,
    held,
    d.values && values(parse(d.values)),
  )
}
