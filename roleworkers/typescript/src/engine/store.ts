// Reads and writes what the streams hold: logs, large content, and results on their way.
import { setTimeout as sleep } from 'node:timers/promises'
import type { Msg } from '@nats-io/transport-node'
import { MAX_CONTENT, sha256 } from '../limits.js'
import { type Bus, BusError, retry, status, Unavailable } from './bus.js'
import { type Blob, decode, decodeEvents, type Event, Newer, type Signal } from './wire.js'

const MAX_INLINE = 64 << 10
const CHUNK_SIZE = 512 << 10
const NO_MESSAGE = 10037

interface Stored {
  seq: number
  data: Uint8Array
}

/** A thread, or some of its content, is gone. */
export class Missing extends Error {}

export class Store {
  constructor(private readonly bus: Bus) {}

  // This asks the leader. A direct get on a replica can miss an acknowledged write.
  private async last(stream: string, subject: string, tries = 5): Promise<Stored | undefined> {
    try {
      const api = `$JS.API.STREAM.MSG.GET.${this.bus.stream(stream)}`
      const request = JSON.stringify({ last_by_subj: subject })
      const { message } = await this.bus.call<{ message: { seq: number; data?: string } }>(api, request)
      return { seq: message.seq, data: Buffer.from(message.data ?? '', 'base64') }
    } catch (error) {
      if (!(error instanceof BusError && error.code === NO_MESSAGE)) throw error
      if (stream === 'QUEUE' || tries === 1) return undefined
      // It should be there, and a leader that was frozen answers until it learns that it is deposed.
      await sleep(400)
      return this.last(stream, subject, tries - 1)
    }
  }

  private async batch(subject: string, after: number): Promise<{ found: Stored[]; more: boolean }> {
    const request = JSON.stringify({ seq: after + 1, next_by_subj: subject, batch: 512, max_bytes: 2 << 20 })
    const batch: Msg[] = []
    const end = await this.bus.request(`$JS.API.DIRECT.GET.${this.bus.stream('LOG')}`, request, undefined, batch)
    if (!end || ![204, 404].includes(status(end))) throw new Unavailable('the log does not answer')
    const found: Stored[] = []
    for (const { headers, data } of batch) {
      // Each message names the one before, which shows up any that a route dropped.
      if (headers?.get('Nats-Last-Sequence') !== String(found.at(-1)?.seq ?? 0)) {
        throw new Unavailable('part of a read from the log was lost')
      }
      found.push({ seq: Number(headers.get('Nats-Sequence')), data })
    }
    return { found, more: found.length > 0 && end.headers?.get('Nats-Num-Pending') !== '0' }
  }

  /** Yields the records that follow after, at least up to until or else to the last one acknowledged. */
  async *read(thread: string, after: number, until = 0): AsyncGenerator<{ seq: number; events: Event[] }> {
    const subject = `${this.bus.prefix}.log.${thread}`
    for (let doubts = 1; ; ) {
      const { found, more } = await retry(() => this.batch(subject, after))
      for (const { seq, data } of found) {
        after = seq
        yield { seq, events: decodeEvents(data) }
      }
      if (until && after >= until) return
      if (more) continue
      const last = await this.last('LOG', subject)
      if (!last) throw new Missing(`thread ${thread} is gone`)
      if (last.seq <= after) {
        if (!until || doubts++ === 5) return
        await sleep(400) // The record at until should be there; see last.
        continue
      }
      until = last.seq
      await sleep(10) // The replica that answered is behind.
    }
  }

  /** Returns text as an envelope holds it, after storing it apart if it is long. */
  async put(thread: string, text: string): Promise<Blob> {
    if (Buffer.byteLength(text) <= MAX_INLINE) return text
    const data = Buffer.from(text)
    const hash = sha256(data)
    for (let chunk = 0; chunk * CHUNK_SIZE < data.length; chunk++) {
      const piece = data.subarray(chunk * CHUNK_SIZE, (chunk + 1) * CHUNK_SIZE)
      const subject = `${this.bus.prefix}.content.${thread}.${hash}.${chunk}`
      // A cluster also says that it has a chunk that it has only proposed, and may never commit.
      while (!(await this.bus.put(subject, piece)) && !(await this.last('CONTENT', subject)));
    }
    return { sha256: hash, size: data.length }
  }

  async fetch(thread: string, blob: Blob): Promise<string> {
    if (typeof blob === 'string') return blob
    if (blob.size > MAX_CONTENT) throw new Missing(`the content is over the limit of ${MAX_CONTENT >> 20} MiB`)
    const pieces: Uint8Array[] = []
    for (let chunk = 0; chunk * CHUNK_SIZE < blob.size; chunk++) {
      const found = await this.last('CONTENT', `${this.bus.prefix}.content.${thread}.${blob.sha256}.${chunk}`)
      if (!found) break
      pieces.push(found.data)
    }
    const data = Buffer.concat(pieces)
    if (sha256(data) !== blob.sha256) {
      throw new Missing(`thread ${thread}: stored content is missing or damaged: ${blob.sha256}`)
    }
    return data.toString()
  }

  /** Asks whether a worker holds the dispatch. */
  async held({ thread, dispatch }: Signal): Promise<boolean> {
    return isEnvelope(await this.bus.request(`${this.bus.prefix}.holder.${thread}.${dispatch}`, '', 2000))
  }

  /** Says whether the dispatch's result waits in any inbox. */
  async pending({ thread, dispatch }: Signal): Promise<boolean> {
    return isEnvelope(await this.last('QUEUE', `${this.bus.prefix}.result.*.${thread}.${dispatch}`))
  }
}

function isEnvelope(found: { data: Uint8Array } | undefined): boolean {
  try {
    return found !== undefined && Boolean(decode(found.data))
  } catch (error) {
    return error instanceof Newer
  }
}

/** Follows one thread's log for all of a worker's jobs of it, so that a wide fan-out reads each record once. */
export class LogWatch {
  users = 0
  private turn: Promise<unknown> = Promise.resolve()
  // The records in (from, to] have been read.
  private from = Number.POSITIVE_INFINITY
  private to = 0
  private readAt = 0
  private readonly ended = new Set<number>()

  constructor(private readonly store: Store) {}

  /** Says whether the log has closed the signal's dispatch, or is gone. */
  closed(signal: Signal): Promise<boolean> {
    const asked = performance.now()
    const answer = this.turn.then(() => this.read(signal, asked))
    this.turn = answer.catch(() => {})
    return answer
  }

  private async read(signal: Signal, asked: number): Promise<boolean> {
    if (signal.seq < this.from) [this.from, this.to, this.readAt] = [signal.seq, signal.seq, 0]
    // A read that began after we asked serves us too.
    if (this.ended.has(signal.dispatch) || this.readAt > asked) return this.ended.has(signal.dispatch)
    const began = performance.now()
    try {
      for await (const { seq, events } of this.store.read(signal.thread, this.to)) {
        for (const { type, dispatch } of events) {
          if (type === 'thread_deleted') return true
          if (type !== 'step_dispatched') this.ended.add(dispatch)
        }
        this.to = seq
      }
    } catch (error) {
      if (error instanceof Missing) return true
      throw error
    }
    this.readAt = began
    return this.ended.has(signal.dispatch)
  }
}
