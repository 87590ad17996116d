// Why the moderator decided as it did.

import { parse, roleName } from '../core/format.js'
import { html, useMemo } from '../core/view.js'
import { Values } from '../parts/basics.js'

const test = (condition, held) =>
  html`<span class="test"><code>${condition}</code><b class=${String(held)}>${held ? 'held' : 'did not hold'}</b></span>`

// textsIn gives a condition's string literals. A long list most often matched by one of them.
const textsIn = (condition = '') => [...condition.matchAll(/(['"])(.*?)\1/g)].map(([, , text]) => text).filter(Boolean)

export function Why({ decision: d }) {
  const values = useMemo(() => d.values && parse(d.values), [d.values])
  const otherwise = d.rejected && !d.condition ? ', else' : ''
  const how = d.route ? `route ${d.route}${otherwise}` : 'chosen by the moderator function'
  return html`
    <div class="why">
      <span class="hop">${roleName(d.from)} → <b class=${d.to ? null : 'false'}>${d.to ? roleName(d.to) : `fail: ${d.fail}`}</b></span>
      <span>${how}${d.caught && `, caught: ${d.caught}`}</span>
      ${d.rejected?.map((condition) => test(condition, false))}
      ${d.condition && test(d.condition, true)}
      ${values && html`<${Values} value=${values} sought=${textsIn(d.condition)} />`}
    </div>`
}
