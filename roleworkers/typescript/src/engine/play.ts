import type { Ending, Report } from '../channel.js'
import { MAX_OUTPUT, tail } from '../limits.js'
import type { Usage } from '../role.js'
import { said, Unavailable } from './bus.js'
import type { Engine } from './engine.js'
import { type Fields, KEEP_ALIVE_MS, type Signal } from './wire.js'

// A role that ignores its abort signal is left behind after this.
const RETURN_GRACE_MS = 1000
const LONGEST_TIMER_MS = 2 ** 31 - 1

/** One call of a role as the engine sees it: it hands the call to the main thread, and accounts for it. */
export class Play {
  /** Why the role was told to stop. */
  halted: Ending | undefined
  startedAt = 0
  private readonly taken = performance.now()
  private call = 0
  private end: ((ending: Ending) => void) | undefined
  private timer: NodeJS.Timeout | undefined
  private written = ''
  private logs: string[] | undefined
  private usage: Required<Usage> | undefined

  constructor(
    private readonly engine: Engine,
    private readonly signal: Signal,
    private readonly post: number,
    /** Halts it if the log has closed the dispatch. */
    private readonly checkLog: () => Promise<void>,
  ) {}

  async run(onStart: () => void): Promise<Ending> {
    const ended = new Promise<Ending>((resolve) => {
      this.end = resolve
    })
    while (!this.call) {
      if (this.halted) return this.halted
      try {
        await this.start()
      } catch (error) {
        // An outage is no fault of the role's, so it is waited out.
        if (!(error instanceof Unavailable)) return this.halted ?? { outcome: 'failed', error: said(error) }
      }
    }
    onStart()
    const ending = await ended
    clearTimeout(this.timer)
    this.engine.calls.delete(this.call)
    this.call = 0
    // A result that came late is paid for, and is kept.
    return ending.outcome ? (this.halted ?? ending) : ending
  }

  private async start(): Promise<void> {
    const { engine, signal, post } = this
    const { thread, workflow, step, attempt, round, maxRounds, lastError } = signal
    const prompt = await engine.store.fetch(thread, signal.prompt)
    const schema = await engine.store.fetch(thread, signal.schema)
    const options = await engine.store.fetch(thread, signal.options)
    const timed = signal.timeoutMs > 0
    await engine.chains.update(signal, async (chain) => {
      // We may have been frozen, and the step given to another.
      if (performance.now() - this.taken > KEEP_ALIVE_MS) await this.checkLog()
      if (this.halted) throw new Error(this.halted.error)
      const call = engine.register(this)
      this.call = call
      this.startedAt = Date.now()
      engine.send({
        type: 'start',
        call,
        post,
        chain,
        timed,
        prompt,
        schema,
        options,
        thread,
        workflow,
        step,
        attempt,
        round,
        maxRounds,
        lastError,
      })
    })
  }

  take(report: Report): void {
    if (report.type === 'end') this.end?.(report.ending)
    else if (report.type === 'write') this.written = (this.written + report.text).slice(-MAX_OUTPUT - 1)
    else if (report.type === 'log') this.logs = [...(this.logs ?? []), report.text]
    else if (report.type === 'spend') this.spend(report.usage)
    // It may have waited its turn behind a role that blocks, so its time runs from here.
    else if (!this.halted) this.timeOutAfter(this.signal.timeoutMs)
  }

  private spend(more: Required<Usage>): void {
    const { inputTokens = 0, outputTokens = 0, costUsd = 0 } = this.usage ?? {}
    this.usage = {
      inputTokens: inputTokens + more.inputTokens,
      outputTokens: outputTokens + more.outputTokens,
      costUsd: costUsd + more.costUsd,
    }
  }

  private timeOutAfter(ms: number): void {
    const error = `timed out after ${this.signal.timeoutMs / 1000}s; raise the timeout if it needs longer`
    const wait = Math.min(ms, LONGEST_TIMER_MS)
    this.timer = setTimeout(() => (ms > wait ? this.timeOutAfter(ms - wait) : this.halt('failed', error)), wait)
  }

  /** Tells the role to stop. */
  halt(outcome: 'failed' | 'stopped', error: string): void {
    if (this.halted) return
    const ending = { outcome, error }
    this.halted = ending
    if (!this.call) return
    this.engine.send({ type: 'cancel', call: this.call, reason: error, timedOut: outcome === 'failed' })
    clearTimeout(this.timer)
    this.timer = setTimeout(() => {
      this.engine.bus.warn(`role "${this.signal.role}" ignores its abort signal, and is left running`)
      this.end?.(ending)
    }, RETURN_GRACE_MS)
  }

  output(): string | undefined {
    return this.written ? tail(this.written, MAX_OUTPUT) : undefined
  }

  attempt({ outcome, error, retryAfterMs }: Ending): Fields {
    const endedAt = Date.now()
    return {
      outcome,
      error,
      retryAfterMs: retryAfterMs || undefined,
      worker: this.engine.name,
      startedAt: this.startedAt || endedAt,
      endedAt,
      usage: this.usage,
      output: this.output(),
      logs: this.logs,
    }
  }
}
