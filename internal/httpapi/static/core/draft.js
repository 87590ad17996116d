// What has been typed and not yet sent. It lasts as long as the tab, whatever view is shown.

import { useRedraw } from './view.js'

const drafts = new Map()

// Storage carries a draft over a reload. It may be full or forbidden.
function stored(act) {
  try {
    return act(sessionStorage)
  } catch {
    return undefined
  }
}

export function draftOf(key) {
  if (!drafts.has(key)) drafts.set(key, stored((storage) => JSON.parse(storage.getItem(key))) ?? {})
  return drafts.get(key)
}

export const hasDraft = (key) => Object.keys(draftOf(key)).length > 0

export function dropDraft(key) {
  drafts.delete(key)
  stored((storage) => storage.removeItem(key))
}

// useDraft gives the values of a form's fields, by name. A field that nobody has touched has none.
export function useDraft(key) {
  const redraw = useRedraw()
  const values = draftOf(key)
  function set(name, value) {
    drafts.set(key, { ...draftOf(key), [name]: value })
    stored((storage) => storage.setItem(key, JSON.stringify(drafts.get(key))))
    redraw()
  }
  function clear() {
    dropDraft(key)
    redraw()
  }
  // bind gives the attributes of a field that holds text.
  const bind = (name, initial = '') => ({
    name,
    value: values[name] ?? initial,
    onInput: (event) => set(name, event.target.value),
  })
  return { values, set, clear, bind, touched: hasDraft(key) }
}
