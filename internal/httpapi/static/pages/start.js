// The forms that start a thread, and that import one.

import { create, post } from '../core/api.js'
import { useGet } from '../core/data.js'
import { useDraft } from '../core/draft.js'
import { go } from '../core/route.js'
import { html, useRef } from '../core/view.js'
import { Modal } from '../parts/dialog.js'
import { useFields } from '../parts/fields.js'
import { Code, Field, json, ModalForm } from '../parts/form.js'
import { limitFields } from '../thread/limits.js'

const DEFAULT_LIMITS = { maxRounds: 20, maxAgents: 1000 }
const ARGS = {
  script: ['Args', 'As JSON. Without them, the prompt is the args.'],
  file: ['Inputs', 'As a JSON object, if the file has inputs.'],
}

// useStart gives the fields that every start has, and a function that starts a workflow with them.
// Inputs is the schema of its inputs: null if it has none, and undefined if that is not known.
export function useStart(draft, { kind, inputs, limits: own }) {
  const typed = useFields(inputs, 'inputs', 'Inputs', draft)
  const limits = limitFields(draft, kind, { present: { ...DEFAULT_LIMITS, ...own } })
  const [label, hint] = (!inputs && (inputs === undefined || kind === 'script') && ARGS[kind]) || []
  const prompt = draft.bind('prompt')
  const fields = html`
    ${typed.fields}
    <${Field} label="Prompt"><textarea rows="2" ...${prompt} /><//>
    ${label && html`<${Field} label=${label} hint=${hint}><${Code} rows="1" ...${draft.bind('args')} /><//>`}
    ${limits.fields}`
  async function start(workflow) {
    const args = label ? json(label, draft.values.args) : typed.value()
    const { id } = await create('/threads', { ...workflow, prompt: prompt.value, args, limits: limits.value() })
    draft.clear()
    go(`/threads/${id}`)
  }
  return { fields, start }
}

const SOURCES = { file: 'A workflow file', script: 'A script', go: 'A Go workflow' }

export function NewThread() {
  const draft = useDraft('new thread')
  const { data: registered = [] } = useGet('/workflows')
  const chosen = draft.bind('kind', 'file')
  const known = registered.find(({ name }) => `registered ${name}` === chosen.value)
  const kind = known?.kind ?? (chosen.value in SOURCES ? chosen.value : 'file')
  const { fields, start } = useStart(draft, known ?? { kind })
  const [name, source] = [draft.bind('workflow'), draft.bind('source')]
  function submit() {
    if (known) return start({ workflow: known.name })
    if (kind === 'go' && name.value.trim() === '') throw new Error("Write the workflow's name.")
    if (kind !== 'go' && source.value.trim() === '') throw new Error(`Paste the text of the ${kind}.`)
    return start(kind === 'go' ? { workflow: name.value.trim() } : { [kind]: source.value })
  }
  const what =
    kind === 'go'
      ? html`<${Field} label="Name"><input autocapitalize="off" ...${name} /><//>`
      : html`<${Field} label="Text" hint="Workers must serve its roles."><${Code} rows="8" ...${source} /><//>`
  const options = registered.map(({ name }) => html`<option value=${`registered ${name}`}>${name}</option>`)
  return html`
    <${Modal} title="New thread">
      <${ModalForm} label="Start" submit=${submit} draft=${draft}>
        <${Field} label="Start">
          <select ...${chosen}>
            ${Object.entries(SOURCES).map(([value, label]) => html`<option value=${value}>${label}</option>`)}
            ${options.length > 0 && html`<optgroup label="Registered">${options}</optgroup>`}
          </select>
        <//>
        ${!known && what}
        ${fields}
      <//>
    <//>`
}

export function Import() {
  const input = useRef()
  async function submit() {
    const [file] = input.current.files
    if (!file) throw new Error('Choose a file first.')
    go(`/threads/${(await post('/import', file)).id}`)
  }
  return html`
    <${Modal} title="Import a thread">
      <${ModalForm} label="Import" submit=${submit}>
        <${Field} label="Export" hint="As Export or rondo export saved it. The thread keeps its ID, and nothing runs until you resume it.">
          <input type="file" name="export" ref=${input} />
        <//>
      <//>
    <//>`
}
