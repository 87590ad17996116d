// Building and updating elements. Strings only ever become text nodes.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value)
    else if (name === 'vars') for (const [key, v] of Object.entries(value)) element.style.setProperty(`--${key}`, v)
    else if (value !== false && value != null) element.setAttribute(name, value === true ? '' : value)
  }
  return put(element, children)
}

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children)

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children)

// put replaces an element's children, leaving out false, null and ''.
export function put(element, ...children) {
  element.replaceChildren()
  for (const child of children.flat(Number.POSITIVE_INFINITY)) {
    if (child !== false && child != null && child !== '') element.append(child)
  }
  return element
}

const FOCUSABLE = 'a[href], button, input, summary, [tabindex]'
const drawn = new WeakMap()

// keepFocus gives the focus back to what takes the place of the element that had it.
function keepFocus(parent, change) {
  const had = document.activeElement
  const index = parent.contains(had) ? [...parent.querySelectorAll(FOCUSABLE)].indexOf(had) : -1
  change()
  if (index < 0 || document.activeElement === had) return
  const now = [...parent.querySelectorAll(FOCUSABLE)]
  const same = had.isConnected ? had : had.href && now.find((element) => element.href === had.href)
  const target = same || now[index]
  target?.focus({ preventScroll: true })
}

// show draws an element's children again only if the data that they come from has changed.
export function show(element, data, draw) {
  const state = JSON.stringify(data ?? null)
  if (drawn.get(element) === state) return
  drawn.set(element, state)
  keepFocus(element, () => put(element, draw()))
}

// sync makes parent's children match items, each {key, data, draw}. Those whose data is as it
// was stay untouched, so that a live view loses no selection, scroll position or typing.
export function sync(parent, items) {
  const old = drawn.get(parent) ?? new Map()
  const now = new Map()
  for (const { key, data, draw } of items) {
    const state = JSON.stringify(data ?? null)
    now.set(key, old.get(key)?.state === state ? old.get(key) : { state, element: draw() })
  }
  drawn.set(parent, now)
  keepFocus(parent, () => {
    for (const [key, entry] of old) if (now.get(key) !== entry) entry.element.remove()
    let next = parent.firstChild
    for (const { element } of now.values()) {
      if (element === next) next = next.nextSibling
      else parent.insertBefore(element, next)
    }
  })
}

// every calls tick at intervals while the page can be seen, until signal aborts.
export function every(ms, signal, tick) {
  const timer = setInterval(() => document.hidden || tick(), ms)
  signal.addEventListener('abort', () => clearInterval(timer))
}
