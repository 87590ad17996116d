// Small parts that several views share.

import { ago, clock, count, cut, date, duration, hue, isObject, pretty, START, shortReason } from '../core/format.js'
import { link } from '../core/route.js'
import { html, useLayoutEffect, useMemo, useNow, useRef, useState } from '../core/view.js'

export const Badge = ({ status, children }) =>
  html`<span class="badge" data-status=${status}>${children ?? status}</span>`

// A thread that says why it does not move is shown as stalled.
export function ThreadBadge({ thread }) {
  if (thread.hints?.length) return html`<${Badge} status="paused">running · stalled<//>`
  const asks = thread.status !== 'waiting' && thread.questions && 'waits for an answer'
  const why = shortReason(thread) || asks
  return html`<${Badge} status=${thread.status}>${thread.status}${why && ` · ${why}`}<//>`
}

export function Avatar({ role }) {
  const style = { '--hue': hue(role), '--chroma': role === START ? 0 : 1 }
  return html`<span class="avatar" style=${style} aria-hidden="true">${role === START ? '›' : [...role][0]}</span>`
}

export const Notice = ({ tone, children }) =>
  html`<div class="notice" data-status=${tone} role=${tone === 'failed' ? 'alert' : null}>${children}</div>`

export const Failure = ({ error }) => error && html`<${Notice} tone="failed"><p class="lines">${error.message}</p><//>`

export const Empty = ({ title, children }) => html`<div class="empty"><strong>${title}</strong>${children}</div>`

// Pending stands in for data that has not come.
export const Pending = ({ error }) =>
  error ? html`<${Failure} error=${error} />` : html`<p class="loading" aria-busy="true">Loading…</p>`

// Facts lists [name, value] pairs, without those that have no value.
export const Facts = ({ pairs, kind = 'facts' }) => html`
  <dl class=${kind}>
    ${pairs.map(([name, value]) => value && html`<div key=${name}><dt>${name}</dt><dd>${value}</dd></div>`)}
  </dl>`

// A Table's rows are {key, cells}. On a phone a row becomes a card, and its cells take their headings.
export const Table = ({ headings, rows, kind = '' }) => html`
  <div class="card table ${kind}">
    <table>
      <thead><tr>${headings.map((heading) => html`<th scope="col">${heading}</th>`)}</tr></thead>
      <tbody>
        ${rows.map(
          ({ key, cells }) =>
            html`<tr key=${key}>${cells.map((cell, i) => html`<td data-label=${headings[i]}>${cell}</td>`)}</tr>`,
        )}
      </tbody>
    </table>
  </div>`

// A Section is a table under a title. With no rows it shows its children, or else nothing.
export const Section = ({ title, headings, rows, act, children }) =>
  (rows.length > 0 || children) &&
  html`
    <section class="stack" aria-label=${title}>
      <header class="toolbar"><h2>${title}</h2>${act}</header>
      ${rows.length > 0 ? html`<${Table} headings=${headings} rows=${rows.map((cells, key) => ({ key, cells }))} />` : children}
    </section>`

// Choices are links, each {label, href, current, count}.
export const Choices = ({ label, choices, kind = 'segments', children }) => html`
  <nav class=${kind} aria-label=${label}>
    ${choices.map(
      (c) => html`
        <a key=${c.label} href=${c.href} class=${c.kind} aria-current=${c.current ? 'true' : null}>
          ${c.label}${c.count != null && html`<span>${count(c.count)}</span>`}
        </a>`,
    )}
    ${children}
  </nav>`

// Command shows a line to run in a terminal.
export function Command({ line }) {
  const [copied, setCopied] = useState()
  async function copy(event) {
    getSelection().selectAllChildren(event.target.previousSibling) // Plain HTTP on another host has no clipboard.
    await navigator.clipboard?.writeText(line).then(() => setCopied(line))
  }
  return html`
    <div class="command">
      <code>${line}</code><button type="button" onClick=${copy}>${copied === line ? 'Copied' : 'Copy'}</button>
    </div>`
}

const MAX_JSON = 100_000

// Json shows a value, scrolled to the first of the texts that are sought in it.
function Json({ value, sought }) {
  const box = useRef()
  const text = cut(
    Array.isArray(value) && !value.some(isObject) ? pretty(value).replace(/\n */g, ' ') : pretty(value),
    MAX_JSON,
  )
  const found = sought.find((part) => text.includes(part))
  const at = text.indexOf(found)
  useLayoutEffect(() => {
    box.current.scrollTop = (box.current.querySelector('mark')?.offsetTop ?? 0) - 60
  }, [found])
  const content = found ? [text.slice(0, at), html`<mark>${found}</mark>`, text.slice(at + found.length)] : text
  return html`<pre class="code" tabindex="0" ref=${box}>${content}</pre>`
}

// Values shows an object's short fields as chips, and the rest as JSON.
export const Values = ({ value, sought = [] }) => useMemo(() => drawValues(value, sought), [value])

function drawValues(value, sought) {
  const block = (v) => html`<${Json} value=${v} sought=${sought} />`
  if (!isObject(value) || Object.keys(value).length > 24) return block(value)
  const fields = Object.entries(value).map(([key, v]) => ({ key, v, json: JSON.stringify(v) }))
  const chip = ({ key, v, json }) =>
    json.length > 160
      ? html`<div class="chip long"><span>${key}</span>${block(v)}</div>`
      : html`<span class="chip"><span>${key}</span><b class=${typeof v === 'boolean' ? json : null}>${json}</b></span>`
  return fields.length > 0 && html`<div class="chips">${fields.map(chip)}</div>`
}

export const Clock = ({ at }) => html`<time title=${date(at)}>${clock(at)}</time>`

export function Ago({ at }) {
  useNow(20_000)
  return html`<time title=${date(at)}>${ago(at)}</time>`
}

// Elapsed is the time between two moments, or since one.
export function Elapsed({ from, to }) {
  const now = useNow(to ? 0 : 1000)
  return duration((to || now) - from)
}

// StepTime is how long a step's latest attempt took, or has taken so far.
export function StepTime({ step, past }) {
  const running = step.status === 'running'
  if (step.kind === 'human' && step.by && step.endedAt) return duration(step.endedAt - step.openedAt)
  if (!step.startedAt || (running ? past : !step.endedAt)) return null
  return html`<${Elapsed} from=${step.startedAt} to=${!running && step.endedAt} />`
}

export const StepLink = ({ step }) => html`<a href=${link({ step, part: null })} class="step">step ${step}</a>`
