import { AsyncLocalStorage } from 'node:async_hooks'
import { Worker as Thread } from 'node:worker_threads'
import { Call, failure } from './call.js'
import type { ServedRole, Setup, Start, ToEngine, ToRoles } from './channel.js'
import { escapeName } from './limits.js'
import type { Handler } from './role.js'
import { complete, type Settings, type WorkerOptions } from './settings.js'

const SIGNALS = ['SIGTERM', 'SIGINT'] as const
const EXIT_GRACE_MS = 2000

/**
 * Serves roles of one workflow. Give it those, then `run` it.
 *
 * Roles run on the caller's thread. The bus is served from another, so that a role that blocks keeps its claim.
 */
export class Worker {
  readonly #workflow: string | undefined
  readonly #options: WorkerOptions
  readonly #settings: Settings
  readonly #roles: ServedRole[] = []
  readonly #handlers: Handler[] = []
  readonly #calls = new Map<number, Call>()
  readonly #waiting: Call[] = []
  /** The call that started the code that is running, through any timers and promises. */
  readonly #origin = new AsyncLocalStorage<Call>()
  #thread: Thread | undefined
  #ending: 'stop' | 'abort' | undefined

  /** A worker that only answers scripts' `agent()` calls needs no workflow. */
  constructor(workflow?: string, options: WorkerOptions = {}) {
    if (workflow !== undefined && typeof workflow !== 'string') {
      throw new TypeError("the workflow's name must be a string: write new Worker('NAME', options)")
    }
    this.#workflow = workflow
    this.#options = options
    this.#settings = complete(options)
  }

  /** Has handler play a role. Give `Meta` to have the type checker find a wrong shape. */
  role<Meta = unknown>(name: string, handler: Handler<Meta>): this {
    if (typeof name !== 'string') throw new TypeError("a role needs a name: write .role('NAME', handler)")
    if (this.#workflow === undefined) throw new Error(`role "${name}" needs a workflow: write new Worker('NAME')`)
    return this.#add(escapeName(this.#workflow), name, handler as Handler)
  }

  /** Has handler answer the `agent()` calls of scripts. The prompt is `step.prompt`. */
  agents(handler: Handler): this {
    return this.#add('~scripts', 'agent', handler)
  }

  #add(queue: string, name: string, handler: Handler): this {
    if (typeof handler !== 'function') throw new TypeError(`role "${name}" must be a function of (messages, step)`)
    if (this.#thread) throw new Error(`role "${name}" comes too late: give a worker its roles before it runs`)
    if (this.#roles.some((role) => role.queue === queue && role.name === name)) {
      throw new Error(`role "${name}" was given two handlers`)
    }
    this.#roles.push({ queue, token: escapeName(name), name })
    this.#handlers.push(handler)
    return this
  }

  /** Serves until SIGTERM, Ctrl-C or `stop`, finishes the steps in hand, and resolves. A second signal aborts. */
  async run(): Promise<void> {
    if (!this.#roles.length) throw new Error('the worker has no roles; give it one with .role or .agents')
    if (this.#thread) throw new Error('a worker runs once; make another')
    const workerData: Setup = { settings: this.#settings, roles: this.#roles }
    // The program's own flags, such as --input-type and its loaders, are not for the engine.
    const thread = new Thread(new URL('./engine/main.js', import.meta.url), { workerData, execArgv: [] })
    this.#thread = thread
    if (this.#ending) this.#send({ type: this.#ending })
    let signalled = false
    const onSignal = (): void => {
      if (signalled) this.abort()
      else this.stop()
      signalled = true
    }
    if (this.#options.signals !== false) for (const signal of SIGNALS) process.on(signal, onSignal)
    process.on('uncaughtException', this.#onStrayError) // Node sends a rejection that nobody handles here too.
    try {
      await new Promise<void>((resolve, reject) => {
        thread.on('error', reject)
        thread.on('exit', () => reject(new Error("the worker's engine ended unexpectedly")))
        thread.on('message', (message: ToRoles) => {
          if (message.type !== 'over') this.#take(message)
          else if (message.error) reject(new Error(message.error))
          else resolve()
        })
      })
    } finally {
      await thread.terminate()
      process.off('uncaughtException', this.#onStrayError)
      for (const signal of SIGNALS) process.off(signal, onSignal)
      // A role that was left behind must not keep a process alive that was told to end.
      if (signalled && this.#calls.size) setTimeout(() => process.exit(), EXIT_GRACE_MS).unref()
    }
  }

  /** Takes no more steps, and finishes those in hand. */
  stop(): void {
    this.#ending ??= 'stop'
    this.#send({ type: 'stop' })
  }

  /** Also stops the running roles. Their steps go to other workers at once, and use no attempt. */
  abort(): void {
    this.#ending = 'abort'
    this.#send({ type: 'abort' })
  }

  readonly #send = (message: ToEngine): void => this.#thread?.postMessage(message)

  #take(message: Exclude<ToRoles, { type: 'over' }>): void {
    if (message.type === 'start') this.#start(message)
    else if (message.type === 'cancel') this.#calls.get(message.call)?.cancel(message.reason, message.timedOut)
    else this.#warn(message.message)
  }

  #warn(message: string): void {
    if (this.#options.warn) this.#options.warn(message)
    else console.error(`rondo-worker: ${message}`)
  }

  // Node would end the process, and with it every other step.
  readonly #onStrayError = (error: unknown): void => {
    const call = this.#origin.getStore()
    const where = call ? ` in step ${call.start.fields.step} of thread ${call.start.fields.thread}` : ''
    this.#warn(`uncaught error${where}: ${failure(error).error}`)
    call?.onStrayError(error)
  }

  #start(start: Start): void {
    const call = new Call(start, this.#handlers[start.handler] as Handler, this.#send)
    this.#calls.set(start.call, call)
    if (this.#waiting.push(call) === 1) setImmediate(this.#next)
  }

  // One call a turn of the loop: if it blocks, a cancel of the next is heard before that begins.
  readonly #next = (): void => {
    const call = this.#waiting.shift()
    if (this.#waiting.length) setImmediate(this.#next)
    if (call) void this.#origin.run(call, () => call.run()).then(() => this.#calls.delete(call.start.call))
  }
}
