// log and console. Values are shown as Node shows them, but always on one line.
export function makeConsole(host) {
  const maxDepth = 2
  const maxItems = 100

  function quote(text) {
    const mark = ["'", '"', '`'].find((c) => !text.includes(c)) ?? "'"
    const escaped = JSON.stringify(text).slice(1, -1).replaceAll('\\"', '"')
    return mark + escaped.replaceAll(mark, `\\${mark}`) + mark
  }

  function inspect(value, parents = []) {
    if (typeof value === 'string') return quote(value)
    if (typeof value === 'bigint') return `${value}n`
    if (typeof value === 'function') return value.name ? `[Function: ${value.name}]` : '[Function (anonymous)]'
    if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? '-0' : String(value)
    if (parents.includes(value)) return '[Circular]'
    if (value instanceof Date) return Number.isNaN(+value) ? 'Invalid Date' : value.toISOString()
    if (value instanceof Error) return parents.length > 0 ? `[${value}]` : `${value}`
    if (value instanceof RegExp || value instanceof URL || value instanceof URLSearchParams) return `${value}`

    const name = Object.getPrototypeOf(value)?.constructor?.name ?? '[Object: null prototype]'
    const inner = (item) => inspect(item, [...parents, value])
    function list(open, items, show, close) {
      if (items.length === 0) return open + close
      if (parents.length > maxDepth) return `[${name}]`
      const shown = items.slice(0, maxItems).map(show)
      const more = items.length - maxItems
      if (more > 0) shown.push(`... ${more} more item${more > 1 ? 's' : ''}`)
      return `${open} ${shown.join(', ')} ${close}`
    }
    if (Array.isArray(value)) return list('[', value, inner, ']')
    if (value instanceof Set) return list(`Set(${value.size}) {`, [...value], inner, '}')
    if (value instanceof Map)
      return list(`Map(${value.size}) {`, [...value], (pair) => pair.map(inner).join(' => '), '}')
    const field = (key) => `${/^[A-Za-z_]\w*$/.test(key) ? key : quote(key)}: ${inner(value[key])}`
    return list(name === 'Object' ? '{' : `${name} {`, Object.keys(value), field, '}')
  }

  const show = (value) => (typeof value === 'string' ? value : inspect(value))
  const number = (convert) => (value) => inspect(typeof value === 'bigint' ? value : convert(value))
  const directives = {
    s: show,
    d: number(Number),
    i: number(Number.parseInt),
    f: number(Number.parseFloat),
    j: JSON.stringify,
    o: inspect,
    O: inspect,
    c: () => '',
  }

  function format(...values) {
    if (values.length === 1) return show(values[0])
    if (typeof values[0] !== 'string') return values.map(show).join(' ')
    const head = values.shift().replace(/%([sdifjoOc%])/g, (whole, letter) => {
      if (letter === '%') return '%'
      return values.length > 0 ? directives[letter](values.shift()) : whole
    })
    return [head, ...values.map(show)].join(' ')
  }

  function write(line) {
    host('log', line.length > 0x10001 ? line.slice(0, 0x10001) : line)
  }

  // As String(message), unless that would say nothing.
  function log(...values) {
    if (values.length !== 1) return write(format(...values))
    const message = values[0]
    const flat = Array.isArray(message) && message.every((item) => typeof item !== 'object')
    write(flat ? message.join() : show(message))
  }

  const printer =
    (prefix) =>
    (...values) =>
      write(prefix + format(...values))
  const console = { warn: printer('[warn] '), error: printer('[error] ') }
  for (const name of ['log', 'info', 'debug', 'trace', 'dir', 'table', 'group']) console[name] = printer('')
  for (const name of ['groupEnd', 'time', 'timeEnd']) console[name] = () => {}
  console.assert = (ok, ...values) => {
    if (!ok) console.warn(values.length > 0 ? `Assertion failed: ${format(...values)}` : 'Assertion failed')
  }
  return { console, log, format }
}
