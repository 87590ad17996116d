// Roles' text. The server renders Markdown, with no HTML, image or script of the text's own.

import { post } from '../core/api.js'
import { count, size, withoutEscapes } from '../core/format.js'
import { html, useEffect, useLayoutEffect, useRef, useState } from '../core/view.js'
import { Failure } from './basics.js'

// This is the page's only way to write HTML; the browser refuses any other.
const rules = { createHTML: (markup) => markup }
const trusted = globalThis.trustedTypes?.createPolicy('markdown', rules) ?? rules

const PART = 60_000
let batch = []

async function renderBatch() {
  const asked = batch
  batch = []
  const answer = await post('/markdown', { texts: asked.map(({ text }) => text) }).catch(() => null)
  for (const [i, { text, done }] of asked.entries())
    done({ text, __html: answer && trusted.createHTML(answer.html[i]) })
}

function Markdown({ text }) {
  const [rendered, done] = useState()
  useLayoutEffect(() => {
    if (batch.push({ text, done }) === 1) setTimeout(renderBatch)
  }, [])
  if (!rendered) return html`<div key="pending" class="markdown" aria-busy="true" />`
  if (rendered.__html === null) return html`<pre class="code">${text}</pre>`
  return html`<div key="rendered" class="markdown" dangerouslySetInnerHTML=${rendered} />`
}

export function save(text, name) {
  const href = URL.createObjectURL(new Blob([text], { type: 'text/plain' }))
  Object.assign(document.createElement('a'), { href, download: name }).click()
  setTimeout(() => URL.revokeObjectURL(href), 60_000)
}

// Laying out megabytes would freeze the page.
function InParts({ text }) {
  const parts = Math.ceil(text.length / PART)
  const [part, setPart] = useState(0)
  const turn = (label, to) =>
    html`<button type="button" onClick=${() => setPart(Math.max(0, Math.min(to, parts - 1)))}>${label}</button>`
  return html`
    <div class="long">
      <pre key=${part} class="code" tabindex="0">${text.slice(part * PART, (part + 1) * PART)}</pre>
      <div class="pager">
        <span class="dim">Part ${count(part + 1)} of ${count(parts)}</span>
        ${turn('Previous', part - 1)}${turn('Next', part + 1)}${turn('Last', parts)}
        <button type="button" onClick=${() => save(text, 'text.txt')}>Save</button>
      </div>
    </div>`
}

// Prose shows a text of any length. Exact text is not read as Markdown.
export function Prose({ text, exact }) {
  if (!text) return null
  if (text.length > PART) return html`<${InParts} text=${text} />`
  return exact
    ? html`<pre class="code" tabindex="0">${withoutEscapes(text)}</pre>`
    : html`<${Markdown} key=${text} text=${text} />`
}

// Abridged draws a beginning, with a button that puts in its place the whole that load gives.
export function Abridged({ beginning, bytes, load, draw }) {
  const [{ whole, error, busy }, setState] = useState({})
  const box = useRef()
  useEffect(() => {
    if (whole !== undefined) box.current.focus({ preventScroll: true })
  }, [whole])
  function more() {
    setState({ busy: true })
    load().then(
      (value) => setState({ whole: value }),
      (failure) => setState({ error: failure }),
    )
  }
  if (whole !== undefined) return html`<div class="stack" tabindex="-1" ref=${box}>${draw(whole)}</div>`
  return html`
    <div class="stack">
      ${beginning !== undefined && html`<div class="faded">${draw(beginning)}</div>`}
      <div><button type="button" disabled=${busy} onClick=${more}>Show all${bytes && ` ${size(bytes)}`}</button></div>
      <${Failure} error=${error} />
    </div>`
}

// Output shows the end of a role's output, and stays at its end unless the reader has scrolled up.
export function Output({ text }) {
  const box = useRef()
  const old = box.current
  const following = !old || old.scrollTop + old.clientHeight >= old.scrollHeight - 24
  useLayoutEffect(() => {
    if (following) box.current?.scrollTo(0, box.current.scrollHeight)
  }, [text])
  return text && html`<pre class="output" tabindex="0" aria-label="Output" ref=${box}>${withoutEscapes(text)}</pre>`
}
