// The address bar holds all of a view's state, so every view has a link.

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

export function go(url, { replace = false } = {}) {
  history[replace || url === location.pathname + location.search ? 'replaceState' : 'pushState'](null, '', url)
  dispatchEvent(new PopStateEvent('popstate'))
}

// change is the attributes of a link that changes some parameters. The others are read when it is
// used, as they may have changed since it was drawn.
export function change(changes) {
  const refresh = (event) => event.currentTarget.setAttribute('href', link(changes))
  return { href: link(changes), onfocus: refresh, onpointerenter: refresh, onclick: refresh }
}
