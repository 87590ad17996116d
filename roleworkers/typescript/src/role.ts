// What a role is given, and what it gives back.

/** One link of a thread's chain. The first has the role `__start__` and the prompt as its content. */
export interface Message {
  role: string
  content: string
  /** An integer that a number cannot hold exactly is a bigint. */
  meta: Record<string, unknown>
  /** Milliseconds since the Unix epoch. */
  timestamp: number
}

/** What a role consumed. It counts towards the thread's budget. */
export interface Usage {
  inputTokens?: number
  outputTokens?: number
  costUsd?: number
}

/** A role's answer: content for other roles to read, and meta for routing. */
export type Result<Meta = unknown> = { content?: string; usage?: Usage } & (Record<never, never> extends Meta
  ? { meta?: Meta }
  : { meta: Meta })

/** One call of one role. `thread` and `step` together are a key for making side effects idempotent. */
export interface Step {
  readonly thread: string
  readonly workflow: string
  readonly role: string
  readonly step: number
  readonly attempt: number
  /** What the moderator saw when it chose this role. */
  readonly round: number
  readonly maxRounds: number
  /** The prompt of a script's call, or of the role in its workflow file. */
  readonly prompt: string
  /** The JSON Schema that the meta must fit. */
  readonly schema: Record<string, unknown> | null
  /** The other options of a script's call. */
  readonly options: Record<string, unknown>
  /** Why the attempt before this one failed. */
  readonly lastError: string
  /** Why an earlier run of this step was cut short. It may have left work half done. */
  readonly interrupted: string
  /** This attempt's span, as in W3C Trace Context, or '' if traces are off. */
  readonly traceparent: string
  /** What people have told the thread with `rondo tell`, oldest first. */
  readonly notes: readonly string[]
  /** The thread's inputs, with the defaults filled in. They are frozen if they are over 64 KiB. */
  readonly inputs: Record<string, unknown>
  /** The item of a list that this step is run for. */
  readonly item: unknown
  /** The item's place in that list, from 0. It is null in a step that has no item. */
  readonly index: number | null
  /** Aborts on a cancel or a timeout. */
  readonly signal: AbortSignal
  /** Adds to the step's live output. */
  readonly write: (text: string) => void
  /** Adds a line to the thread's log when the attempt ends. The first 32 are kept. */
  readonly log: (line: string) => void
  /** Adds to the attempt's usage, which is recorded even if the attempt then fails. */
  readonly spend: (usage: Usage) => void
}

/** Plays a role. An error uses one of the step's attempts, unless it is one of the classes below. */
export type Handler<Meta = unknown> = (messages: Message[], step: Step) => Result<Meta> | PromiseLike<Result<Meta>>

/** A failure that another attempt would only repeat. It fails the step at once. */
export class Permanent extends Error {
  override name = 'Permanent'
}

/** What `Busy` and `Quota` share. */
export class Limit extends Error {
  readonly retryAfterMs: number

  constructor(message?: string, options?: { retryAfterMs?: number; cause?: unknown }) {
    super(message, options)
    this.retryAfterMs = options?.retryAfterMs ?? 0
  }
}

/** A passing rate limit. The step goes again after at least `retryAfterMs`, and uses no attempt. */
export class Busy extends Limit {
  override name = 'Busy'
}

/** A usage limit. It uses no attempt, and pauses the thread until a resume or for `retryAfterMs`. */
export class Quota extends Limit {
  override name = 'Quota'
}

/** A fault that only a person can mend, such as a wrong key. The thread fails, and can be resumed at this step. */
export class Misconfigured extends Error {
  override name = 'Misconfigured'
}
