// Forms.

import { parse } from '../core/format.js'
import { html, useLayoutEffect, useRef, useState } from '../core/view.js'
import { Failure } from './basics.js'
import { closeModal } from './dialog.js'

// A Form calls submit, once at a time. If that throws, it says why and keeps what was typed.
export function Form({ label, submit, kind = 'primary', others, onInput, children }) {
  const [{ busy, error }, setState] = useState({})
  const sending = useRef(false)
  const box = useRef()
  useLayoutEffect(() => {
    if (!error) return
    const wrong = box.current.querySelector('[aria-invalid=true]')
    wrong?.focus({ preventScroll: true })
    ;(wrong?.closest('.field') ?? box.current.lastChild).scrollIntoView({ block: wrong ? 'center' : 'nearest' })
  }, [error])
  async function onSubmit(event) {
    event.preventDefault()
    if (sending.current) return
    sending.current = true
    setState({ busy: true })
    try {
      await submit()
      setState({})
      dispatchEvent(new Event('acted'))
    } catch (failure) {
      setState({ error: failure })
    }
    sending.current = false
  }
  const onKeyDown = (event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && box.current.requestSubmit()
  return html`
    <form class="stack" ref=${box} noValidate onSubmit=${onSubmit} onKeyDown=${onKeyDown} onInput=${onInput}>
      ${children}
      <footer class="stack">
        <${Failure} error=${error} />
        <div class="buttons">
          ${others}<button type="submit" class=${kind} aria-disabled=${busy ? 'true' : null}>${label}</button>
        </div>
      </footer>
    </form>`
}

// A ModalForm closes its dialog, and drops its draft, when submit has succeeded.
export function ModalForm({ submit, draft, ...others }) {
  async function send() {
    await submit()
    draft?.clear()
    closeModal()
  }
  const buttons = html`
    ${draft?.touched && html`<button type="button" class="quiet" onClick=${draft.clear}>Discard draft</button>`}
    <button type="button" onClick=${closeModal}>Close</button>`
  return html`<${Form} ...${others} submit=${send} others=${buttons} />`
}

export const Field = ({ label, hint, problem, children }) => html`
  <label class="field">
    <span>${label}</span>${children}${hint && html`<small>${hint}</small>`}
    ${problem && html`<small class="problem">${problem}</small>`}
  </label>`

export const Code = (attributes) =>
  html`<textarea class="mono" spellcheck=${false} autocapitalize="off" ...${attributes} />`

// json reads what was typed as JSON, and nothing as undefined.
export function json(name, text = '') {
  try {
    return text.trim() === '' ? undefined : parse(text)
  } catch (error) {
    throw new Error(`${name} is not JSON: ${error.message}`)
  }
}
