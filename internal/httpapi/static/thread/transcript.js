// All that a step's role said and did, as it goes on.

import { get } from '../core/api.js'
import { clock, cost, count, cut, duration, isObject, isOpen, joined, parse, pretty, tokens } from '../core/format.js'
import { html, useEffect, useLayoutEffect, useMemo, useRef, useState } from '../core/view.js'
import { Empty, Failure, Pending } from '../parts/basics.js'
import { Rows } from '../parts/rows.js'
import { Prose } from '../parts/text.js'

const POLL_MS = 700
const MAX_OUTPUT = 20_000

// useEntries reads page after page, and goes on from where it was when version changes.
function useEntries(path, version) {
  const [state, setState] = useState({})
  const next = useRef('')
  useEffect(() => {
    const life = new AbortController()
    let timer
    async function read() {
      const page = await get(path, { from: next.current }, life.signal).catch((error) => ({
        error,
        running: !(error.status < 500),
      }))
      if (life.signal.aborted) return
      next.current = page.next ?? next.current
      const added = (old = []) => (page.entries.length > 0 ? old.concat(page.entries) : old)
      setState((old) => ({ ...page, entries: page.error ? old.entries : added(old.entries) }))
      if (page.more || page.running) timer = setTimeout(read, page.more ? 0 : POLL_MS)
    }
    read()
    return () => {
      life.abort()
      clearTimeout(timer)
    }
  }, [path, version])
  return state
}

// arrange joins each tool's result to its call and the pieces of a program's output, and marks each new run.
function arrange(entries) {
  const rows = []
  const calls = new Map()
  for (const entry of entries) {
    const last = rows.at(-1)
    const call = entry.type === 'tool_result' && calls.get(`${entry.run} ${entry.id}`)
    if (entry.run !== (last?.run ?? 1)) rows.push({ type: 'run', run: entry.run })
    if (call && !call.result) call.result = entry
    else if (
      entry.type === 'output' &&
      last === rows.at(-1) &&
      last?.type === 'output' &&
      last.text.length < MAX_OUTPUT
    )
      last.text += entry.text ?? ''
    else rows.push({ text: '', ...entry })
    if (entry.type === 'tool_call') calls.set(`${entry.run} ${entry.id}`, rows.at(-1))
  }
  return rows
}

// spelledOut writes a tool's arguments one under another, with the lines of a text as lines.
function spelledOut(text) {
  try {
    const line = ([name, v]) => `${name}:${v?.includes?.('\n') ? '\n' : ' '}${typeof v === 'string' ? v : pretty(v)}`
    const given = parse(text)
    return isObject(given) ? Object.entries(given).map(line).join('\n') : text
  } catch {
    return text
  }
}

const FOLDED = { prompt: 'Prompt', reasoning: 'Reasoning', tool_call: 'Tool', tool_result: 'Result of a tool' }

function Folded({ entry: { type, name, text, time, failed, result }, open, onToggle }) {
  const tool = type === 'tool_call'
  const body = () => html`
    <div class="stack"><${Prose} text=${tool ? spelledOut(text) : text} exact /><${Prose} text=${result?.text} exact /></div>`
  return html`
    <details open=${open} onToggle=${(event) => onToggle(event.target.open)} data-status=${failed || result?.failed ? 'failed' : null}>
      <summary>
        <b>${tool ? name || FOLDED[type] : FOLDED[type]}</b><code>${cut(text, 160)}</code>
        <span>${joined(result?.failed && 'failed', result ? duration(result.time - time) : clock(time))}</span>
      </summary>
      ${open && body()}
    </details>`
}

function Plain({ entry: e }) {
  if (e.type === 'run') return html`<h3>Run ${count(e.run)}</h3>`
  if (e.type === 'text' || e.type === 'output') return html`<${Prose} text=${e.text} exact=${e.type === 'output'} />`
  if (e.type !== 'model_call') return html`<p class="dim lines">${e.text}</p>`
  const took = e.startedAt && duration(e.time - e.startedAt)
  return html`<p class="dim call">${joined(e.name, e.failed && 'failed', took, tokens(e.usage), cost(e.usage))}</p>`
}

// useFollowing keeps the end in sight as it grows, unless the reader has scrolled away from it.
function useFollowing(box, live) {
  useLayoutEffect(() => {
    const drawer = box.current.closest('dialog')
    let following = live
    let height = drawer.scrollHeight
    const scrolled = () => {
      following = live && drawer.scrollTop + drawer.clientHeight >= Math.min(height, drawer.scrollHeight) - 24
    }
    const observer = new ResizeObserver(() => {
      height = drawer.scrollHeight
      if (following) drawer.scrollTo(0, height)
    })
    observer.observe(box.current)
    drawer.addEventListener('scroll', scrolled)
    return () => {
      observer.disconnect()
      drawer.removeEventListener('scroll', scrolled)
    }
  }, [])
}

export function Transcript({ thread, step }) {
  const { entries, error, more } = useEntries(
    `/threads/${thread.id}/steps/${step.step}/transcript`,
    `${step.status} ${thread.status}`,
  )
  const rows = useMemo(() => arrange(entries ?? []), [entries])
  const [open, setOpen] = useState({})
  const box = useRef()
  useFollowing(box, isOpen(step))
  const row = (entry, i) => html`
    <div key=${i} class="said">
      <${FOLDED[entry.type] ? Folded : Plain} entry=${entry} open=${open[i]} onToggle=${(is) => setOpen((old) => ({ ...old, [i]: is }))} />
    </div>`
  const running = step.status === 'running'
  return html`
    <div class="transcript" ref=${box}>
      <${Rows} rows=${rows} height=${48} draw=${row} />
      ${!entries || more ? html`<${Pending} error=${error} />` : html`<${Failure} error=${error} />`}
      ${entries?.length === 0 && !running && html`<${Empty} title="Nothing is recorded" />`}
      ${running && html`<p class="dim" data-status="running"><i class="dot" />Running</p>`}
    </div>`
}
