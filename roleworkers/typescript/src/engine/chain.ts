import type { ChainUpdate, Fetched } from '../channel.js'
import { Missing, type Store } from './store.js'
import type { Signal, WireMessage } from './wire.js'

const CACHED_THREADS = 1 << 14
const CACHED_BYTES = 64 << 20
const MESSAGE_OVERHEAD = 128

interface Chain {
  id: number
  /** The main thread has this many messages, which are all those up to the record at seq. */
  count: number
  seq: number
  size: number
}

/** Knows which chains the main thread keeps, so that a step reads only the messages that came since the last one. */
export class Chains {
  private readonly cache = new Map<string, Chain>()
  private size = 0
  private ids = 0

  constructor(
    private readonly store: Store,
    private readonly forget: (id: number) => void,
  ) {}

  /** Calls send with what the main thread lacks of a signal's chain. Send must pass that on, or throw. */
  async update(signal: Signal, send: (update: ChainUpdate | undefined) => Promise<void>): Promise<void> {
    if (!signal.last) return send(undefined)
    const cached = this.checkOut(signal.thread)
    if (cached) {
      let kept = false
      try {
        kept = await this.extend(cached, signal, signal.last, send)
      } finally {
        if (!kept) this.forget(cached.id) // It is no use for a thread that was removed and imported again.
      }
      if (kept) return
    }
    if (await this.extend({ id: ++this.ids, count: 0, seq: 0, size: 0 }, signal, signal.last, send)) return
    throw new Missing(
      `the log of thread ${signal.thread} does not have the ${signal.round + 1} messages that its signal speaks of`,
    )
  }

  private async extend(
    chain: Chain,
    signal: Signal,
    last: WireMessage,
    send: (u: ChainUpdate) => Promise<void>,
  ): Promise<boolean> {
    const { thread, round } = signal
    const gap: WireMessage[] = chain.count === round ? [last] : []
    if (chain.count < round) {
      for await (const { seq, events } of this.store.read(thread, chain.seq, signal.seq)) {
        for (const { message } of events) if (message && seq <= signal.seq) gap.push(message)
      }
    }
    if (chain.count + gap.length !== round + 1) return false
    const added: Fetched[] = []
    for (const message of gap) {
      const content = await this.store.fetch(thread, message.content)
      const meta = await this.store.fetch(thread, message.meta)
      added.push([message.role, content, meta, message.timestamp])
      chain.size += content.length + meta.length + MESSAGE_OVERHEAD
    }
    chain.count = round + 1
    chain.seq = signal.seq
    await send({ id: chain.id, added })
    this.checkIn(thread, chain)
    return true
  }

  /** Takes a chain out of the cache, so that one job has it to itself. */
  private checkOut(thread: string): Chain | undefined {
    const chain = this.cache.get(thread)
    this.cache.delete(thread)
    this.size -= chain?.size ?? 0
    return chain
  }

  private evict(thread: string): void {
    const chain = this.checkOut(thread)
    if (chain) this.forget(chain.id)
  }

  private checkIn(thread: string, chain: Chain): void {
    this.evict(thread)
    this.cache.set(thread, chain)
    this.size += chain.size
    if (this.cache.size <= CACHED_THREADS && this.size <= CACHED_BYTES) return
    // An eighth goes at once, because finding a Map's oldest entry steps over all that were deleted before it.
    for (const oldest of this.cache.keys()) {
      if (oldest === thread || (this.cache.size <= CACHED_THREADS * 0.875 && this.size <= CACHED_BYTES * 0.875)) break
      this.evict(oldest)
    }
  }
}
