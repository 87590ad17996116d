// A connection that is made again for ever, and requests that ride out the gaps.
import { setTimeout as sleep } from 'node:timers/promises'
import { createInbox, type Msg, type NatsConnection, type Subscription } from '@nats-io/transport-node'
import { type Dialer, Refused } from './dialer.js'
import type { Fields } from './wire.js'

const TRY_TIMEOUT_MS = 4000
const PATIENCE_MS = 5000
const POLL_MS = 100
// No such stream, JetStream is unavailable, not enabled yet, and another write is in flight.
const PASSING_CODES = [10059, 10008, 10076, 10164]

/** The bus refused a request. */
export class BusError extends Error {
  constructor(
    message: string,
    readonly code = 0,
  ) {
    super(message)
  }
}

/** The bus gave no answer. A write may have happened all the same. */
export class Unavailable extends BusError {}

/** One unbroken stretch of a connection. */
export interface Link {
  nc: NatsConnection
  reconnected: boolean
  /** When it began, by the wall clock and by performance.now. */
  since: number
  began: number
  subscriptions: Map<string, Subscription>
}

interface Waiting {
  resolve: (msg: Msg | undefined) => void
  deadline: number
  batch: Msg[] | undefined
}

export class Bus {
  link: Link | undefined
  private readonly inbox = `${createInbox()}.`
  private requests = 0
  private readonly listeners = new Map<string, (msg: Msg) => void>()
  private readonly waiting = new Map<string, Waiting>()
  private readonly complained = new Set<string>()

  constructor(
    readonly prefix: string,
    private readonly dialer: Dialer,
    readonly warn: (message: string) => void,
  ) {
    this.listen(`${this.inbox}*`, (msg) => {
      const batch = this.waiting.get(msg.subject)?.batch
      if (batch && !status(msg)) batch.push(msg)
      else this.resolve(msg.subject, msg)
    })
  }

  stream(name: string): string {
    return `${this.prefix.toUpperCase()}_${name}`
  }

  /** Warns of what keeps the worker from its work, but not at every try. */
  complain(message: string): void {
    if (this.complained.has(message)) return
    this.complained.add(message)
    setTimeout(() => this.complained.delete(message), 60_000)
    this.warn(message)
  }

  /** Ends only if the first connection is refused. */
  async stayConnected(onLink: () => void): Promise<never> {
    // One sweep for all requests costs far less than a timer for each.
    setInterval(() => this.expire(performance.now()), POLL_MS)
    for (let lost: number | undefined; ; ) {
      let nc: NatsConnection
      try {
        nc = await this.dialer.dial()
      } catch (error) {
        if (error instanceof Refused && lost === undefined && !this.dialer.embedded) throw error
        // A hand-over of the bus is routine.
        if (lost === undefined || performance.now() - lost > 2000) this.complain(`waiting for the bus: ${said(error)}`)
        await sleep(this.dialer.embedded ? POLL_MS : 250)
        continue
      }
      const reconnected = lost !== undefined
      this.link = { nc, reconnected, since: Date.now(), began: performance.now(), subscriptions: new Map() }
      for (const [subject, listener] of this.listeners) this.listen(subject, listener)
      onLink()
      void this.follow(nc)
      await nc.closed()
      this.link = undefined
      this.expire(Number.POSITIVE_INFINITY)
      lost = performance.now()
    }
  }

  private async follow(nc: NatsConnection): Promise<void> {
    this.dialer.noteCluster(nc.info?.connect_urls)
    for await (const news of nc.status()) {
      if (news.type === 'update') this.dialer.noteCluster(nc.info?.connect_urls)
      if (news.type === 'error') this.complain(`the bus reported an error: ${said(news.error)}`)
    }
  }

  /** Sends what is still buffered. Acks that are lost only cause a redelivery. */
  async flush(): Promise<void> {
    await Promise.race([this.link?.nc.flush().catch(() => {}), sleep(1000)])
  }

  /** Subscribes on this connection and on every later one. */
  listen(subject: string, listener: (msg: Msg) => void): void {
    this.listeners.set(subject, listener)
    if (!this.link || this.link.nc.isClosed()) return
    const callback = (error: Error | null, msg: Msg): void => {
      if (!error) listener(msg)
    }
    this.link.subscriptions.set(subject, this.link.nc.subscribe(subject, { callback }))
  }

  forget(subject: string): void {
    this.listeners.delete(subject)
    this.link?.subscriptions.get(subject)?.unsubscribe()
    this.link?.subscriptions.delete(subject)
  }

  /** Publishes now or never, and says which. */
  send(subject: string, data: Uint8Array | string, reply?: string): boolean {
    try {
      this.link?.nc.publish(subject, data, { reply })
      return this.link !== undefined
    } catch (error) {
      if (!this.link?.nc.isClosed()) this.complain(`cannot publish: ${said(error)}`)
      return false
    }
  }

  /** Sends a request. Its answer is what resolve is given, or undefined after the timeout or if the link breaks. */
  ask(subject: string, data: Uint8Array | string, reply: string, ms: number, batch?: Msg[]): Promise<Msg | undefined> {
    if (!this.send(subject, data, reply)) return Promise.reject(new Unavailable('the bus is not connected'))
    return new Promise((resolve) => this.waiting.set(reply, { resolve, deadline: performance.now() + ms, batch }))
  }

  resolve(reply: string, msg: Msg | undefined): void {
    this.waiting.get(reply)?.resolve(msg)
    this.waiting.delete(reply)
  }

  private expire(now: number): void {
    for (const [reply, { deadline }] of this.waiting) if (deadline <= now) this.resolve(reply, undefined)
  }

  /** Returns the answer, if one comes in time. With a batch, that is the status that ends it. */
  async request(
    subject: string,
    data: Uint8Array | string,
    ms = TRY_TIMEOUT_MS,
    batch?: Msg[],
  ): Promise<Msg | undefined> {
    const { link } = this
    const msg = await this.ask(subject, data, this.inbox + this.requests++, ms, batch)
    if (!msg && this.link !== link) throw new Unavailable('the connection to the bus broke')
    return msg
  }

  /** Makes a request that JetStream answers. */
  call<Answer = Fields>(subject: string, data: Uint8Array | string): Promise<Answer> {
    return retry(async () => {
      const msg = await this.request(subject, data)
      if (!msg || status(msg)) throw new Unavailable('JetStream does not answer')
      let answer: Answer & { error?: { code?: number; err_code?: number; description?: string } }
      try {
        answer = msg.json()
        if (!answer.error) return answer
      } catch {
        throw new Unavailable(`the answer on ${subject} was not from JetStream`)
      }
      const { code, err_code: detail = 0, description = '' } = answer.error
      const passing = PASSING_CODES.includes(detail) || code === 429 || /offline|closed/.test(description)
      throw new (passing ? Unavailable : BusError)(description, detail)
    })
  }

  /** Stores data on a subject that holds one message at most, and says whether this call was the one to. */
  async put(subject: string, data: Uint8Array): Promise<boolean> {
    try {
      await this.call(subject, data)
      return true
    } catch (error) {
      const full = error instanceof BusError && error.code === 10077
      if (!full || !error.message.includes('maximum messages per subject exceeded')) throw error
      return false
    }
  }
}

/** Repeats an operation for a few seconds while the bus is unavailable. */
export async function retry<T>(operation: () => Promise<T>): Promise<T> {
  const began = performance.now()
  for (let wait = 2; ; wait = Math.min(2 * wait, 250)) {
    try {
      return await operation()
    } catch (error) {
      if (!(error instanceof Unavailable) || performance.now() - began > PATIENCE_MS) throw error
    }
    await sleep(wait)
  }
}

/** Returns the code of a message that the server made up, or 0. */
export function status(msg: Msg): number {
  return msg.data.length ? 0 : (msg.headers?.code ?? 0)
}

export function said(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}
