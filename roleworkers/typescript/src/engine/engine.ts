import { randomBytes } from 'node:crypto'
import { hostname } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Msg } from '@nats-io/transport-node'
import type { Ending, ServedRole, Setup, ToEngine, ToRoles } from '../channel.js'
import { escapeName } from '../limits.js'
import { Bus, messageOf } from './bus.js'
import { Dialer } from './dialer.js'
import { Job, type Shared } from './job.js'
import { Puller, Slots } from './pull.js'
import { Store } from './store.js'
import { ThreadCache } from './threads.js'
import { checkSignal, decode, decodeSignal, Newer, type Signal, text } from './wire.js'

const RENEW_EVERY_MS = 5000
const POLL_MS = 20
// At the end the last results are in the queue. A moderator has this long to record them.
const RECEIPT_WAIT_MS = 2000
// After an abort, what was stopped has this long to be reported.
const ABORT_GRACE_MS = 5000
const ABORTED: Ending = { outcome: 'stopped', error: 'the worker was stopped' }

/** The worker's loop: it makes a job of each signal, and sees them all to their end. */
export class Engine {
  private readonly name = `${hostname().split('.')[0]}-${process.pid}-${randomBytes(3).toString('hex')}`.toLowerCase()
  private readonly bus: Bus
  private readonly shared: Shared
  private readonly slots: Slots
  private readonly pullers: Puller[]
  /** By thread and dispatch. */
  private readonly jobs = new Map<string, Job>()
  /** By id. A job stays here while its role runs, even after its dispatch has closed. */
  private readonly calls = new Map<number, Job>()
  /** The jobs that take a slot, and their roles. */
  private readonly running = new Map<Job, ServedRole>()
  private lastCall = 0
  private stopping = false
  private aborted = false

  constructor(
    private readonly setup: Setup,
    private readonly toRoles: (message: ToRoles) => void,
  ) {
    const { settings, roles } = setup
    this.bus = new Bus(settings.prefix, new Dialer(settings), (message) => toRoles({ type: 'warn', message }))
    const store = new Store(this.bus)
    this.shared = { worker: this.name, bus: this.bus, store, threads: new ThreadCache(store), toRoles }
    this.slots = new Slots(settings.concurrency)
    const only = roles.length === 1
    this.pullers = roles.map((role) => new Puller(this.bus, this.slots, role, only, (msg) => this.take(role, msg)))
  }

  /** Serves until it sends "over". The main thread then ends this one, with all its timers. */
  start(): void {
    const { bus, setup } = this
    bus.listen(`${bus.prefix}.receipt.${escapeName(this.name)}`, (msg) => this.onReceipt(msg))
    bus.listen(`${bus.prefix}.rollcall`, (msg) => {
      for (const queue of new Set(setup.roles.map((role) => role.queue))) this.sendPresence(msg, queue)
    })
    for (const { queue, token } of setup.roles) {
      bus.listen(`${bus.prefix}.worker.${queue}.${token}`, (msg) => this.sendPresence(msg, queue))
    }
    for (const puller of this.pullers) void puller.run()
    setInterval(() => this.renew(), RENEW_EVERY_MS)
    bus.stayConnected(() => this.renew()).catch((error) => this.toRoles({ type: 'over', error: messageOf(error) }))
  }

  receive(message: ToEngine): void {
    if (message.type === 'stop') void this.stop()
    else if (message.type === 'abort') this.abort()
    else this.calls.get(message.call)?.take(message)
  }

  private async stop(): Promise<void> {
    if (this.stopping) return
    this.stopping = true
    for (const puller of this.pullers) puller.stopped = true
    // An open pull is waited for, because a signal that is delivered to nobody is stuck until its ack wait ends.
    while (this.running.size || this.pullers.some((puller) => puller.reserved)) await sleep(POLL_MS)
    for (const job of this.calls.values()) job.abandon()
    const deadline = performance.now() + RECEIPT_WAIT_MS
    while (this.calls.size && performance.now() < deadline) await sleep(POLL_MS)
    for (const job of this.jobs.values()) job.renew()
    await this.bus.flush()
    this.toRoles({ type: 'over' })
  }

  private abort(): void {
    this.aborted = true
    for (const job of this.jobs.values()) job.stop(ABORTED)
    setTimeout(() => this.toRoles({ type: 'over' }), ABORT_GRACE_MS)
    void this.stop()
  }

  private take(role: ServedRole, { subject, data, reply = '' }: Msg): void {
    let signal: Signal
    try {
      signal = decodeSignal(data)
      checkSignal(signal, subject, this.bus.prefix, role.name)
    } catch (error) {
      if (error instanceof Newer) {
        this.bus.warn(`leaving ${subject} for a newer process: ${error.message}`)
      } else {
        this.bus.warn(`dropping ${subject}, which cannot be read: ${messageOf(error)}`)
        this.bus.send(reply, '+TERM')
      }
      this.slots.release()
      return
    }
    void this.runJob(role, signal, reply)
  }

  private async runJob(role: ServedRole, signal: Signal, ack: string): Promise<void> {
    const key = `${signal.thread}.${signal.dispatch}`
    if (signal.isMerge || this.jobs.has(key)) {
      // A merge is for a worker that has the thread's files.
      this.bus.send(ack, signal.isMerge ? `-NAK {"delay":${Math.round(1e8 + Math.random() * 9e8)}}` : '+ACK')
      return this.slots.release()
    }
    const id = ++this.lastCall
    const job = new Job(this.shared, id, signal, this.setup.roles.indexOf(role))
    if (this.aborted) job.stop(ABORTED)
    this.jobs.set(key, job)
    this.calls.set(id, job)
    this.running.set(job, role)
    await job.run(ack)
    this.running.delete(job)
    this.slots.release()
    await job.hold()
    this.jobs.delete(key)
    await job.reportLate()
    this.calls.delete(id)
  }

  private renew(): void {
    for (const job of this.jobs.values()) {
      job.renew()
      void job.watch()
    }
  }

  private onReceipt(msg: Msg): void {
    try {
      const receipt = decode(msg.data)
      const thread = text(receipt, 'thread')
      for (const dispatch of receipt.dispatches as number[]) this.jobs.get(`${thread}.${dispatch}`)?.onReceipt()
    } catch {
      // A receipt only saves reading the log.
    }
  }

  private sendPresence(request: Msg, queue: string): void {
    const { concurrency } = this.setup.settings
    const roles = this.setup.roles.flatMap((role) => (role.queue === queue ? [role.name] : [])).sort()
    const running: Record<string, number> = Object.create(null)
    for (const role of this.running.values())
      if (role.queue === queue) running[role.name] = (running[role.name] ?? 0) + 1
    this.bus.respond(request, { id: this.name, queue, roles, concurrency, busy: this.running.size, running })
  }
}
