// Turns a JSON Schema into the fields of a form, and what was typed there into a value. The server
// validates too, so this need only cover what a field can say in plain words.

import { count, isObject, parse, plural, pretty } from '../core/format.js'

const MAX_DEPTH = 6

// plain follows a reference within the schema, and leaves null out of its types.
function plain(given, root) {
  const name = given?.$ref?.match?.(/^#\/(\$defs|definitions)\/([^/]+)$/)
  const schema = isObject(given) ? { ...(name && root[name[1]]?.[name[2]]), ...given } : {}
  const types = [schema.type].flat().filter((type) => type !== 'null')
  return { ...schema, type: types.length === 1 ? types[0] : undefined }
}

// fieldOf returns {kind, key, name, label, required, schema}, with options or members for some kinds.
export function fieldOf(given, path, label, required = true, root = given) {
  const schema = plain(given, root)
  const field = { key: JSON.stringify(path), name: path.join('.'), label: schema.title ?? label, required, schema }
  const options = schema.enum ?? ('const' in schema ? [schema.const] : schema.type === 'boolean' && [true, false])
  const items = schema.type === 'array' ? plain(schema.items, root) : {}
  if (options) return { ...field, kind: 'choice', options }
  if (items.enum) return { ...field, kind: 'several', options: items.enum }
  if (items.type === 'string') return { ...field, kind: 'lines' }
  if (schema.type === 'string') return { ...field, kind: 'text' }
  if (schema.type === 'number' || schema.type === 'integer') return { ...field, kind: 'number' }
  if (schema.type !== 'object' || !isObject(schema.properties) || path.length > MAX_DEPTH)
    return { ...field, kind: 'json' }
  const member = ([key, inner]) => fieldOf(inner, [...path, key], key, Boolean(schema.required?.includes(key)), root)
  return {
    ...field,
    kind: 'group',
    keys: Object.keys(schema.properties),
    members: Object.entries(schema.properties).map(member),
  }
}

// typed is what a field holds: text, the indexes of the options that are chosen, or whether a group is included.
export function typed(field, values) {
  if (field.key in values) return values[field.key]
  const given = field.schema.default
  const indexes = (chosen) =>
    chosen.map((v) => field.options.findIndex((o) => pretty(o) === pretty(v))).filter((i) => i >= 0)
  if (field.kind === 'group') return field.required
  if (field.kind === 'choice') return indexes([given])
  if (field.kind === 'several') return indexes([given ?? []].flat())
  if (given == null) return ''
  return field.kind === 'lines' ? [given].flat().join('\n') : field.kind === 'text' ? String(given) : pretty(given)
}

// Each reader gives undefined for a field that is left out, and calls wrong with what to change.
const READERS = {
  choice: ({ options, required }, [chosen], wrong) =>
    chosen === undefined && required ? wrong('Choose one.') : options[chosen],
  several: (field, chosen, wrong) =>
    list(
      field,
      chosen.map((i) => field.options[i]),
      'Choose',
      'option',
      wrong,
    ),
  lines: (field, text, wrong) =>
    list(
      field,
      text.split('\n').filter((line) => line.trim() !== ''),
      'Write',
      'line',
      wrong,
    ),
  text({ schema, required, name }, text, wrong) {
    const length = [...text].length
    if (text === '' && !required) return undefined
    if (text === '' && name.startsWith('inputs.') && !('default' in schema)) wrong('Fill this in.') // A blank start costs money.
    if (length < schema.minLength)
      wrong(text === '' ? 'Fill this in.' : `Write at least ${plural(schema.minLength, 'character')}.`)
    if (length > schema.maxLength)
      wrong(`Write at most ${plural(schema.maxLength, 'character')}; this has ${count(length)}.`)
    if (!matches(schema.pattern, text)) wrong(`This must match the pattern ${schema.pattern}`)
    return text
  },
  number({ schema, required }, text, wrong) {
    const whole = schema.type === 'integer'
    const digits = text
      .trim()
      .replace(/^\+/, '')
      .replace(/^(-?)0+(?=\d)/, '$1')
      .replace(/^(-?)\./, '$10.')
    const n = Number(digits)
    if (digits === '' && !required) return undefined
    if (!/^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(digits) || !Number.isFinite(n) || (whole && !Number.isInteger(n))) {
      return wrong(whole ? 'Write a whole number, such as 3.' : 'Write a number, such as 2.5.')
    }
    if (n < schema.minimum) wrong(`Write ${schema.minimum} or more.`)
    if (n > schema.maximum) wrong(`Write ${schema.maximum} or less.`)
    if (n <= schema.exclusiveMinimum) wrong(`Write more than ${schema.exclusiveMinimum}.`)
    if (n >= schema.exclusiveMaximum) wrong(`Write less than ${schema.exclusiveMaximum}.`)
    return parse(digits)
  },
  json({ required }, text, wrong) {
    if (text.trim() === '') return required ? wrong('Fill this in, as JSON.') : undefined
    try {
      return parse(text)
    } catch {
      return wrong('This is not JSON. Check its brackets and commas, and put text in "quotes".')
    }
  },
}

function list({ schema, required }, items, verb, noun, wrong) {
  if (items.length === 0 && !required) return undefined
  if (items.length < schema.minItems) wrong(`${verb} at least ${plural(schema.minItems, noun)}.`)
  if (items.length > schema.maxItems) wrong(`${verb} at most ${plural(schema.maxItems, noun)}.`)
  if (schema.uniqueItems && new Set(items).size < items.length) wrong(`Each ${noun} may come only once.`)
  return items
}

function matches(pattern, text) {
  try {
    return new RegExp(pattern ?? '', 'u').test(text)
  } catch {
    return true // The server may know it.
  }
}

// read returns a field's value, and adds to problems, by each field's key, what is wrong.
export function read(field, values, problems) {
  const held = typed(field, values)
  if (field.kind !== 'group') return READERS[field.kind](field, held, (words) => void problems.set(field.key, words))
  if (!held) return undefined
  const given = field.members.map((member, i) => [field.keys[i], read(member, values, problems)])
  return Object.fromEntries(given.filter(([, value]) => value !== undefined))
}
