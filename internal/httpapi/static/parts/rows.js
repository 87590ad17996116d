// Long lists. Only the rows near the screen are drawn, and a gap stands in for the others.

import { html, useLayoutEffect, useRef, useState } from '../core/view.js'

function Chunk({ rows, from, height, draw, wanted }) {
  const box = useRef()
  const [near, setNear] = useState(false)
  const measured = useRef()
  useLayoutEffect(() => {
    const element = box.current
    function moved(entries) {
      const { isIntersecting, boundingClientRect } = entries.at(-1)
      if (element.firstChild) measured.current = boundingClientRect.height
      setNear(isIntersecting || element.contains(document.activeElement))
    }
    const observer = new IntersectionObserver(moved, { root: element.closest('dialog'), rootMargin: '1200px 0px' })
    observer.observe(element)
    return () => observer.disconnect()
  }, [])
  const shown = near || wanted || from === 0
  const style = { height: shown ? null : `${measured.current || rows.length * height}px` }
  return html`<div ref=${box} style=${style}>${shown && rows.map((row, i) => draw(row, from + i))}</div>`
}

// Rows draws each of rows, which are about height pixels high. The row at the index wanted is always there.
export function Rows({ rows, height, draw, wanted = -1 }) {
  const size = Math.ceil(2400 / height)
  return Array.from({ length: Math.ceil(rows.length / size) }, (_, n) => {
    const part = { rows: rows.slice(n * size, (n + 1) * size), from: n * size, wanted: Math.floor(wanted / size) === n }
    return html`<${Chunk} key=${n} ...${part} height=${height} draw=${draw} />`
  })
}
