// URL and URLSearchParams. The host parses; this file holds the state.
export function installURL(host) {
  const encode = (text) =>
    encodeURIComponent(text)
      .replace(/[!'()~]/g, (c) => `%${c.charCodeAt(0).toString(16).toUpperCase()}`)
      .replaceAll('%20', '+')

  function decodeRun(run) {
    try {
      return decodeURIComponent(run)
    } catch {
      return '\uFFFD'
    }
  }
  const character = /%[0-7][\da-f]|%[c-f][\da-f](%[89ab][\da-f]){0,3}|%[89ab][\da-f]/gi
  const decode = (text) => text.replaceAll('+', ' ').replace(character, decodeRun)
  const wellFormed = (value) => `${value}`.toWellFormed()

  function pairsOf(query) {
    const fields = query.replace(/^\?/, '').split('&').filter(Boolean)
    return fields.map((field) => {
      const [name, ...value] = field.split('=')
      return [decode(name), decode(value.join('='))]
    })
  }

  let link // Makes a URLSearchParams the query of a URL.

  class URLSearchParams {
    #pairs
    #changed
    static {
      link = (params, search, changed) => {
        params.#pairs = pairsOf(search)
        params.#changed = changed
      }
    }
    constructor(init = '') {
      if (typeof init !== 'object' || init === null) {
        this.#pairs = pairsOf(wellFormed(init ?? ''))
        return
      }
      this.#pairs = Array.from(init[Symbol.iterator] ? init : Object.entries(init), (given) => {
        const pair = Array.from(given, wellFormed)
        if (pair.length !== 2) throw new TypeError('Each query pair must be a [name, value] tuple')
        return pair
      })
    }
    #update(pairs) {
      this.#pairs = pairs
      this.#changed?.(this.toString())
    }
    #matcher(name, value) {
      return (pair) => pair[0] === wellFormed(name) && (value === undefined || pair[1] === wellFormed(value))
    }
    get size() {
      return this.#pairs.length
    }
    append(name, value) {
      this.#pairs.push([wellFormed(name), wellFormed(value)])
      this.#update(this.#pairs)
    }
    delete(name, value) {
      const matches = this.#matcher(name, value)
      this.#update(this.#pairs.filter((pair) => !matches(pair)))
    }
    get(name) {
      return this.getAll(name)[0] ?? null
    }
    getAll(name) {
      return this.#pairs.filter(this.#matcher(name)).map((pair) => pair[1])
    }
    has(name, value) {
      return this.#pairs.some(this.#matcher(name, value))
    }
    set(name, value) {
      const matches = this.#matcher(name)
      const first = this.#pairs.find(matches)
      if (!first) return this.append(name, value)
      first[1] = wellFormed(value)
      this.#update(this.#pairs.filter((pair) => pair === first || !matches(pair)))
    }
    sort() {
      this.#update(this.#pairs.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0)))
    }
    forEach(callback, self) {
      for (const [name, value] of this) callback.call(self, value, name, this)
    }
    *entries() {
      for (let i = 0; i < this.#pairs.length; i++) yield [...this.#pairs[i]]
    }
    keys() {
      return this.entries().map((pair) => pair[0])
    }
    values() {
      return this.entries().map((pair) => pair[1])
    }
    [Symbol.iterator]() {
      return this.entries()
    }
    toString() {
      return this.#pairs.map((pair) => pair.map(encode).join('=')).join('&')
    }
  }

  function partsOf(url, base, part = '', value = '') {
    const json = base === '' ? null : host('url', `${url}`, `${base ?? ''}`, part, `${value}`)
    if (json === null) throw Object.assign(new TypeError('Invalid URL'), { code: 'ERR_INVALID_URL', input: `${url}` })
    return JSON.parse(json)
  }

  class URL {
    #parts
    #params = new URLSearchParams()
    static {
      for (const part of [
        'protocol',
        'username',
        'password',
        'host',
        'hostname',
        'port',
        'pathname',
        'search',
        'hash',
      ]) {
        Object.defineProperty(URL.prototype, part, {
          get() {
            return this.#parts[part]
          },
          set(value) {
            this.#become(partsOf(this.href, undefined, part, value))
          },
          enumerable: true,
          configurable: true,
        })
      }
    }
    static parse(url, base) {
      try {
        return new URL(url, base)
      } catch {
        return null
      }
    }
    static canParse(url, base) {
      return URL.parse(url, base) !== null
    }
    constructor(url, base) {
      this.#become(partsOf(url, base))
    }
    #become(parts) {
      this.#parts = parts
      link(this.#params, parts.search, (query) => {
        this.#parts = partsOf(this.href, undefined, 'search', query)
      })
    }
    get href() {
      return this.#parts.href
    }
    set href(url) {
      this.#become(partsOf(url))
    }
    get origin() {
      return this.#parts.origin
    }
    get searchParams() {
      return this.#params
    }
    toString() {
      return this.href
    }
    toJSON() {
      return this.href
    }
  }

  Object.assign(globalThis, { URL, URLSearchParams })
}
