// The view library. In an html template, whatever is put in becomes text or an attribute's value.

import { useEffect, useReducer } from '../lib/hooks.js'
import htm from '../lib/htm.js'
import { h } from '../lib/preact.js'

export { useEffect, useLayoutEffect, useMemo, useRef, useState } from '../lib/hooks.js'
export { render } from '../lib/preact.js'

export const html = htm.bind(h)

export const useRedraw = () => useReducer((n) => n + 1, 0)[1]

// useNow draws a component again at intervals, while the page can be seen. With 0 it does not.
export function useNow(ms) {
  const redraw = useRedraw()
  useEffect(() => {
    const timer = ms && setInterval(() => document.hidden || redraw(), ms)
    return () => clearInterval(timer)
  }, [ms])
  return Date.now()
}

export function useTitle(title) {
  useEffect(() => {
    document.title = `${title} · Rondo`
  }, [title])
}
