// Hooks that read from the API. Each gives {data, error}, and never the data of another request.

import { follow, get } from './api.js'
import { useEffect, useRef, useState } from './view.js'

// useGet asks for nothing if path is false. It asks again when version changes, and with every,
// after so many milliseconds or an act. Its data stays meanwhile, and with keep also for a new request.
export function useGet(path, query, { every, version, keep, read = get } = {}) {
  const key = JSON.stringify([path, query])
  const [state, setState] = useState({})
  useEffect(() => {
    if (!path) return setState({})
    const life = new AbortController()
    let timer
    let asked = 0
    async function ask(first) {
      const mine = ++asked
      clearTimeout(timer)
      if (first || !document.hidden) {
        const answer = await read(path, query, life.signal).then(
          (data) => ({ data }),
          (error) => ({ error }),
        )
        if (life.signal.aborted || mine !== asked) return
        setState((old) => ({ key, data: old.key === key ? old.data : undefined, ...answer }))
      }
      if (every) timer = setTimeout(ask, every)
    }
    ask(true)
    if (every) addEventListener('acted', ask, { signal: life.signal })
    return () => {
      life.abort()
      clearTimeout(timer)
    }
  }, [key, version, every])
  return path && (keep || state.key === key) ? state : {}
}

// FRAME is the least time between two drawings of a stream, and the wait for more typing before a new one.
const FRAME = 120

// useStream folds a stream's events with reduce(data, event, value), unless path is false.
export function useStream(path, query, reduce = (_data, _event, value) => value) {
  const key = JSON.stringify([path, query])
  const [state, setState] = useState({})
  const wait = useRef(0)
  useEffect(() => {
    if (!path) return undefined
    const life = new AbortController()
    let now = { key }
    let shown = now
    let timer
    function show() {
      timer = shown !== now && setTimeout(show, FRAME)
      shown = now
      setState(now)
    }
    function hear(event, value) {
      if (event === 'gone') now = { key, gone: true }
      else if (event === 'error') now = { ...now, error: value }
      else now = { key, data: reduce(now.data, event, value) }
      if (!timer) show()
    }
    const opening = setTimeout(() => follow(path, query, life.signal, hear), wait.current)
    wait.current = FRAME
    return () => {
      life.abort()
      clearTimeout(opening)
      clearTimeout(timer)
    }
  }, [key])
  return state.key === key ? state : {}
}
