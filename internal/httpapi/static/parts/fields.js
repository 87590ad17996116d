// The fields that a JSON Schema asks for.

import { isObject } from '../core/format.js'
import { html, useMemo, useState } from '../core/view.js'
import { Code, Field } from './form.js'
import { fieldOf, read, typed } from './schema.js'

const word = (v) => (v === true ? 'Yes' : v === false ? 'No' : typeof v === 'string' ? v : JSON.stringify(v))
const labelOf = (field) => html`${field.label}${!field.required && html`<i> optional</i>`}`
const HINTS = { lines: 'One a line.', json: 'As JSON.' }

function Entry({ field, draft, problems }) {
  const problem = problems.get(field.key)
  const all = { ...draft.bind(field.key, typed(field, {})), name: field.name, 'aria-invalid': Boolean(problem) }
  const hint = [field.schema.description, HINTS[field.kind]].filter(Boolean).join(' ')
  const controls = {
    text: html`<textarea rows="1" ...${all} />`,
    lines: html`<textarea rows="2" ...${all} />`,
    number: html`<input inputmode=${field.schema.minimum >= 0 ? 'decimal' : 'text'} autocomplete="off" ...${all} />`,
    json: html`<${Code} rows="3" ...${all} />`,
  }
  return html`<${Field} label=${labelOf(field)} hint=${hint} problem=${problem}>${controls[field.kind]}<//>`
}

function Options({ field, draft, problems }) {
  const problem = problems.get(field.key)
  const chosen = typed(field, draft.values)
  const one = field.kind === 'choice'
  const pick = (i, on) =>
    draft.set(field.key, one ? [i] : [...field.options.keys()].filter((j) => (j === i ? on : chosen.includes(j))))
  const option = (value, i) => html`
    <label>
      <input type=${one ? 'radio' : 'checkbox'} name=${field.name} checked=${chosen.includes(i)}
        aria-invalid=${Boolean(problem)} onInput=${(event) => pick(i, event.target.checked)} />
      ${word(value)}
    </label>`
  const clear = html`<button type="button" class="quiet" onClick=${() => draft.set(field.key, [])}>Clear</button>`
  return html`
    <fieldset class="field">
      <legend>${labelOf(field)}</legend>
      <div class="choice">${field.options.map(option)}${one && !field.required && clear}</div>
      ${field.schema.description && html`<small>${field.schema.description}</small>`}
      ${problem && html`<small class="problem">${problem}</small>`}
    </fieldset>`
}

// An optional group is sent only if its box is ticked.
function Group({ field, ...form }) {
  const included = typed(field, form.draft.values)
  const include = (event) => form.draft.set(field.key, event.target.checked)
  const box = html`<input type="checkbox" name=${field.name} checked=${included} onInput=${include} />`
  return html`
    <fieldset class=${included ? 'group stack' : 'stack'}>
      <legend>${field.required ? field.label : html`<label>${box}${labelOf(field)}</label>`}</legend>
      ${included && field.members.map((member) => control(member, form))}
    </fieldset>`
}

const control = (field, form) =>
  html`<${field.members ? Group : field.options ? Options : Entry} key=${field.key} field=${field} ...${form} />`

// useFields gives the fields for a schema, which may be null, and a function that reads their value.
// That throws if a field is wrong. From then on each field says what is wrong with it.
export function useFields(schema, name, label, draft) {
  const root = useMemo(() => isObject(schema) && fieldOf(schema, [name], label), [JSON.stringify(schema)])
  const [tried, setTried] = useState(false)
  const problems = new Map()
  if (root && tried) read(root, draft.values, problems)
  function value() {
    const wrong = new Map()
    const result = root ? read(root, draft.values, wrong) : undefined
    setTried(wrong.size > 0)
    const names = [...wrong.keys()].map((key) => JSON.parse(key).slice(1).join('.') || label)
    if (wrong.size > 0) throw new Error(`Nothing was sent. Check ${new Intl.ListFormat('en').format(names)}.`)
    return result
  }
  return { fields: root && (root.members ?? [root]).map((field) => control(field, { draft, problems })), value }
}
