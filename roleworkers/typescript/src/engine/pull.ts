// Pulls signals, and never asks for more than there are free slots, so that a busy worker leaves work to others.
import { setTimeout as sleep, setImmediate as turn } from 'node:timers/promises'
import { type Msg, nanos } from '@nats-io/transport-node'
import type { ServedRole } from '../channel.js'
import { type Bus, BusError, hasCode } from './bus.js'

// How long one pull stands. It reserves slots, so where roles share them an idle role must give them back soon.
const ONLY_ROLE_MS = 1000
const SLOTS_FREE_MS = 250
const NO_SLOTS_FREE_MS = 50
const ACK_WAIT_MS = 15_000
const CONSUMER_EXISTS = 10148

/** The steps that may run at once. Those who wait are served in turn. */
export class Slots {
  private readonly waiting: (() => void)[] = []

  constructor(public free: number) {}

  async take(most: number): Promise<number> {
    let taken = 0
    if (!this.free) {
      await new Promise<void>((resolve) => this.waiting.push(resolve))
      await turn() // Slots come free in bursts, and one request can ask for them all.
      taken = 1
    }
    const more = Math.min(most - taken, this.free)
    this.free -= more
    return taken + more
  }

  release(count = 1): void {
    for (this.free += count; this.free > 0 && this.waiting.length; this.free--) this.waiting.shift()?.()
  }
}

/** Pulls for one role. Each signal comes with a slot, which its taker releases. */
export class Puller {
  /** The slots of the pull that is open. */
  reserved = 0
  stopped = false
  private readonly stream: string
  private readonly name: string
  private maxBatch = 512
  private backlog = 0

  constructor(
    private readonly bus: Bus,
    private readonly slots: Slots,
    private readonly role: ServedRole,
    private readonly onlyRole: boolean,
    private readonly take: (msg: Msg) => void,
  ) {
    this.stream = bus.stream('QUEUE')
    this.name = `${role.token}@${role.queue}`
  }

  async run(): Promise<void> {
    while (!this.stopped) {
      await this.bus.retry(`use the stream ${this.stream}, which a moderator creates`, () => this.createConsumer())
      try {
        while (!this.stopped) await this.pull()
      } catch {
        await sleep(250) // The consumer may have gone with its server, or with the queue.
      }
    }
  }

  private async createConsumer(): Promise<void> {
    const { bus, role, stream, name } = this
    await bus.untilClaimsBegin()
    const config = {
      durable_name: name,
      filter_subject: `${bus.prefix}.signal.${role.queue}.${role.token}.>`,
      deliver_policy: 'all',
      ack_policy: 'explicit',
      ack_wait: nanos(ACK_WAIT_MS),
      max_ack_pending: -1,
      max_deliver: -1,
      max_waiting: 1 << 16,
    }
    const request = JSON.stringify({ stream_name: stream, config, action: 'create' })
    try {
      await bus.call(`$JS.API.CONSUMER.CREATE.${stream}.${name}.${config.filter_subject}`, request)
    } catch (error) {
      if (!hasCode(error, CONSUMER_EXISTS)) throw error
    }
  }

  private async pull(): Promise<void> {
    const { bus, slots, onlyRole, maxBatch } = this
    await bus.untilClaimsBegin()
    const expires = nanos(onlyRole ? ONLY_ROLE_MS : slots.free ? SLOTS_FREE_MS : NO_SLOTS_FREE_MS)
    this.reserved = await slots.take(onlyRole ? maxBatch : Math.min(this.backlog || 1, maxBatch))
    this.backlog = 0
    let status: string
    try {
      if (this.stopped) return
      const api = `$JS.API.CONSUMER.MSG.NEXT.${this.stream}.${this.name}`
      status = await bus.callBatch(api, { batch: this.reserved, expires }, (msg) => this.onSignal(msg))
    } finally {
      slots.release(this.reserved)
      this.reserved = 0
    }
    const limit = /^409 Exceeded MaxRequestBatch of (\d+)/.exec(status)
    if (limit) this.maxBatch = Number(limit[1])
    if (limit || !status || status.startsWith('408')) return
    const routine = /503|Shutdown|Leadership Change|Consumer Deleted/.test(status)
    if (!routine) bus.warn(`the server refuses to deliver signals: ${status}`)
    throw new BusError(status)
  }

  private onSignal(msg: Msg): void {
    const ack = msg.reply?.split('.') ?? []
    this.backlog = Number(ack[ack.length === 9 ? 8 : 10])
    this.reserved--
    this.take(msg)
  }
}
