import { inspect } from 'node:util'
import type { Ending, Report, Start } from './channel.js'
import { parseInputs } from './inputs.js'
import { describe, kindOf, parse, stringify } from './json.js'
import { ends, head, MAX_CONTENT, MAX_LOG_LINES, MAX_OUTPUT } from './limits.js'
import { Busy, type Handler, Limit, Misconfigured, Permanent, Quota, type Step, type Usage } from './role.js'

type Fields = Record<string, unknown>

const OUTCOMES = [
  [Permanent, 'permanent'],
  [Busy, 'busy'],
  [Quota, 'quota'],
  [Misconfigured, 'misconfigured'],
] as const

/** One call of a role, on the main thread. */
export class Call {
  private readonly controller = new AbortController()
  private lines = 0

  constructor(
    readonly start: Start,
    private readonly handler: Handler,
    private readonly send: (report: Report) => void,
  ) {}

  cancel(reason: string, timedOut: boolean): void {
    this.controller.abort(new DOMException(reason, timedOut ? 'TimeoutError' : 'AbortError'))
  }

  /**
   * Takes an error that the role caused outside its own promise, which may then never settle. So the role is stopped as
   * on a timeout. If it returns a result all the same, the error stays with that as a log line.
   */
  onStrayError(error: unknown): void {
    const ending = failure(error)
    this.log(`uncaught error: ${ending.error}`)
    this.send({ type: 'stray error', call: this.start.call, ending })
  }

  async run(): Promise<void> {
    const { handler, start } = this
    let ending: Ending
    try {
      this.controller.signal.throwIfAborted()
      this.send({ type: 'started', call: start.call })
      const messages = start.input.chain.map(([role, content, meta, timestamp]) => ({
        role,
        content,
        meta: fields(meta),
        timestamp,
      }))
      ending = this.accept(await handler(messages, this.step()))
    } catch (error) {
      ending = failure(error)
    }
    this.send({ type: 'end', call: start.call, ending })
  }

  private step(): Step {
    const { call, input } = this.start
    const schema = input.schema ? fields(input.schema) : null
    const data = {
      ...this.start.fields,
      prompt: input.prompt,
      schema,
      options: fields(input.options),
      inputs: parseInputs(input.inputs) as Fields,
      item: input.item ? parse(input.item) : null,
      index: input.item ? input.index : null,
    }
    // The rest is not enumerable, so that a step can be logged or copied as plain data.
    return Object.defineProperties(data, {
      signal: { value: this.controller.signal },
      write: { value: (text: string) => this.send({ type: 'write', call, text: String(text).slice(-MAX_OUTPUT - 1) }) },
      log: { value: (line: string) => this.log(String(line)) },
      spend: { value: (usage: Usage) => this.spend(usage) },
    }) as Step
  }

  private log(line: string): void {
    if (this.lines++ < MAX_LOG_LINES) this.send({ type: 'log', call: this.start.call, text: head(line, MAX_OUTPUT) })
  }

  private spend(given: unknown): void {
    if (kindOf(given) !== 'Object') throw new TypeError(`usage must be an object, not ${describe(given)}`)
    const usage = { inputTokens: 0, outputTokens: 0, costUsd: 0 }
    for (const name of ['inputTokens', 'outputTokens', 'costUsd'] as const) {
      const value = (given as Fields)[name] ?? 0
      if (typeof value !== 'number' || !(value >= 0 && value < 2 ** 40)) {
        throw new RangeError(`usage.${name} cannot be ${inspect(value)}; give a number that is 0 or more`)
      }
      usage[name] = name === 'costUsd' ? value : Math.ceil(value)
    }
    this.send({ type: 'spend', call: this.start.call, usage })
  }

  private accept(result: unknown): Ending {
    if (kindOf(result) !== 'Object') {
      throw new TypeError(
        `role "${this.start.fields.role}" returned ${describe(result)}; it must return { content, meta }`,
      )
    }
    const { content = '', meta: value, usage, ...others } = result as Fields
    if (usage !== undefined && usage !== null) this.spend(usage)
    const [stray] = Object.keys(others)
    if (stray !== undefined) {
      throw new TypeError(`a result has content, meta and usage, but no "${stray}"; data goes into meta`)
    }
    if (typeof content !== 'string') {
      throw new TypeError(`content must be a string, not ${describe(content)}; data goes into meta`)
    }
    if (!content.isWellFormed()) {
      const at = content.search(/\p{Surrogate}/u)
      const code = content.charCodeAt(at).toString(16).toUpperCase()
      throw new TypeError(
        `content has a lone surrogate (U+${code}) at index ${at}, which UTF-8 cannot hold; remove it, or put the text into meta`,
      )
    }
    const meta = value === undefined ? '' : stringify(value, 'meta')
    if (Buffer.byteLength(content) + Buffer.byteLength(meta) > MAX_CONTENT) {
      throw new RangeError(
        `the result is over the limit of ${MAX_CONTENT >> 20} MiB; put large data in a file and pass its name`,
      )
    }
    return { content, meta }
  }
}

function fields(json: string): Fields {
  return json ? (parse(json) as Fields) : {}
}

export function failure(error: unknown): Ending {
  try {
    const outcome = OUTCOMES.find(([kind]) => error instanceof kind)?.[1] ?? 'failed'
    const retryAfterMs = error instanceof Limit ? Math.ceil(Math.min(Math.max(error.retryAfterMs, 0), 1e12)) || 0 : 0
    return { outcome, retryAfterMs, error: ends(trace(error), MAX_OUTPUT) }
  } catch {
    return { outcome: 'failed', error: 'the role threw a value that cannot be shown' }
  }
}

// An error's other properties stay out of the log: those of an HTTP client's can hold its key.
function trace(error: unknown, depth = 0): string {
  if (!(error instanceof Error)) return typeof error === 'string' ? error : inspect(error)
  const stack = String(error.stack ?? '')
  const own = stack.includes(error.message) && stack ? stack : `${error}\n${stack}`
  const causes = [...(error instanceof AggregateError ? error.errors.slice(0, 4) : []), error.cause]
  const shown = depth < 4 ? causes.filter((cause) => cause !== undefined) : []
  return [own, ...shown.map((cause) => trace(cause, depth + 1))].join('\nCaused by: ')
}
