// Caches what the worker has read of each thread's log, so that a step reads only the records that are new.
import type { Fetched } from '../channel.js'
import { Missing, type Store } from './store.js'
import type { Signal, WireMessage } from './wire.js'

const CACHED_BYTES = 64 << 20
const THREAD_OVERHEAD = 4096
const MESSAGE_OVERHEAD = 128
const DISPATCH_OVERHEAD = 64

/** One thread's chain, and which of its dispatches are closed. */
export class ThreadLog {
  private queue: Promise<unknown> = Promise.resolve()
  /** It has all messages up to the record at seq. */
  private cached = { chain: [] as Fetched[], seq: 0, size: 0 }
  /** The record that closed each dispatch, of those in (from, to]. */
  private readonly closedAt = new Map<number, number>()
  private deletedAt = 0
  private from = Number.POSITIVE_INFINITY
  private to = 0

  constructor(
    private readonly store: Store,
    private readonly thread: string,
  ) {}

  size(): number {
    return THREAD_OVERHEAD + this.cached.size + this.closedAt.size * DISPATCH_OVERHEAD
  }

  private locked<T>(read: () => Promise<T>): Promise<T> {
    const answer = this.queue.then(read)
    this.queue = answer.catch(() => {})
    return answer
  }

  /** Returns the chain that a signal's role is given. */
  async chain({ last, round, seq }: Signal): Promise<Fetched[]> {
    if (!last) return []
    return this.locked(async () => {
      // The cache is no use for a thread that was removed and imported again, so the second try does without.
      for (const { chain, seq: after, size } of [this.cached, { chain: [], seq: 0, size: 0 }]) {
        const messages = chain.length === round ? [last] : await this.messages(after, seq)
        if (chain.length + messages.length !== round + 1) continue
        const next = { chain: [...chain], seq, size }
        for (const message of messages) {
          const content = await this.store.fetch(this.thread, message.content)
          const meta = await this.store.fetch(this.thread, message.meta)
          next.chain.push([message.role, content, meta, message.timestamp])
          next.size += content.length + meta.length + MESSAGE_OVERHEAD
        }
        this.cached = next
        return next.chain
      }
      throw new Missing(`the log of thread ${this.thread} lacks some of the ${round + 1} messages of its chain`)
    })
  }

  private async messages(after: number, until: number): Promise<WireMessage[]> {
    const found: WireMessage[] = []
    for await (const { events } of this.store.read(this.thread, after, until)) {
      for (const { message } of events) if (message) found.push(message)
    }
    return found
  }

  /** Says whether the log has closed the signal's dispatch, or is gone. */
  async closed(signal: Signal): Promise<boolean> {
    try {
      const last = await this.store.lastSeq(this.thread)
      if (last <= signal.seq) return false
      return await this.locked(async () => {
        if (signal.seq < this.from) this.from = this.to = signal.seq
        for await (const { seq, events } of this.store.read(this.thread, this.to, last)) {
          for (const { type, dispatch } of events) {
            if (type === 'thread_deleted') this.deletedAt = seq
            if (type !== 'step_dispatched') this.closedAt.set(dispatch, seq)
          }
          this.to = seq
        }
        return Math.max(this.closedAt.get(signal.dispatch) ?? 0, this.deletedAt) > signal.seq
      })
    } catch (error) {
      if (error instanceof Missing) return true
      throw error
    }
  }
}

/** Keeps the logs that were used last. */
export class ThreadCache {
  private readonly logs = new Map<string, { log: ThreadLog; counted: number }>()
  private size = 0

  constructor(private readonly store: Store) {}

  /** Returns a thread's log, and counts it at the size that it has now. */
  get(thread: string): ThreadLog {
    const { log, counted } = this.logs.get(thread) ?? { log: new ThreadLog(this.store, thread), counted: 0 }
    this.logs.delete(thread)
    this.logs.set(thread, { log, counted: log.size() })
    this.size += log.size() - counted
    for (const [oldest, entry] of this.size > CACHED_BYTES ? this.logs : []) {
      if (this.size <= CACHED_BYTES || oldest === thread) break
      this.logs.delete(oldest)
      this.size -= entry.counted
    }
    return log
  }
}
