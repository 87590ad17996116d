// Requests and streams, and when to try one again.

/** A call that failed. `status` is that of HTTP, or undefined if no answer came. */
export class RondoError extends Error {
  override name = 'RondoError'

  constructor(
    message: string,
    readonly status?: number,
    options?: ErrorOptions,
  ) {
    super(message, options)
  }
}

export interface ClientOptions {
  /** What `rondo url --web` prints. The default is $RONDO_WEB. */
  url?: string
  /** The default is the URL's, or else $RONDO_WEB_TOKEN. */
  token?: string
  /** How long to try again, where that is safe, while the server is away. The default is a minute. */
  retryForMs?: number
  /** How long one try waits for its answer. The default is a minute. */
  timeoutMs?: number
}

export interface Request {
  path: string
  query?: object
  /** With a body, it is a POST. */
  body?: object
  /** Says that the server must not get it twice. */
  once?: boolean
  /** Is set once a try has failed that may have taken effect. */
  repeated?: boolean
  signal?: AbortSignal
}

/** A quiet stream has a heartbeat every 15 seconds. */
const silenceMs = 45_000
const unsent = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/
const untrusted = /CERT|SIGNATURE|ERR_SSL/

export class Transport {
  readonly #base: string
  readonly #token: string
  readonly #retryForMs: number
  readonly #timeoutMs: number

  constructor({ url, token, retryForMs = 60_000, timeoutMs = 60_000 }: ClientOptions) {
    const env = (globalThis as { process?: { env: Record<string, string | undefined> } }).process?.env
    url ||= env?.RONDO_WEB ?? ''
    if (!/^\s*https?:/i.test(url) || !URL.canParse(url)) {
      throw new TypeError('give the address that "rondo url --web" prints, as url or in RONDO_WEB')
    }
    const address = new URL(url)
    this.#token = (token || address.searchParams.get('token') || env?.RONDO_WEB_TOKEN || '').trim()
    if (!/^[ -~]+$/.test(this.#token)) {
      throw new TypeError('give a token as "rondo token add" prints it: as token, in the URL or in RONDO_WEB_TOKEN')
    }
    this.#base = `${address.origin}/api`
    this.#retryForMs = retryForMs
    this.#timeoutMs = timeoutMs
  }

  /** Returns JSON decoded, and anything else as text. */
  async send<T>(request: Request): Promise<T> {
    const body = request.body && JSON.stringify(request.body)
    for (const retry = this.#retries(request); ; ) {
      try {
        const response = await this.#fetch(request, AbortSignal.timeout(this.#timeoutMs), body)
        const isJSON = response.headers.get('Content-Type')?.split(';')[0] === 'application/json'
        return await (isJSON ? response.json() : response.text())
      } catch (error) {
        await retry(error)
      }
    }
  }

  /** Yields server-sent events, from one connection after another, until the caller leaves. */
  async *events(request: Request): AsyncGenerator<{ name: string; data: string }> {
    for (let retry = this.#retries(request); ; ) {
      const connection = new AbortController()
      const unlessSilent = <T>(answer: Promise<T>): Promise<T> => {
        const timer = setTimeout(() => connection.abort(new Error('the stream is silent')), silenceMs)
        return answer.finally(() => clearTimeout(timer))
      }
      try {
        const response = await unlessSilent(this.#fetch(request, connection.signal))
        const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader()
        for (let name = '', rest = ''; ; ) {
          const chunk = reader && (await unlessSilent(reader.read())).value
          if (chunk === undefined) throw new Error('the stream ended early')
          const lines = chunk.split('\n')
          lines[0] = rest + lines[0]
          rest = lines.pop() ?? ''
          // Rondo writes an event as its name and one line of data.
          for (const line of lines) {
            if (line.startsWith('event: ')) name = line.slice('event: '.length)
            if (!line.startsWith('data: ')) continue
            retry = this.#retries(request)
            yield { name, data: line.slice('data: '.length) }
          }
        }
      } catch (error) {
        await retry(error)
      } finally {
        connection.abort()
      }
    }
  }

  async #fetch(request: Request, limit: AbortSignal, body?: string): Promise<Response> {
    const url = new URL(this.#base + request.path)
    for (const [name, value] of Object.entries(request.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value))
    }
    const response = await fetch(url, {
      method: body ? 'POST' : 'GET',
      headers: { Authorization: `Bearer ${this.#token}`, 'Content-Type': 'application/json' },
      body,
      redirect: 'manual', // A POST would be followed with a GET, and seem to have worked.
      signal: request.signal ? AbortSignal.any([request.signal, limit]) : limit,
    })
    if (response.ok) return response
    const text = await response.text()
    let message: string | undefined
    try {
      message = JSON.parse(text).error
    } catch {} // It is from a proxy.
    throw new RondoError(message ?? `${response.status} ${response.statusText}: ${text.slice(0, 200)}`, response.status)
  }

  /** Returns a function that waits for the next try after an error, or throws if there is none. */
  #retries(request: Request): (error: unknown) => Promise<void> {
    let deadline: number | undefined
    let delay = 100
    return async (error) => {
      request.signal?.throwIfAborted()
      if (error instanceof RondoError && ![502, 503, 504].includes(error.status ?? 0)) throw error
      const { code = '', message } = ((error as Error).cause ?? error) as Error & { code?: string }
      const hopeless = untrusted.test(code)
      request.repeated ||= !hopeless && !unsent.test(code)
      deadline ??= performance.now() + this.#retryForMs
      const left = deadline - performance.now()
      if (left > 0 && !hopeless && !(request.once && request.repeated)) {
        delay = Math.min(2 * delay, 5000)
        return sleep(Math.min(left, (delay * (1 + Math.random())) / 2), request.signal)
      }
      if (error instanceof RondoError) throw error
      const doubt = request.repeated && request.body ? '; it may have taken effect' : ''
      throw new RondoError(`no answer from ${this.#base}: ${message || code}${doubt}`, undefined, { cause: error })
    }
  }
}

/** Ends early if the signal aborts, which the next try then reports. */
function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer)
      signal?.removeEventListener('abort', wake)
      resolve()
    }
    const timer = setTimeout(wake, ms)
    signal?.addEventListener('abort', wake)
  })
}
