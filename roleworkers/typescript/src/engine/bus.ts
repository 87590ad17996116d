// A connection to the bus that is made again whenever it breaks, and the requests that go over it.
import { setTimeout as sleep } from 'node:timers/promises'
import { createInbox, type Msg, MsgHdrsImpl, type NatsConnection, type Subscription } from '@nats-io/transport-node'
import { type Dialer, Refused } from './dialer.js'
import { encode, type Fields } from './wire.js'

const TIMEOUT_MS = 4000
// A failure that ends sooner, such as a hand-over of the embedded bus, is not worth a warning.
const WARN_AFTER_MS = 3000
// A server that was killed can lose its newest claims. Their holders have this long to renew them.
const CLAIM_DELAY_AT_START_MS = 400
const CLAIM_DELAY_AT_RECONNECT_MS = 3000

type Headers = Record<string, string[]>

/** The bus refused a request, or gave no answer. Without an answer, a write may have happened all the same. */
export class BusError extends Error {
  constructor(
    message: string,
    readonly code = 0,
  ) {
    super(message)
  }
}

export class Bus {
  private nc: NatsConnection | undefined
  private claimsBegin = 0
  private readonly listeners = new Map<string, (msg: Msg) => void>()
  private readonly subscriptions = new Map<string, Subscription>()
  private readonly warned = new Set<string>()

  constructor(
    readonly prefix: string,
    private readonly dialer: Dialer,
    private readonly onWarning: (message: string) => void,
  ) {}

  stream(name: string): string {
    return `${this.prefix.toUpperCase()}_${name}`
  }

  /** Passes a message on at most once a minute. */
  warn(message: string): void {
    if (this.warned.has(message)) return
    this.warned.add(message)
    setTimeout(() => this.warned.delete(message), 60_000)
    this.onWarning(message)
  }

  /** Ends only if the first connection is refused. */
  async stayConnected(onConnect: () => void): Promise<never> {
    for (let lost = 0; ; ) {
      try {
        this.nc = await this.dialer.dial()
      } catch (error) {
        if (error instanceof Refused && !lost && !this.dialer.embedded) throw error
        if (!lost || performance.now() - lost > WARN_AFTER_MS) this.warn(`waiting for the bus: ${messageOf(error)}`)
        await sleep(250)
        continue
      }
      this.claimsBegin = performance.now() + (lost ? CLAIM_DELAY_AT_RECONNECT_MS : CLAIM_DELAY_AT_START_MS)
      for (const [subject, listener] of this.listeners) this.listen(subject, listener)
      onConnect()
      void this.followStatus(this.nc)
      await this.nc.closed()
      this.nc = undefined
      this.subscriptions.clear()
      lost = performance.now()
    }
  }

  private async followStatus(nc: NatsConnection): Promise<void> {
    this.dialer.noteCluster(nc.info?.connect_urls)
    for await (const status of nc.status()) {
      if (status.type === 'update') this.dialer.noteCluster(nc.info?.connect_urls)
      if (status.type === 'error') this.warn(`the bus reported an error: ${messageOf(status.error)}`)
    }
  }

  async untilClaimsBegin(): Promise<void> {
    while (!this.nc || performance.now() < this.claimsBegin) await sleep(100)
  }

  /** Sends what is still buffered. */
  async flush(): Promise<void> {
    await Promise.race([this.nc?.flush().catch(() => {}), sleep(1000)])
  }

  /** Subscribes on this connection and on every later one. A second call for a subject changes nothing. */
  listen(subject: string, listener: (msg: Msg) => void): void {
    this.listeners.set(subject, listener)
    if (!this.nc || this.nc.isClosed() || this.subscriptions.has(subject)) return
    const callback = (error: Error | null, msg: Msg): void => {
      if (!error) listener(msg)
    }
    this.subscriptions.set(subject, this.nc.subscribe(subject, { callback }))
  }

  forget(subject: string): void {
    this.listeners.delete(subject)
    this.subscriptions.get(subject)?.unsubscribe()
    this.subscriptions.delete(subject)
  }

  /** Publishes now or never. */
  send(subject: string, data: Uint8Array | string, headers?: Headers): void {
    try {
      this.nc?.publish(subject, data, { headers: headers && MsgHdrsImpl.fromRecord(headers) })
    } catch (error) {
      if (!this.nc?.isClosed()) this.warn(`cannot publish: ${messageOf(error)}`)
    }
  }

  /** Answers only into an inbox, so that a request cannot make this process write where its sender may not. */
  respond(request: Msg, answer: Fields): void {
    if (request.reply?.startsWith('_')) this.send(request.reply, encode(answer))
  }

  private async use<T>(request: (nc: NatsConnection) => Promise<T>): Promise<T> {
    if (!this.nc) throw new BusError('the bus is not connected')
    try {
      return await request(this.nc)
    } catch (error) {
      throw new BusError(`JetStream does not answer (${messageOf(error)})`)
    }
  }

  /** Makes one request that JetStream answers. */
  async call<Answer = Fields>(subject: string, data: Uint8Array | string, headers?: Headers): Promise<Answer> {
    type Refusal = { error?: { err_code?: number; description?: string } }
    const options = { timeout: TIMEOUT_MS, headers: headers && MsgHdrsImpl.fromRecord(headers) }
    const answer = await this.use(async (nc) => (await nc.request(subject, data, options)).json<Answer & Refusal>())
    if (answer.error) throw new BusError(answer.error.description ?? '', answer.error.err_code)
    return answer
  }

  /**
   * Gives take each message of a batch. Returns the status that ended it, such as "408 Request Timeout", which is
   * empty if the batch was full.
   */
  callBatch(subject: string, request: Fields & { batch: number }, take: (msg: Msg) => void): Promise<string> {
    return this.use(async (nc) => {
      const answers = nc.subscribe(createInbox())
      const timer = setTimeout(() => answers.unsubscribe(), TIMEOUT_MS)
      nc.publish(subject, JSON.stringify(request), { reply: answers.getSubject() })
      let left = request.batch
      try {
        for await (const msg of answers) {
          if (msg.headers?.code && !msg.data.length && !msg.reply)
            return `${msg.headers.code} ${msg.headers.description}`
          take(msg)
          if (--left === 0) return ''
        }
      } finally {
        clearTimeout(timer)
      }
      throw new Error('the batch did not end')
    })
  }

  /** Stores data on a subject that holds one message at most, and says whether this call was the one to. */
  async put(subject: string, data: Uint8Array): Promise<boolean> {
    try {
      await this.call(subject, data)
      return true
    } catch (error) {
      if (hasCode(error, 10077) && messageOf(error).includes('maximum messages per subject exceeded')) return false
      throw error
    }
  }

  /** Repeats an operation for as long as the bus fails it. */
  async retry<T>(what: string, operation: () => Promise<T>): Promise<T> {
    const began = performance.now()
    for (let wait = 2; ; wait = Math.min(2 * wait, 500)) {
      try {
        return await operation()
      } catch (error) {
        if (!(error instanceof BusError)) throw error
        if (performance.now() - began > WARN_AFTER_MS) this.warn(`cannot ${what}; trying again: ${error.message}`)
      }
      await sleep(wait)
    }
  }
}

export function hasCode(error: unknown, code: number): boolean {
  return error instanceof BusError && error.code === code
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}
