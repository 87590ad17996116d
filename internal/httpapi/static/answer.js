// The forms for steps that wait for a person, made from their schemas.

import { get, post } from './api.js'
import { codearea, field, form, json, textarea } from './dialog.js'
import { h, put, sync } from './dom.js'
import { isObject, pretty, stepName } from './format.js'
import { button, notice } from './parts.js'
import { change } from './route.js'
import { abridged, prose } from './text.js'

const MAX_FORMS = 20

// A form that nobody has filled in is not sent this soon after a send, or after another form has gone.
const DOUBLE_CLICK_MS = 1000

// Each control is {element, read}, and read gives undefined for one that was left empty. The server
// validates, so a control need only make the likely answer easy.
function control(schema, name, path, required) {
  const label = [schema.title ?? name, !required && h('i', null, ' optional')]
  const options = schema.enum ?? ('const' in schema ? [schema.const] : schema.type === 'boolean' && [true, false])
  if (options) return choice(schema, label, path, required, options)
  if (schema.type === 'object' && isObject(schema.properties)) return group(schema, label, path, required)
  const [input, read, hint] = entry(schema, path, required)
  return { element: field(label, input, [schema.description, hint].filter(Boolean).join(' ')), read }
}

function entry(schema, name, required) {
  if (schema.type === 'string') {
    const input = textarea(name, schema.default ?? '', { rows: 1 })
    return [input, () => (input.value === '' && !required ? undefined : input.value)]
  }
  if (schema.type === 'number' || schema.type === 'integer') {
    const step = schema.type === 'number' ? 'any' : 1
    const { minimum: min, maximum: max, default: value } = schema
    const input = h('input', { type: 'number', name, required, step, min, max, value })
    return [input, () => (/^-?[1-9]\d*$/.test(input.value) ? json(name, input.value) : numberIn(input))]
  }
  if (schema.type === 'array' && schema.items?.type === 'string') {
    const input = textarea(name, schema.default?.join?.('\n') ?? '', { rows: 2 })
    const lines = () => input.value.split('\n').filter((line) => line.trim() !== '')
    const hint = schema.items.enum ? `One a line, of: ${schema.items.enum.join(', ')}.` : 'One a line.'
    return [input, () => (lines().length || required ? lines() : undefined), hint]
  }
  const input = codearea(name, 'default' in schema ? pretty(schema.default) : '', 3)
  return [input, () => json(name, input.value), 'As JSON.']
}

const numberIn = (input) => (input.value === '' ? undefined : input.valueAsNumber)

function choice(schema, label, name, required, options) {
  const word = (v) => (v === true ? 'Yes' : v === false ? 'No' : typeof v === 'string' ? v : JSON.stringify(v))
  const inputs = options.map((v) => h('input', { type: 'radio', name, required, checked: v === schema.default }))
  const labels = inputs.map((input, i) => h('label', null, input, word(options[i])))
  const note = schema.description && h('small', null, schema.description)
  return {
    element: h('fieldset', { class: 'field' }, h('legend', null, label), h('div', { class: 'choice' }, labels), note),
    read: () => options[inputs.findIndex((input) => input.checked)],
  }
}

function group(schema, label, path, required) {
  const members = Object.entries(schema.properties).map(([key, inner]) => {
    const needed = required && Boolean(schema.required?.includes(key))
    return [key, control(isObject(inner) ? inner : {}, key, `${path}.${key}`, needed)]
  })
  const elements = members.map(([, member]) => member.element)
  const read = () => {
    const given = members.map(([key, member]) => [key, member.read()]).filter(([, value]) => value !== undefined)
    return given.length || required ? Object.fromEntries(given) : undefined
  }
  if (path === 'meta') return { element: elements, read }
  return { element: h('fieldset', { class: 'group stack' }, h('legend', null, label), elements), read }
}

function answerForm(thread, step, send) {
  const meta = isObject(step.schema) && control(step.schema, 'Answer', 'meta', true)
  const content = textarea('content', '', { rows: 2 })
  const submit = () => send({ step: step.step, content: content.value, meta: meta ? meta.read() : undefined })
  const whole = async () => prose((await get(`/threads/${thread.id}/steps/${step.step}`)).prompt)
  const schema = meta && [h('summary', null, 'Schema'), h('pre', { class: 'code' }, pretty(step.schema))]
  const last = change({ tab: 'messages', message: thread.round, page: null })
  const before = thread.kind !== 'script' && h('a', last, 'Read the last message')
  const fields = [
    step.cut ? abridged(prose(step.prompt), 0, whole) : prose(step.prompt ?? ''),
    meta?.element,
    // A script that gives a schema is handed only the meta.
    !(meta && thread.kind === 'script') && field(meta ? 'Message' : 'Answer', content),
    schema && h('details', null, schema),
  ]
  return h(
    'section',
    { class: 'card answer', 'data-status': 'waiting' },
    h(
      'header',
      null,
      h('h2', null, `${stepName(step)} waits for your answer`),
      h('span', null, `step ${step.step}`),
      before,
    ),
    form(fields, 'Send answer', submit),
  )
}

// answerForms keeps a form for each waiting step. If a step stops waiting while its form holds an
// answer that was not taken, the form stays and says so, until it is dismissed.
export function answerForms() {
  const element = h('div', { class: 'stack answers' })
  const forms = new Map()
  let thread
  let lastAct = Number.NEGATIVE_INFINITY

  function add(step) {
    // The state is empty, edited, sending, unconfirmed (no reply came) or done.
    const entry = { state: 'empty', note: h('div'), card: answerForm(thread, step, send) }
    const become = (state) => {
      entry.state = state
      update(thread)
    }
    async function send(answer) {
      const before = entry.state
      if (before === 'done') return // The form goes when the thread's next event comes.
      const hasty = before === 'empty' && performance.now() - lastAct < DOUBLE_CLICK_MS
      lastAct = performance.now()
      if (hasty) throw new Error('This is another question, so nothing was sent. Read it, and then answer.')
      become('sending')
      try {
        await post(`/threads/${thread.id}/answer`, answer)
        become('done')
      } catch (error) {
        become(error.status < 500 && before !== 'unconfirmed' ? 'edited' : 'unconfirmed')
        throw error
      }
    }
    entry.dismiss = button('Dismiss', () => become('done'))
    entry.card.firstChild.after(entry.note)
    entry.card.addEventListener('input', () => entry.state === 'empty' && become('edited'))
    forms.set(step.step, entry)
  }

  function update(latest) {
    thread = latest
    const waiting = thread.steps.filter((step) => step.status === 'waiting').slice(0, MAX_FORMS)
    for (const step of waiting) if (!forms.has(step.step)) add(step)
    for (const [number, { state, note, dismiss }] of forms) {
      const status = thread.steps[number - 1]?.status
      if (status === 'waiting' || state === 'sending') put(note)
      else if (state === 'empty' || state === 'done') {
        forms.delete(number)
        lastAct = performance.now()
      } else if (!note.firstChild) put(note, notice('failed', h('p', null, tooLate(number, status, state)), dismiss))
    }
    sync(
      element,
      [...forms].map(([key, { card }]) => ({ key, draw: () => card })),
    )
  }
  return { element, update }
}

function tooLate(number, status, state) {
  if (status !== 'done') return `Step ${number} no longer waits for an answer. Your answer was not used.`
  const yours = state === 'edited' ? 'Your answer was not used.' : 'The messages show whether it was by this answer.'
  return `Step ${number} has already been answered. ${yours}`
}
