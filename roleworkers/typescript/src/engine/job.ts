import { setTimeout as sleep } from 'node:timers/promises'
import type { Ending } from '../channel.js'
import { said, Unavailable } from './bus.js'
import type { Engine } from './engine.js'
import { Play } from './play.js'
import type { Delivery } from './pull.js'
import type { LogWatch } from './store.js'
import { encode, type Fields, KEEP_ALIVE_MS, Newer, type Signal } from './wire.js'

// After the bus comes back, every holder has reconnected within this time.
const RECONNECT_MS = 4000
// A holder that was busy or briefly cut off has this long to speak up.
const ASK_MS = 2000
const START_MS = 400 // A new worker waits less, since it rarely starts just as the bus comes back.
const MAX_DELAY_MS = 1000 // A signal that took longer to reach the queue may have been overtaken by a repeat.
const ASK_EVERY_MS = 200
// A step that is over in a moment needs none of a holder's duties, so they begin only after a delay.
const ANNOUNCE_RUNNING_MS = 10
const ANNOUNCE_WORKING_MS = 1000

const ACK = Buffer.from('+ACK')

/** One dispatch, from its signal until its result is in the log. */
export class Job {
  readonly play: Play
  /** When a holder's duties begin; 0 while it is still asking who holds the dispatch. */
  due = 0
  holding = false
  /** Set once the role is over. */
  private result: Uint8Array | undefined
  /** The result has been in the queue. */
  private stored = false
  /** The log has closed the dispatch. */
  private settled = false
  private dropped = false
  private hinted = false
  private wake: (() => void) | undefined

  constructor(
    private readonly engine: Engine,
    readonly signal: Signal,
    post: number,
    /** Of the latest delivery; empty once it is acked. */
    private ack: string,
  ) {
    this.play = new Play(engine, signal, post, () => engine.watching(signal.thread, (watch) => this.check(watch)))
  }

  async run(delivery: Delivery): Promise<void> {
    const { engine, signal } = this
    const { link } = engine.bus
    // A server that was killed forgets its last deliveries, so an old signal may be a repeat and not look like one.
    // A worker that started after that cannot know of it, but meets those signals first.
    const old =
      !link || (delivery.published < link.since && (link.reconnected || performance.now() - link.began < RECONNECT_MS))
    const overtaken = signal.issuedAt > 0 && delivery.published - signal.issuedAt > MAX_DELAY_MS
    if (delivery.redelivered || delivery.late || signal.again || overtaken || old) {
      const found = await engine.watching(signal.thread, (watch) => this.look(delivery, watch))
      if (found === 'answered') this.acknowledge()
      // Unacked, it comes round again, and by then the holder may have died.
      if (found !== "nobody's") return this.drop()
      if (delivery.redelivered) {
        engine.bus.warn(`the worker of step ${signal.step} of thread ${signal.thread} is gone`)
        this.settled = true // No receipt comes for a death.
        return this.deliver({}, { outcome: 'lost', error: 'its worker died' })
      }
    }
    engine.announce(this, ANNOUNCE_WORKING_MS)
    const ending = await this.play.run(() => engine.announce(this, ANNOUNCE_RUNNING_MS))
    engine.announce(this, ANNOUNCE_WORKING_MS)
    await this.deliver(ending, this.play.attempt(ending))
  }

  /**
   * Finds out what has become of a dispatch that may have been delivered before. A result goes from its holder to
   * the queue to the log, so looking in that order misses none.
   */
  private async look(delivery: Delivery, watch: LogWatch): Promise<'held' | 'answered' | "nobody's"> {
    const { bus, store } = this.engine
    const first = bus.link
    for (const began = performance.now(); !this.play.halted; await sleep(ASK_EVERY_MS)) {
      const [link, now] = [bus.link, performance.now()]
      if (link !== first) break // Another may have the signal by now, and two who look at once both find nobody.
      try {
        if (await store.held(this.signal)) break
        if ((await store.pending(this.signal)) || (await watch.closed(this.signal))) return 'answered'
        const askedEnough = !delivery.redelivered || now - began > ASK_MS
        const settling = delivery.redelivered || this.signal.again || link?.reconnected ? RECONNECT_MS : START_MS
        if (link && link === bus.link && now - link.began > settling && askedEnough) return "nobody's"
      } catch (error) {
        if (error instanceof Newer) break
        bus.complain(`cannot tell whether a step has run; trying again: ${said(error)}`)
      }
    }
    return 'held'
  }

  /** Puts the result into the queue, however long that takes, and acks. */
  private async deliver(ending: Ending, attempt: Fields): Promise<void> {
    const { bus, store } = this.engine
    while (!this.stored) {
      try {
        const content = ending.content ? await store.put(this.signal.thread, ending.content) : undefined
        const meta = ending.meta ? await store.put(this.signal.thread, ending.meta) : undefined
        this.result = encode({ content, meta, attempt })
        await bus.put(this.signal.reply, this.result)
        this.stored = true
      } catch (error) {
        bus.complain(`cannot store a result; trying again: ${said(error)}`)
        if (!(error instanceof Unavailable)) await sleep(1000)
      }
    }
    this.acknowledge()
    if (this.settled) this.drop()
    else this.engine.announce(this, KEEP_ALIVE_MS)
  }

  /** Takes over another delivery of the job's signal. */
  adopt(ack: string): void {
    this.ack = ack
    if (this.stored) this.acknowledge()
  }

  private acknowledge(): void {
    if (this.ack) this.engine.bus.send(this.ack, ACK) // A lost ack is a redelivery, which finds the result.
    this.ack = ''
  }

  keepAlive(): void {
    if (this.ack) this.engine.bus.send(this.ack, '+WPI')
  }

  /** Takes a receipt, which can overtake the queue's own acknowledgement. */
  recorded(): void {
    if (this.result) this.settle()
  }

  /** Notes that the log has closed the dispatch. What a stopped role has to report is delivered all the same. */
  private settle(): void {
    this.settled = true
    if (this.stored) this.drop()
    else this.play.halt('stopped', 'the step was cancelled')
  }

  private drop(): void {
    if (this.dropped) return
    this.dropped = true
    if (this.holding) this.engine.bus.forget(this.holderSubject())
    this.prompt()
    this.engine.forget(this)
  }

  /** Has a holder check the log now. */
  prompt(): void {
    this.hinted = true
    this.wake?.()
  }

  private holderSubject(): string {
    return `${this.engine.bus.prefix}.holder.${this.signal.thread}.${this.signal.dispatch}`
  }

  /** Answers for the dispatch, watches the log, and sees that the queue keeps the result. */
  async hold(watch: LogWatch): Promise<void> {
    const { engine, play } = this
    this.holding = true
    engine.bus.listen(this.holderSubject(), (msg) => {
      if (!msg.reply) this.prompt()
      else engine.respond(msg, { worker: engine.name, startedAt: play.startedAt, output: play.output() })
    })
    while (!this.dropped) {
      this.hinted = false
      await this.check(watch) // At first too: a cancel may have come before we listened.
      if (this.hinted) continue
      const timer = setTimeout(() => this.prompt(), KEEP_ALIVE_MS)
      await new Promise<void>((resolve) => {
        this.wake = resolve
      })
      clearTimeout(timer)
    }
  }

  private async check(watch: LogWatch): Promise<void> {
    try {
      if (await watch.closed(this.signal)) this.settle()
      // It changes nothing unless the queue lost it.
      else if (this.result && this.stored && !this.dropped) await this.engine.bus.put(this.signal.reply, this.result)
    } catch {
      // The next keep-alive looks again.
    }
  }
}
