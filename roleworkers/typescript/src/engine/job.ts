import { setTimeout as sleep } from 'node:timers/promises'
import type { Ending, Input, Report, ToRoles } from '../channel.js'
import { MAX_OUTPUT, tail } from '../limits.js'
import type { Usage } from '../role.js'
import { type Bus, BusError } from './bus.js'
import { Missing, type Store } from './store.js'
import type { ThreadCache } from './threads.js'
import { encode, type Fields, type Signal } from './wire.js'

// A role that ends sooner needs no subscription, and no further read of the log.
const WATCH_AFTER_MS = 10
// A role that was told to stop keeps its slot for this long.
const STOP_GRACE_MS = 1000
const LONGEST_TIMER_MS = 2 ** 31 - 1

/** What all jobs of a worker use. */
export interface Shared {
  worker: string
  bus: Bus
  store: Store
  threads: ThreadCache
  toRoles: (message: ToRoles) => void
}

/** A promise that is resolved from outside. */
class Latch<T> {
  value: T | undefined
  private resolve: (value: T) => void = () => {}
  readonly promise = new Promise<T>((resolve) => {
    this.resolve = resolve
  })

  set(value: T): void {
    this.value ??= value
    this.resolve(value)
  }
}

/** One dispatch, from its signal until its result is in the log. The main thread knows its role's call by id. */
export class Job {
  private readonly holderSubject: string
  private heldSince = 0
  private startedAt = 0
  private readonly timers: NodeJS.Timeout[] = []
  private stopReason: Ending | undefined
  private leftRunning = false
  private readonly ended = new Latch<Ending>()
  private readonly graceOver = new Latch<Ending>()
  private readonly closed = new Latch<true>()
  private result: Uint8Array | undefined
  private output = ''
  /** The lines and the usage that no result has given yet. */
  private unreported: { logs?: string[]; usage?: Required<Usage> } = {}

  constructor(
    private readonly shared: Shared,
    private readonly id: number,
    private readonly signal: Signal,
    private readonly role: number,
  ) {
    this.holderSubject = `${shared.bus.prefix}.holder.${signal.thread}.${signal.dispatch}`
  }

  /** Does all that takes a slot: claims the dispatch, runs the role and stores the result. */
  async run(ack: string): Promise<void> {
    const { bus, store, worker } = this.shared
    const won = await bus.retry('claim a step', () => store.claim(this.signal, worker))
    bus.send(ack, '+ACK')
    if (!won) return this.closed.set(true)
    this.heldSince = performance.now()
    const input = await bus.retry("read a step's input", () => this.readInput())
    if (this.closed.value) return
    const ending = this.stopReason ?? ('chain' in input ? await this.runRole(input) : input)
    if (this.leftRunning && this.closed.value) return // Nobody waits for a report, so the late one gives all.
    const result = await this.encode(ending, this.leftRunning)
    this.result = result
    await bus.retry('store a result', () => bus.put(this.signal.reply, result))
  }

  /** Resolves when the log has closed the dispatch. */
  async hold(): Promise<void> {
    await this.closed.promise
    this.heldSince = 0
    this.shared.bus.forget(this.holderSubject)
  }

  /** Waits for a role that was left running, and reports its result or its further usage, which were paid for. */
  async reportLate(): Promise<void> {
    const { bus } = this.shared
    if (!this.leftRunning) return
    const result = await this.encode(this.unlessStopped(await this.ended.promise), false)
    // The subject holds one message, which may still be the first report.
    while (!(await bus.retry('store a result', () => bus.put(this.signal.reply, result)))) await sleep(250)
  }

  /** Stops waiting for a role that was left running, so that what it has spent so far is reported. */
  abandon(): void {
    if (this.leftRunning && this.stopReason) this.ended.set(this.stopReason)
  }

  private async readInput(): Promise<Input | Ending> {
    const { signal, shared } = this
    const fetch = (name: Exclude<keyof Input, 'chain' | 'index'>) => shared.store.fetch(signal.thread, signal[name])
    let input: Input | Ending
    try {
      let chain = await shared.threads.get(signal.thread).chain(signal)
      if (signal.sees.length) {
        const newest = new Map(chain.map(([role], i) => [role, i]))
        chain = chain.filter(([role], i) => signal.sees.includes(role) && newest.get(role) === i)
      }
      input = {
        chain,
        prompt: await fetch('prompt'),
        schema: await fetch('schema'),
        options: await fetch('options'),
        inputs: await shared.store.fetchShared(signal.thread, signal.inputs),
        item: await fetch('item'),
        index: signal.index,
      }
    } catch (error) {
      if (!(error instanceof Missing)) throw error
      input = { outcome: 'failed', error: error.message }
    }
    await this.checkLog()
    return input
  }

  private async runRole(input: Input): Promise<Ending> {
    const { thread, workflow, role, step, attempt, round, maxRounds, lastError, interrupted, notes, traceparent } =
      this.signal
    const fields = {
      thread,
      workflow,
      role,
      step,
      attempt,
      round,
      maxRounds,
      lastError,
      interrupted,
      notes,
      traceparent,
    }
    this.startedAt = Date.now()
    this.timers.push(setTimeout(() => this.watch(), WATCH_AFTER_MS))
    this.shared.toRoles({ type: 'start', call: this.id, handler: this.role, input, fields })
    const ending = await Promise.race([this.ended.promise, this.graceOver.promise])
    for (const timer of this.timers) clearTimeout(timer)
    this.leftRunning = ending === this.stopReason
    if (this.leftRunning) this.shared.bus.warn(`role "${role}" ignores its abort signal, and is left running`)
    return this.unlessStopped(ending)
  }

  /** Gives the reason for a stop in place of the error that it caused. A result is kept. */
  private unlessStopped(ending: Ending): Ending {
    return ending.outcome ? (this.stopReason ?? ending) : ending
  }

  take(report: Report): void {
    if (report.type === 'end') this.ended.set(report.ending)
    else if (report.type === 'stray error') this.stop(report.ending)
    else if (report.type === 'write') this.output = (this.output + report.text).slice(-MAX_OUTPUT - 1)
    else if (report.type === 'log') this.unreported.logs = [...(this.unreported.logs ?? []), report.text]
    else if (report.type === 'spend') this.spend(report.usage)
    // It may have waited its turn behind a role that blocks, so its time runs from here.
    else if (this.signal.timeoutMs > 0) this.timeOutAfter(this.signal.timeoutMs)
  }

  private spend(more: Required<Usage>): void {
    const usage = this.unreported.usage ?? { inputTokens: 0, outputTokens: 0, costUsd: 0 }
    for (const name of ['inputTokens', 'outputTokens', 'costUsd'] as const) usage[name] += more[name]
    this.unreported.usage = usage
  }

  private timeOutAfter(ms: number): void {
    const error = `timed out after ${this.signal.timeoutMs / 1000}s; raise the timeout if it needs longer`
    const wait = Math.min(ms, LONGEST_TIMER_MS)
    const ending: Ending = { outcome: 'failed', error, failure: 'timeout' }
    const then = () => (ms > wait ? this.timeOutAfter(ms - wait) : this.stop(ending, true))
    this.timers.push(setTimeout(then, wait))
  }

  /** Tells the role to stop, or not to start. */
  stop(reason: Ending, timedOut = false): void {
    if (this.stopReason || this.ended.value) return
    this.stopReason = reason
    this.shared.toRoles({ type: 'cancel', call: this.id, reason: reason.error ?? '', timedOut })
    this.timers.push(setTimeout(() => this.graceOver.set(reason), STOP_GRACE_MS))
  }

  /** Returns a Result, after storing its large content. */
  private async encode({ content, meta, ...how }: Ending, stillRunning: boolean): Promise<Uint8Array> {
    const { bus, store, worker } = this.shared
    const times = { startedAt: this.startedAt || Date.now(), endedAt: Date.now() }
    const attempt = {
      ...how,
      stillRunning,
      worker,
      ...times,
      output: tail(this.output, MAX_OUTPUT),
      ...this.unreported,
    }
    this.unreported = {}
    const put = (text = '') => bus.retry('store a result', () => store.put(this.signal.thread, text))
    return encode({ content: await put(content), meta: await put(meta), attempt })
  }

  onReceipt(): void {
    if (this.result) this.closed.set(true)
  }

  renew(): void {
    if (this.heldSince) this.shared.store.renew(this.signal, this.holder())
  }

  /** Answers for the dispatch from now on, reads the log, and stores the result again if the queue lost it. */
  async watch(): Promise<void> {
    const { result, shared } = this
    if (!this.heldSince) return
    shared.bus.listen(this.holderSubject, (msg) => {
      if (!msg.reply) void this.watch()
      else
        shared.bus.respond(msg, { ...this.holder(), startedAt: this.startedAt, output: tail(this.output, MAX_OUTPUT) })
    })
    try {
      await this.checkLog()
      if (result && !this.closed.value) await shared.bus.put(this.signal.reply, result)
    } catch (error) {
      if (!(error instanceof BusError)) throw error // The next renewal tries again.
    }
  }

  private async checkLog(): Promise<void> {
    if (!(await this.shared.threads.get(this.signal.thread).closed(this.signal))) return
    this.closed.set(true)
    this.stop({ outcome: 'stopped', error: 'the step was cancelled' })
  }

  private holder(): Fields {
    return { worker: this.shared.worker, ranMs: Math.floor(performance.now() - this.heldSince) }
  }
}
