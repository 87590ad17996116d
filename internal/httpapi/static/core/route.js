// The address bar holds all of a view's state, so every view has a link. Each entry of the history
// also keeps how far the page was scrolled, and which link had the focus.

export const param = (name) => new URLSearchParams(location.search).get(name) ?? ''

// link returns the present address with some parameters changed. An empty one is taken out.
export function link(changes) {
  const query = new URLSearchParams(location.search)
  for (const [name, value] of Object.entries(changes)) {
    if (value == null || value === '') query.delete(name)
    else query.set(name, value)
  }
  return location.pathname + (query.size ? `?${query}` : '')
}

const places = new Map()
let entry
let path = location.pathname
let restoring

function leave() {
  if (!restoring) places.set(entry, { y: scrollY, href: document.activeElement?.getAttribute('href') })
  restoring = null
}

// arrive tells the window "navigated", and reports whether this is another view.
function arrive() {
  entry = history.state ?? Math.random()
  history.replaceState(entry, '')
  const moved = path !== location.pathname
  path = location.pathname
  dispatchEvent(new Event('navigated'))
  if (moved) {
    document.querySelector('main')?.focus({ preventScroll: true })
    scrollTo(0, 0)
  }
  return moved
}

export function go(url, { replace = false } = {}) {
  leave()
  if (replace || url === location.pathname + location.search) history.replaceState(entry, '', url)
  else history.pushState(null, '', url)
  arrive()
}

// restore waits for the view's data, unless the reader moves first.
async function restore(place) {
  restoring = place
  do await new Promise(requestAnimationFrame)
  while (restoring === place && document.querySelector('main [aria-busy]'))
  if (restoring !== place) return
  restoring = null
  scrollTo(0, place.y)
  if (place.href) document.querySelector(`main a[href="${CSS.escape(place.href)}"]`)?.focus({ preventScroll: true })
}

function followLink(event) {
  const a = event.target.closest('a[href]')
  const plain = !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey)
  const url = a && new URL(a.getAttribute('href'), location)
  if (url?.origin === location.origin && plain && !a.matches('[target], [download]')) {
    event.preventDefault()
    a.focus({ preventScroll: true }) // Safari does not, and Back gives the focus to what had it.
    go(url.pathname + url.search)
  }
}

export function startRouting() {
  history.scrollRestoration = 'manual'
  history.replaceState(history.state, '', link({ token: null }))
  arrive()
  document.addEventListener('click', followLink)
  addEventListener('popstate', () => {
    leave()
    arrive()
    if (places.has(entry)) restore(places.get(entry))
  })
  for (const move of ['wheel', 'touchmove', 'keydown']) {
    addEventListener(
      move,
      () => {
        restoring = null
      },
      { passive: true, capture: true },
    )
  }
}
