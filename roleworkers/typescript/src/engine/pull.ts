// Pulls signals, and never asks for more than there are free slots, so that a busy worker leaves work to others.
import { setTimeout as sleep, setImmediate as turn } from 'node:timers/promises'
import { JetStreamApiError, jetstreamManager } from '@nats-io/jetstream'
import { createInbox, type Msg, nanos } from '@nats-io/transport-node'
import type { Post } from '../channel.js'
import { type Bus, said, status } from './bus.js'
import { ACK_WAIT_MS } from './wire.js'

// How long one request for signals stands. It reserves slots, so where roles share them an idle one must let go soon.
const ALONE_MS = 1000
const SHARED_MS = 250
const CONTESTED_MS = 50
const GRACE_MS = 2000
const MOST = 512
const CONSUMER_EXISTS = 10148

export interface Delivery {
  subject: string
  data: Uint8Array
  ack: string
  redelivered: boolean
  published: number
  /** It may have lain unread, as in a process that was frozen, and so have gone to another since. */
  late: boolean
}

/** The steps that may run at once. Those who wait are served in turn. */
export class Slots {
  private readonly waiting: (() => void)[] = []

  constructor(public free: number) {}

  async take(most: number): Promise<number> {
    let taken = 0
    if (this.free <= 0) {
      await new Promise<void>((resolve) => this.waiting.push(resolve))
      await turn() // Slots come free in bursts, and one request can ask for them all.
      taken = 1
    }
    const more = Math.max(0, Math.min(most - taken, this.free))
    this.free -= more
    return taken + more
  }

  release(count = 1): void {
    for (this.free += count; this.free > 0 && this.waiting.length; this.free--) this.waiting.shift()?.()
  }
}

/** Pulls for one role. Each delivery comes with a slot, which its taker releases. */
export class Puller {
  /** The inbox of the request that stands, if one does. */
  reply = ''
  private readonly name: string
  private readonly inbox = `${createInbox()}.`
  private requests = 0
  private reserved = 0
  private backlog = 0
  /** By the wall clock, which goes on while a machine sleeps. */
  private due = 0
  /** Signals that may yet come for requests that were given up. */
  private overdue = 0
  private stopping = false

  constructor(
    private readonly bus: Bus,
    private readonly slots: Slots,
    private readonly post: Post,
    private readonly alone: boolean,
    private readonly take: (delivery: Delivery) => void,
  ) {
    this.name = `${post.token}@${post.queue}`
  }

  async run(): Promise<void> {
    this.bus.listen(`${this.inbox}*`, (msg) => this.onMessage(msg))
    while (!this.stopping) {
      // After a request that failed, the consumer may have gone with its server, or with the queue.
      if (await this.declare()) while (await this.fetch());
      await sleep(20)
    }
  }

  /** Asks for no more. A request is seen out, because a signal that is delivered to nobody waits out the ack wait. */
  stop(): void {
    this.stopping = true
  }

  private async declare(): Promise<boolean> {
    const { bus, post } = this
    if (!bus.link) return false
    try {
      const manager = await jetstreamManager(bus.link.nc, { checkAPI: false, timeout: 4000 })
      await manager.consumers.add(bus.stream('QUEUE'), {
        durable_name: this.name,
        filter_subject: `${bus.prefix}.signal.${post.queue}.${post.token}.>`,
        deliver_policy: 'all',
        ack_policy: 'explicit',
        ack_wait: nanos(ACK_WAIT_MS),
        max_ack_pending: -1,
        max_deliver: -1,
        max_waiting: 1 << 16,
      })
      return true
    } catch (error) {
      if (error instanceof JetStreamApiError && error.code === CONSUMER_EXISTS) return true
      if (bus.link?.nc.isClosed() === false)
        bus.complain(
          `waiting for stream ${bus.stream('QUEUE')}, which rondo serve or moderator creates if it is missing: ${said(error)}`,
        )
      await sleep(250)
      return false
    }
  }

  /** Makes one request, and says whether it ended as it should. */
  private async fetch(): Promise<boolean> {
    const expires = this.alone ? ALONE_MS : this.slots.free > 0 ? SHARED_MS : CONTESTED_MS
    this.reserved = await this.slots.take(this.alone ? MOST : Math.max(Math.min(this.backlog, MOST), 1))
    try {
      if (this.stopping) return false
      this.backlog = 0
      this.reply = this.inbox + this.requests++
      const subject = `$JS.API.CONSUMER.MSG.NEXT.${this.bus.stream('QUEUE')}.${this.name}`
      const request = `{"batch":${this.reserved},"expires":${nanos(expires)}}`
      this.due = Date.now() + expires + GRACE_MS
      const end = await this.bus.ask(subject, request, this.reply, expires + GRACE_MS).catch(() => undefined)
      if (end && status(end) === 408) this.overdue = 0
      else if (Date.now() >= this.due) this.overdue = Math.min(this.overdue + this.reserved, MOST)
      return end !== undefined && (status(end) === 0 || status(end) === 408)
    } finally {
      this.slots.release(this.reserved)
      this.reserved = 0
      this.reply = ''
    }
  }

  private onMessage(msg: Msg): void {
    const ack = msg.reply
    if (!ack?.startsWith('$JS.ACK.')) {
      this.bus.resolve(msg.subject, msg)
      return
    }
    const tokens = ack.split('.')
    const [delivered, , , published, pending] = tokens.slice(tokens.length === 9 ? 4 : 6)
    this.backlog = Number(pending)
    const late = this.overdue > 0 || Date.now() >= this.due
    this.overdue = Math.max(this.overdue - 1, 0)
    // One whose request was given up is run all the same, or it would count as a death.
    if (this.reserved === 0) this.slots.free--
    else if (--this.reserved === 0) this.bus.resolve(this.reply, msg)
    const { subject, data } = msg
    this.take({ subject, data, ack, redelivered: delivered !== '1', published: Number(published) / 1e6, late })
  }
}
