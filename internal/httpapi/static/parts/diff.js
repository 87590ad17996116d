// A diff of any length.

import { count, joined, plural } from '../core/format.js'
import { html, useLayoutEffect, useMemo, useRef, useState } from '../core/view.js'
import { parsePatch } from './patch.js'
import { Rows } from './rows.js'
import { Prose } from './text.js'

const MAX_LINE = 2000
const MAX_LISTED = 200

// These would hide or reorder code on the screen, and a reviewer must see that they are there.
const UNSEEN = /([^\P{Cc}\t]|[\u200b\u2028-\u202e\u2060\u2066-\u2069\ufeff])/u

function visibly(text) {
  if (!UNSEEN.test(text)) return text
  const name = (c) => (c === '\r' ? 'CR' : `U+${c.codePointAt(0).toString(16).toUpperCase().padStart(4, '0')}`)
  return text.split(UNSEEN).map((part, i) => (i % 2 ? html`<mark>${name(part)}</mark>` : part))
}

function LongLine({ text }) {
  const [whole, setWhole] = useState(false)
  if (whole) return html`<${Prose} text=${text} exact />`
  const more = plural(text.length - MAX_LINE, 'more character')
  return html`${visibly(text.slice(0, MAX_LINE))} <button type="button" onClick=${() => setWhole(true)}>${more}</button>`
}

const Line = ({ line: { kind, text, before, after } }) => html`
  <div class="diff-line ${kind}">
    <span>${before}</span><span>${after}</span>
    <div>${text.length > MAX_LINE ? html`<${LongLine} text=${text} />` : visibly(text)}</div>
  </div>`

const Counts = ({ added, removed }) =>
  added + removed > 0 &&
  html`<span class="counts"><b class="true">+${count(added)}</b> <b class="false">−${count(removed)}</b></span>`

function FileList({ files, onPick }) {
  const [wanted, setWanted] = useState('')
  const found = files.filter((file) => file.path.toLowerCase().includes(wanted.toLowerCase()))
  const sum = (key) => files.reduce((total, file) => total + file[key], 0)
  const item = (file) => html`
    <li><button type="button" onClick=${() => onPick(file)}><span>${visibly(file.path)}</span><${Counts} ...${file} /></button></li>`
  const search = html`
    <input type="search" placeholder="Find a file" aria-label="Find a file" value=${wanted}
      onInput=${(event) => setWanted(event.target.value)} />`
  return html`
    <details class="files">
      <summary>${plural(files.length, 'file')} changed <${Counts} added=${sum('added')} removed=${sum('removed')} /></summary>
      ${files.length > 10 && search}
      <ul>${found.slice(0, MAX_LISTED).map(item)}</ul>
      ${found.length > MAX_LISTED && html`<p class="dim">Type a part of a path to see the other ${count(found.length - MAX_LISTED)}.</p>`}
    </details>`
}

export function Diff({ patch, children }) {
  const files = useMemo(() => parsePatch(patch), [patch])
  const [folded, setFolded] = useState(new Set())
  const [picked, setPicked] = useState()
  const box = useRef()
  const rows = useMemo(
    () => files.flatMap((file) => (folded.has(file.path) ? file : [file].concat(file.lines))),
    [files, folded],
  )
  const wanted = useMemo(() => rows.indexOf(picked?.file), [rows, picked])
  useLayoutEffect(() => {
    const header = box.current.querySelector(`[data-index="${wanted}"]`)
    header?.focus({ preventScroll: true })
    header?.scrollIntoView({ block: 'start' })
  }, [picked])
  // The next file may be too far away to be drawn, so j and k are not left to the page.
  function onKeyDown(event) {
    const by = { j: 1, k: -1 }[event.key]
    const next = by && files[files.indexOf(rows[event.target.dataset.index]) + by]
    if (!next || !event.target.dataset.index || event.ctrlKey || event.metaKey) return
    event.stopPropagation()
    setPicked({ file: next })
  }
  function fold({ path }) {
    const next = new Set(folded)
    if (!next.delete(path)) next.add(path)
    setFolded(next)
  }
  const header = (file, i) => html`
    <button key=${i} type="button" class="diff-file" data-row data-index=${i} aria-expanded=${!folded.has(file.path)}
      onClick=${() => fold(file)}>
      <b>${visibly(file.path)}</b><span class="dim">${joined(...file.notes)}</span><${Counts} ...${file} />
    </button>`
  const draw = (row, i) => (row.lines ? header(row, i) : html`<${Line} key=${i} line=${row} />`)
  return html`
    <div class="card diff" ref=${box} onKeyDown=${onKeyDown}>
      <header><${FileList} files=${files} onPick=${(file) => setPicked({ file })} />${children}</header>
      <${Rows} rows=${rows} height=${20} draw=${draw} wanted=${wanted} />
    </div>`
}
