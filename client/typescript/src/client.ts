import { type ClientOptions, type Request, RondoError, Transport } from './transport.js'
import type { Limits, Listing, Outcome, Status, StepDetail, Thread, Update } from './types.js'

export interface CallOptions {
  /** Ends the call, with the signal's reason. The thread goes on. */
  signal?: AbortSignal
}

/** A registered or Go workflow's name, or the text of a workflow file or of a script. */
type Source =
  | { workflow: string; file?: never; script?: never }
  | { workflow?: never; file: string; script?: never }
  | { workflow?: never; file?: never; script: string; dialect?: 'claude' | 'pi' }

export type Start<Inputs = unknown> = Source &
  CallOptions & {
    prompt?: string
    args?: Inputs
    /** Starts of one workflow with one key give one thread. */
    key?: string
    limits?: Limits
    workspace?: 'git' | 'none'
  }

export interface Answer extends CallOptions {
  content?: string
  meta?: unknown
  /** May be left out if only one step waits. */
  step?: number
}

export interface Event extends CallOptions {
  content?: string
  meta?: unknown
  /** Events with one key count once. */
  key?: string
}

export interface Fork extends CallOptions {
  /** How many results to keep. The default is all. */
  at?: number
  /** With `meta`, replaces the last result that is kept. */
  content?: string
  meta?: unknown
  file?: string
  script?: string
  key?: string
  limits?: Limits
}

export interface Filter extends CallOptions {
  status?: Status
  workflow?: string
  /** Words that the thread must have, in any letter case. */
  search?: string
  /** A duration such as `7d`, or a date. */
  since?: string
  /** A condition in CEL. */
  where?: string
  limit?: number
  /** The `next` of the page before. */
  before?: string
}

/** A client of `rondo serve`. */
export class Client {
  readonly #transport: Transport

  constructor(options: ClientOptions = {}) {
    this.#transport = new Transport(options)
  }

  /** Starts a thread, and returns its ID. */
  async start<Inputs = unknown>(start: Start<Inputs>): Promise<string> {
    return (await this.#keyed('/threads', start)).id
  }

  /** Starts a thread from the results of another, and returns its ID. */
  async fork(thread: string, fork: Fork = {}): Promise<string> {
    return (await this.#keyed(`${pathOf(thread)}/fork`, fork)).id
  }

  /** Returns a whole thread, as it is or as it was at a round. */
  async get<Output = unknown>(thread: string, options: CallOptions & { at?: number } = {}): Promise<Thread<Output>> {
    return this.#transport.send({ path: pathOf(thread), query: { at: options.at }, signal: options.signal })
  }

  /** Returns a step, with all that it was given and all its attempts. */
  async getStep(thread: string, step: number, { signal }: CallOptions = {}): Promise<StepDetail> {
    return this.#transport.send({ path: `${pathOf(thread)}/steps/${step}`, signal })
  }

  /** Returns a page of threads, newest first. */
  async threads({ signal, ...query }: Filter = {}): Promise<Listing> {
    return this.#transport.send({ path: '/threads', query, signal })
  }

  /** Yields the thread's state now and at each change, until it is complete, or else until it stops. */
  follow<Output = unknown>(
    thread: string,
    { untilStopped, signal }: CallOptions & { untilStopped?: boolean } = {},
  ): AsyncGenerator<Update<Output>, void> {
    return this.#follow(thread, { until: untilStopped ? 'stopped' : undefined }, signal)
  }

  /** Returns the whole thread once it is in any status but running. */
  async wait<Output = unknown>(thread: string, { signal }: CallOptions = {}): Promise<Thread<Output>> {
    for (;;) {
      for await (const _ of this.#follow(thread, { until: 'stopped', last: 0 }, signal));
      const whole = await this.get<Output>(thread, { signal })
      if (whole.status !== 'running') return whole // Somebody may have resumed it since.
    }
  }

  /** Answers a question. */
  async answer(thread: string, { signal, ...body }: Answer = {}): Promise<Outcome> {
    const path = pathOf(thread)
    if (body.step === undefined) {
      // With its number, a second try cannot answer the next question.
      const { questions } = await this.#transport.send<Update>({ path, query: { brief: true, last: 0 }, signal })
      if (questions?.length === 1) body.step = questions[0]
    }
    const request: Request = { path: `${path}/answer`, body, once: !body.step, signal }
    try {
      return await this.#transport.send(request)
    } catch (error) {
      if (!body.step || !request.repeated || !(error instanceof RondoError) || error.status !== 400) throw error
      const { result } = await this.getStep(thread, body.step, { signal })
      if (result?.content !== (body.content ?? '') || canonical(result.meta) !== canonical(body.meta)) throw error
      return { id: thread } // An earlier try arrived.
    }
  }

  /** Sends an event. */
  async send(thread: string, name: string, event: Event = {}): Promise<Outcome> {
    return this.#keyed(`${pathOf(thread)}/send`, { ...event, name })
  }

  /** Gives the thread's next steps a note. Those with one key count once. */
  async tell(thread: string, text: string, options: CallOptions & { key?: string } = {}): Promise<Outcome> {
    return this.#keyed(`${pathOf(thread)}/tell`, { ...options, text })
  }

  /** Cancels a thread. A second cancel also ends its `finally` role. */
  async cancel(thread: string, { signal }: CallOptions = {}): Promise<Outcome> {
    return this.request('POST', `${pathOf(thread)}/cancel`, { signal })
  }

  /** Goes on with a thread that is paused, failed or cancelled. */
  async resume(thread: string, { signal, ...body }: CallOptions & { limits?: Limits } = {}): Promise<Outcome> {
    return this.request('POST', `${pathOf(thread)}/resume`, { body, signal })
  }

  /** Makes any other call, by its path below /api. It returns JSON decoded, and anything else as text. */
  async request<T = unknown>(
    method: 'GET' | 'POST',
    path: string,
    { body = {}, query, signal }: CallOptions & { body?: object; query?: object } = {},
  ): Promise<T> {
    return this.#transport.send({ path, query, signal, ...(method === 'POST' && { body, once: true }) })
  }

  #keyed<Body extends CallOptions & { key?: string }>(path: string, { signal, ...body }: Body): Promise<Outcome> {
    return this.#transport.send({ path, body: { ...body, key: body.key || crypto.randomUUID() }, signal })
  }

  async *#follow<Output>(thread: string, query: object, signal?: AbortSignal): AsyncGenerator<Update<Output>, void> {
    let state: Update<Output> | undefined
    for await (const { name, data } of this.#transport.events({ path: `${pathOf(thread)}/events`, query, signal })) {
      if (name === 'end') return
      if (name === 'gone') throw new RondoError(JSON.parse(data).error, 404)
      if (name === 'change' && state) state = changed(state, JSON.parse(data))
      else if (name === 'snapshot' && canonical(state) !== canonical(JSON.parse(data))) state = JSON.parse(data)
      else continue
      if (state) yield state
    }
  }
}

function pathOf(thread: string): string {
  if (/^\.*$/.test(thread)) throw new TypeError(`"${thread}" is no thread's ID`)
  return `/threads/${encodeURIComponent(thread)}`
}

/** A change leaves out a field that has become empty, so only the inputs and the lists carry over. */
function changed<Output>(old: Update<Output>, change: Update<Output>): Update<Output> {
  const steps = [...old.steps]
  for (const step of change.steps) steps[step.step - 1] = step
  return {
    ...change,
    ...('inputs' in old && { inputs: old.inputs }),
    steps,
    messages: old.messages.concat(change.messages),
    decisions: old.decisions.concat(change.decisions),
    logs: old.logs.concat(change.logs),
    notes: old.notes.concat(change.notes),
    acts: old.acts.concat(change.acts),
  }
}

/** Returns JSON that does not depend on the order of keys. */
function canonical(value: unknown): string {
  return JSON.stringify(value ?? {}, (_, inner) =>
    inner?.constructor === Object
      ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1)))
      : inner,
  )
}
