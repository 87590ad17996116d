// The slider that goes back to any round.

import { fork } from './acts.js'
import { h, put } from './dom.js'
import { count } from './format.js'
import { button } from './parts.js'
import { go, link, param } from './route.js'

// Browsers limit how often the address may change, and each round is read from the log.
const SETTLE = 80

export function slider() {
  let thread
  let settling
  const input = h('input', { type: 'range', min: 0, 'aria-label': 'Round', oninput: moved })
  const label = h('output')
  const now = button('Back to now', () => go(link({ at: null })))
  const forking = button('Fork from here', () => fork(thread, input.valueAsNumber))

  function describe() {
    const round = input.valueAsNumber
    put(label, h('b', null, `Round ${count(round)}`), ` of ${count(thread.round)}`)
    input.style.setProperty('--part', thread.round ? round / thread.round : 1)
  }

  function moved() {
    describe()
    clearTimeout(settling)
    const at = input.valueAsNumber < thread.round ? input.value : null
    settling = setTimeout(() => {
      settling = null
      // A whole slide is one step in the browser's history.
      if (input.isConnected) go(link({ at, message: null }), { replace: param('at') !== '' })
    }, SETTLE)
  }

  function update(live) {
    thread = live
    input.max = live.round
    input.disabled = live.round === 0
    if (!settling) input.value = /^\d+$/.test(param('at')) ? param('at') : live.round
    now.classList.toggle('unseen', param('at') === '')
    describe()
  }

  function move(by) {
    if (!thread) return
    input.valueAsNumber += by
    moved()
  }

  return { element: h('div', { class: 'card slider' }, label, input, now, forking), update, move }
}
