// The globals of a Rondo workflow script. Save this beside your scripts with
//   rondo types > workflow-globals.d.ts
// and begin each script with
//   /// <reference path="./workflow-globals.d.ts" />

/** What `export const meta` may hold. It must be a pure literal. */
interface WorkflowMeta {
  name: string
  description: string
  whenToUse?: string
  /** Documentation only: phases are found as the script runs. */
  phases?: (string | { title: string; detail?: string; [other: string]: unknown })[]
  [other: string]: unknown
}

/** A value whose type only the script's author knows. */
// biome-ignore lint/suspicious/noExplicitAny: scripts are plain JavaScript and cannot cast.
type WorkflowValue = any

/** A JSON Schema that stands alone: a `$ref` may only point inside it. */
type WorkflowSchema = { readonly [keyword: string]: unknown }

interface CallOptions {
  /** Names the step. */
  label?: string
  /** Groups this call only, in place of the current phase. */
  phase?: string
  /** The result is then the validated value in place of text. */
  schema?: WorkflowSchema
}

interface AskOptions extends CallOptions {
  /** How long to wait: milliseconds, or a duration such as '2h'. The call then gives `null`. */
  timeout?: number | string
}

interface AgentOptions extends CallOptions {
  model?: string
  effort?: string
  agentType?: string
  /** Gives the agent a git worktree of its own. */
  isolation?: 'worktree'
  /** The folder in which the agent works. */
  cwd?: string
  /** Other options reach the agent as they are. */
  [other: string]: unknown
}

/** Runs an isolated agent. Gives `null` if it fails. Once the budget is spent, the thread pauses here. */
declare function agent<T = WorkflowValue>(
  prompt: string,
  options: AgentOptions & { schema: WorkflowSchema },
): Promise<T | null>
declare function agent(prompt: string, options?: AgentOptions): Promise<string | null>

/** Asks a person, and waits with no process. Gives `null` after the timeout, or if the step is cancelled. */
declare function ask<T = WorkflowValue>(
  question: string,
  options: AskOptions & { schema: WorkflowSchema },
): Promise<T | null>
declare function ask(question: string, options?: AskOptions): Promise<string | null>

interface WaitForEvent {
  <T = WorkflowValue>(name: string, options: AskOptions & { schema: WorkflowSchema }): Promise<T | null>
  (name: string, options?: AskOptions): Promise<string | null>
}

// TypeScript's DOM library has a global `event` of this type, which must stand if that library is on.
interface Event extends WaitForEvent {}

/**
 * Waits for `rondo send ID NAME`, and gives its content, or with `schema` its meta. An event that came early is kept.
 * Gives `null` after the timeout, or if the step is cancelled.
 */
declare var event: typeof globalThis extends { onmessage: unknown } ? Event | undefined : WaitForEvent

/** Calls every function at once. Results are in input order, with `null` for one that throws. */
declare function parallel<T extends readonly (() => unknown)[] | []>(
  thunks: T,
): Promise<{ -readonly [I in keyof T]: Awaited<ReturnType<T[I]>> | null }>

type PipelineStage<Previous, Item, Next> = (previous: Awaited<Previous>, original: Item, index: number) => Next

/**
 * Takes each item through the stages without waiting for other items. A throw gives `null` for that item.
 * In the `claude` dialect, an item stops at `null`.
 */
declare function pipeline<I, A>(items: readonly I[], a: PipelineStage<I, I, A>): Promise<(Awaited<A> | null)[]>
declare function pipeline<I, A, B>(
  items: readonly I[],
  a: PipelineStage<I, I, A>,
  b: PipelineStage<A, I, B>,
): Promise<(Awaited<B> | null)[]>
declare function pipeline<I, A, B, C>(
  items: readonly I[],
  a: PipelineStage<I, I, A>,
  b: PipelineStage<A, I, B>,
  c: PipelineStage<B, I, C>,
): Promise<(Awaited<C> | null)[]>
declare function pipeline<I>(
  items: readonly I[],
  ...stages: PipelineStage<WorkflowValue, I, unknown>[]
): Promise<WorkflowValue[]>

/**
 * Runs a saved script or workflow file, or the one at a path, within this thread's limits. A file must be named by a literal.
 * It takes its inputs or its prompt as `args`, and gives its output, or else its last message, or `null` if it fails.
 */
declare function workflow(script: string | { scriptPath: string }, args?: unknown): Promise<WorkflowValue>

/** Groups the calls that follow. */
declare function phase(title: string): void

/** Adds a line to the thread's log. */
declare function log(message: unknown): void

/** `--args` as given, else the prompt, else `undefined`. */
declare const args: WorkflowValue

/** The folder in which the thread was started. */
declare const cwd: string
declare const process: { cwd(): string }

/** The thread's output tokens. With no budget, `total` is `null` and `remaining()` is `Infinity`. */
declare const budget: { readonly total: number | null; spent(): number; remaining(): number }

// The rest merges with TypeScript's DOM library, and stands in for it when that is off.

interface Console {
  log(...values: unknown[]): void
  info(...values: unknown[]): void
  debug(...values: unknown[]): void
  warn(...values: unknown[]): void
  error(...values: unknown[]): void
}
declare var console: Console

/** The timer is recorded, so it survives a restart. */
declare function setTimeout<A extends unknown[]>(callback: (...args: A) => void, ms?: number, ...args: A): object
declare function setTimeout(callback: (value?: WorkflowValue) => void, ms?: number): object
declare function clearTimeout(timer: object | number | undefined): void
declare function queueMicrotask(callback: () => void): void
declare function structuredClone<T>(value: T): T

interface URLSearchParams {
  readonly size: number
  append(name: string, value: string): void
  delete(name: string, value?: string): void
  get(name: string): string | null
  getAll(name: string): string[]
  has(name: string, value?: string): boolean
  set(name: string, value: string): void
  sort(): void
}
declare var URLSearchParams: typeof globalThis extends { onmessage: unknown; URLSearchParams: infer Known }
  ? Known
  : new (
      init?: string | string[][] | Record<string, string>,
    ) => URLSearchParams & Iterable<[string, string]>

interface URL {
  href: string
  readonly origin: string
  protocol: string
  username: string
  password: string
  host: string
  hostname: string
  port: string
  pathname: string
  search: string
  readonly searchParams: URLSearchParams
  hash: string
}
declare var URL: typeof globalThis extends { onmessage: unknown; URL: infer Known }
  ? Known
  : { new (url: string | URL, base?: string | URL): URL; canParse(url: string, base?: string): boolean }
