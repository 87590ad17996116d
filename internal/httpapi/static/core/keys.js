// Keyboard shortcuts.

import { useLayoutEffect, useRef } from './view.js'

// useKeys binds keys while a component is shown. They do nothing in a field, or under a dialog.
export function useKeys(keys) {
  const latest = useRef()
  latest.current = keys
  useLayoutEffect(() => {
    function press(event) {
      const typing = event.target.matches('input:not([type=range], [type=radio], [type=checkbox]), textarea, select')
      const chord = event.metaKey || event.ctrlKey !== event.altKey // Both together are AltGr, which types brackets.
      const act = latest.current[event.key]
      if (act && !typing && !chord && !document.querySelector('dialog[open]')) {
        event.preventDefault()
        act()
      }
    }
    document.addEventListener('keydown', press)
    return () => document.removeEventListener('keydown', press)
  }, [])
}

// moveBy gives the focus to the next or the previous row, or else to the first one in sight.
export function moveBy(by) {
  const rows = [...document.querySelectorAll('main [data-row]')].filter((row) => row.checkVisibility())
  const at = rows.findLastIndex((row) => row.contains(document.activeElement))
  const row = at < 0 ? rows.find((r) => r.getBoundingClientRect().bottom > 60) : rows[at + by]
  row?.focus({ preventScroll: true })
  row?.scrollIntoView({ block: 'nearest' })
}
