// The slider that goes back to any round.

import { can } from '../core/api.js'
import { count } from '../core/format.js'
import { useKeys } from '../core/keys.js'
import { go, link, param } from '../core/route.js'
import { html, useEffect, useState } from '../core/view.js'
import { fork } from './acts.js'

// Browsers limit how often the address may change, and each round is read from the log.
const SETTLE = 80

export function Slider({ thread }) {
  const [held, setHeld] = useState(null)
  const at = /^\d+$/.test(param('at')) ? Number(param('at')) : thread.round
  const round = Math.max(0, Math.min(held ?? at, thread.round))
  useEffect(() => {
    if (held === null) return undefined
    const timer = setTimeout(() => {
      // A whole slide is one step in the browser's history.
      go(link({ at: round < thread.round ? round : null, message: null }), { replace: param('at') !== '' })
      setHeld(null)
    }, SETTLE)
    return () => clearTimeout(timer)
  }, [held])
  const now = () => go(link({ at: null }))
  useKeys({ '[': () => setHeld(round - 1), ']': () => setHeld(round + 1), '.': now, f: () => fork(thread, round) })
  return html`
    <div class="card slider">
      <output><b>Round ${count(round)}</b> of ${count(thread.round)}</output>
      <input type="range" min="0" max=${thread.round} value=${round} disabled=${thread.round === 0} aria-label="Round"
        style=${{ '--part': thread.round ? round / thread.round : 1 }} onInput=${(event) => setHeld(event.target.valueAsNumber)} />
      <button type="button" class=${param('at') ? null : 'unseen'} onClick=${now}>Back to now</button>
      ${can('operate') && html`<button type="button" onClick=${() => fork(thread, round)}>Fork from here</button>`}
    </div>`
}
