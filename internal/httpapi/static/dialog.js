// Dialogs and forms.

import { h, put } from './dom.js'
import { parse } from './format.js'
import { button, failure } from './parts.js'

export function dialog(title, ...children) {
  const element = h('dialog', { class: 'modal', 'aria-label': title, onclose: () => element.remove() })
  const close = h('button', { type: 'button', class: 'quiet close', 'aria-label': 'Close' }, '✕')
  close.addEventListener('click', () => element.close())
  document.body.append(put(element, h('h2', null, title), children, close))
  element.showModal()
  return element
}

// form calls submit, once at a time. If that throws, it says why and keeps what was typed.
export function form(fields, label, submit, { kind = 'primary', others } = {}) {
  const problem = h('div')
  const send = h('button', { type: 'submit', class: kind }, label)
  const onsubmit = async (event) => {
    event.preventDefault()
    if (send.ariaDisabled) return
    send.ariaDisabled = 'true'
    put(problem)
    try {
      await submit()
    } catch (error) {
      put(problem, failure(error))
    }
    send.ariaDisabled = null
  }
  const onkeydown = (event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && element.requestSubmit()
  const buttons = h('div', { class: 'buttons' }, others, send)
  const element = h('form', { class: 'stack', onsubmit, onkeydown }, fields, problem, buttons)
  return element
}

// ask is a dialog with a form, which closes when submit has succeeded.
export function ask(title, fields, label, submit, kind) {
  const others = button('Close', () => element.close())
  const element = dialog(
    title,
    form(fields, label, () => submit().then(() => element.close()), { kind, others }),
  )
}

export const field = (label, control, hint) =>
  h('label', { class: 'field' }, h('span', null, label), control, hint && h('small', null, hint))

export const textarea = (name, text = '', attributes = {}) => h('textarea', { name, rows: 4, ...attributes }, text)

export const codearea = (name, text, rows = 4) => textarea(name, text, { class: 'mono', spellcheck: 'false', rows })

// json reads what was typed as JSON, and nothing as undefined.
export function json(name, text) {
  try {
    return text.trim() === '' ? undefined : parse(text)
  } catch (error) {
    throw new Error(`${name} is not JSON: ${error.message}`)
  }
}
