// Dialogs. One modal dialog is open at a time, and the window hears "modal" when that changes.

import { html, useLayoutEffect, useRef } from '../core/view.js'

export function Dialog({ label, kind, onClose, children }) {
  const box = useRef()
  useLayoutEffect(() => {
    const element = box.current
    element.showModal()
    return () => element.close() // That gives the focus back.
  }, [])
  const own = (event) => event.target === box.current && event.target.isConnected
  const dismissed = (event) => own(event) && onClose()
  const outside = kind === 'drawer' ? dismissed : null
  return html`
    <dialog ref=${box} class=${kind} aria-label=${label} onCancel=${dismissed} onClose=${dismissed} onMouseDown=${outside}>
      ${children}
    </dialog>`
}

export const CloseButton = ({ onClick }) =>
  html`<button type="button" class="quiet close" aria-label="Close" onClick=${onClick}>✕</button>`

export const openModal = (content) => dispatchEvent(new CustomEvent('modal', { detail: content }))
export const closeModal = () => openModal(null)

export const Modal = ({ title, children }) => html`
  <${Dialog} label=${title} kind="modal" onClose=${closeModal}>
    <h2>${title}</h2>
    ${children}
    <${CloseButton} onClick=${closeModal} />
  <//>`
