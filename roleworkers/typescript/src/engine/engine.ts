import { randomBytes } from 'node:crypto'
import { hostname } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Msg } from '@nats-io/transport-node'
import type { Post, Setup, ToEngine, ToRoles } from '../channel.js'
import { escapeName } from '../limits.js'
import { Bus, said } from './bus.js'
import { Chains } from './chain.js'
import { Dialer } from './dialer.js'
import { Job } from './job.js'
import type { Play } from './play.js'
import { type Delivery, Puller, Slots } from './pull.js'
import { LogWatch, Store } from './store.js'
import {
  checkSignal,
  decode,
  decodeSignal,
  encode,
  type Fields,
  KEEP_ALIVE_MS,
  Newer,
  type Signal,
  text,
} from './wire.js'

const TICK_MS = 20
// The last results are in the queue. A moderator has this long to make them safe.
const RECEIPT_WAIT_MS = 2000
// After an abort, what was stopped has this long to be reported.
const ABORT_GRACE_MS = 5000

/** The worker's loop: it makes a job of each signal, and sees them all to their end. */
export class Engine {
  readonly name = `${hostname().split('.')[0]}-${process.pid}-${randomBytes(3).toString('hex')}`.toLowerCase()
  readonly bus: Bus
  readonly store: Store
  readonly chains: Chains
  readonly calls = new Map<number, Play>()
  private readonly slots: Slots
  private readonly pullers: Puller[]
  private readonly jobs = new Map<string, Job>()
  private readonly watches = new Map<string, LogWatch>()
  private lastCall = 0
  private busy = 0
  private ticking = false
  private stopping = false
  private aborted = false

  constructor(
    private readonly setup: Setup,
    readonly send: (message: ToRoles) => void,
  ) {
    const { settings, posts } = setup
    this.bus = new Bus(settings.prefix, new Dialer(settings), (message) => send({ type: 'warn', message }))
    this.store = new Store(this.bus)
    this.chains = new Chains(this.store, (chain) => send({ type: 'forget', chain }))
    this.slots = new Slots(settings.concurrency)
    this.pullers = posts.map(
      (post, i) => new Puller(this.bus, this.slots, post, posts.length === 1, (d) => this.take(post, i, d)),
    )
  }

  /** Serves until it sends "over". The main thread then ends this one, with all its timers. */
  start(): void {
    const { bus } = this
    const queues = new Set(this.setup.posts.map((post) => post.queue))
    bus.listen(`${bus.prefix}.receipt.${escapeName(this.name)}`, (msg) => this.onReceipt(msg))
    bus.listen(`${bus.prefix}.rollcall`, (msg) => {
      for (const queue of queues) this.attend(msg, queue)
    })
    for (const { queue, token } of this.setup.posts) {
      bus.listen(`${bus.prefix}.worker.${queue}.${token}`, (msg) => this.attend(msg, queue))
    }
    for (const puller of this.pullers) void puller.run()
    setInterval(() => {
      for (const job of this.jobs.values()) job.keepAlive()
    }, KEEP_ALIVE_MS)
    bus.stayConnected(() => this.onLink()).catch((error) => this.send({ type: 'over', error: said(error) }))
  }

  receive(message: ToEngine): void {
    if (message.type === 'stop') void this.stop()
    else if (message.type === 'abort') this.abort()
    else this.calls.get(message.call)?.take(message)
  }

  private async stop(): Promise<void> {
    if (this.stopping) return
    this.stopping = true
    for (const puller of this.pullers) puller.stop()
    while (this.busy || this.pullers.some((puller) => puller.reply)) await sleep(TICK_MS)
    const deadline = performance.now() + RECEIPT_WAIT_MS
    while (this.busy || (this.jobs.size && performance.now() < deadline)) await sleep(TICK_MS)
    await this.bus.flush()
    this.send({ type: 'over' })
  }

  private abort(): void {
    this.aborted = true
    for (const job of this.jobs.values()) job.play.halt('stopped', 'the worker was stopped')
    setTimeout(() => this.send({ type: 'over' }), ABORT_GRACE_MS)
    void this.stop()
  }

  private take(post: Post, index: number, delivery: Delivery): void {
    const signal = this.read(post, delivery)
    const holder = signal && this.jobs.get(key(signal.thread, signal.dispatch))
    if (!signal || holder) {
      holder?.adopt(delivery.ack)
      this.slots.release()
      return
    }
    const job = new Job(this, signal, index, delivery.ack)
    this.jobs.set(key(signal.thread, signal.dispatch), job)
    if (this.aborted) job.play.halt('stopped', 'the worker was stopped')
    this.busy++
    void job.run(delivery).then(() => {
      this.busy--
      this.slots.release()
    })
  }

  private read(post: Post, { subject, data, ack }: Delivery): Signal | undefined {
    try {
      const signal = decodeSignal(data)
      checkSignal(signal, subject, this.bus.prefix, post.role)
      return signal
    } catch (error) {
      if (error instanceof Newer) {
        this.bus.warn(`leaving ${subject} for a newer process: ${error.message}`)
      } else {
        this.bus.warn(`dropping ${subject}, which cannot be read: ${said(error)}`)
        this.bus.send(ack, '+TERM')
      }
      return undefined
    }
  }

  /** Returns the number by which the main thread will speak of a call. */
  register(play: Play): number {
    this.calls.set(++this.lastCall, play)
    return this.lastCall
  }

  forget({ signal }: Job): void {
    this.jobs.delete(key(signal.thread, signal.dispatch))
  }

  /** Lends the watch of a thread's log, which lasts while anybody uses it. */
  async watching<T>(thread: string, use: (watch: LogWatch) => Promise<T>): Promise<T> {
    const watch = this.watches.get(thread) ?? new LogWatch(this.store)
    this.watches.set(thread, watch)
    watch.users++
    try {
      return await use(watch)
    } finally {
      if (--watch.users === 0) this.watches.delete(thread)
    }
  }

  /** Sets when a job's duties as a holder begin, unless they have. */
  announce(job: Job, delayMs: number): void {
    job.due = performance.now() + delayMs
    // One timer for all jobs costs far less than one for each.
    if (!this.ticking) setTimeout(() => this.tick(), TICK_MS)
    this.ticking = true
  }

  private tick(): void {
    const now = performance.now()
    this.ticking = false
    for (const job of this.jobs.values()) {
      if (!job.due || job.holding) continue
      if (job.due <= now) void this.watching(job.signal.thread, (watch) => job.hold(watch))
      else this.ticking = true
    }
    if (this.ticking) setTimeout(() => this.tick(), TICK_MS)
  }

  /** Has every job answer for its dispatch as soon as the bus is back, since that is when others ask. */
  private onLink(): void {
    for (const job of this.jobs.values()) {
      if (job.due) this.announce(job, 0)
      job.prompt()
      job.keepAlive()
    }
  }

  private onReceipt(msg: Msg): void {
    try {
      const receipt = decode(msg.data)
      const thread = text(receipt, 'thread')
      for (const dispatch of receipt.dispatches as number[]) this.jobs.get(key(thread, dispatch))?.recorded()
    } catch {
      // A receipt only saves reading the log.
    }
  }

  private attend(request: Msg, queue: string): void {
    const { posts, settings } = this.setup
    const roles = posts.flatMap((post) => (post.queue === queue ? [post.role] : [])).sort()
    this.respond(request, { id: this.name, queue, roles, concurrency: settings.concurrency, busy: this.busy })
  }

  /** Answers only into an inbox, so that a request cannot make this process write where its sender may not. */
  respond(request: Msg, answer: Fields): void {
    if (request.reply?.startsWith('_')) this.bus.send(request.reply, encode(answer))
  }
}

function key(thread: string, dispatch: number): string {
  return `${thread}.${dispatch}`
}
