// Reads and writes what the streams hold: claims, logs and large content.
import { setTimeout as sleep } from 'node:timers/promises'
import type { Msg } from '@nats-io/transport-node'
import { Recent, type Shared, share } from '../inputs.js'
import { MAX_CONTENT, sha256 } from '../limits.js'
import { type Bus, BusError, hasCode } from './bus.js'
import { type Blob, decodeEvents, type Event, encode, type Fields, holderName, type Signal } from './wire.js'

const MAX_INLINE = 64 << 10
const CHUNK_SIZE = 512 << 10
const NO_MESSAGE = 10037
const WRONG_LAST_SEQUENCE = 10071

interface Stored {
  seq: number
  data: Uint8Array
}

/** A thread, or some of its content, is gone. */
export class Missing extends Error {}

export class Store {
  private readonly shared = new Recent<Shared>()

  constructor(private readonly bus: Bus) {}

  /** Asks the stream's leader for a subject's newest message. A replica can miss an acknowledged write. */
  private async last(stream: string, subject: string, { tries = 5, atLeast = 0 } = {}): Promise<Stored | undefined> {
    const api = `$JS.API.STREAM.MSG.GET.${this.bus.stream(stream)}`
    const request = JSON.stringify({ last_by_subj: subject })
    for (let tried = 0; tried < tries; tried++) {
      // It should be there, and a leader that was frozen answers until it learns that it is deposed.
      if (tried) await sleep(400)
      try {
        const { message } = await this.bus.call<{ message: { seq: number; data?: string } }>(api, request)
        if (message.seq >= atLeast) return { seq: message.seq, data: Buffer.from(message.data ?? '', 'base64') }
      } catch (error) {
        if (!hasCode(error, NO_MESSAGE)) throw error
      }
    }
    return undefined
  }

  private claimSubject({ thread, dispatch }: Signal): string {
    return `${this.bus.prefix}.claim.${thread}.${dispatch}`
  }

  /** Claims a dispatch, and says whether the claim is this worker's. */
  async claim(signal: Signal, worker: string): Promise<boolean> {
    await this.bus.untilClaimsBegin()
    const subject = this.claimSubject(signal)
    const headers = { 'Nats-Expected-Last-Subject-Sequence': ['0'], 'Nats-TTL': ['10m'] }
    try {
      await this.bus.call(subject, encode({ worker }), headers)
      return true
    } catch (error) {
      // The claim that is there can be our own, from a try whose answer was lost.
      const found = hasCode(error, WRONG_LAST_SEQUENCE) && (await this.last('CLAIMS', subject, { tries: 1 }))
      if (!found) throw error
      return holderName(found.data) === worker
    }
  }

  renew(signal: Signal, holder: Fields): void {
    this.bus.send(this.claimSubject(signal), encode(holder), { 'Nats-TTL': ['10m'] })
  }

  /** Returns the sequence of a thread's newest record. */
  async lastSeq(thread: string, atLeast = 0): Promise<number> {
    const found = await this.last('LOG', `${this.bus.prefix}.log.${thread}`, { atLeast })
    if (!found) throw new Missing(`the log of thread ${thread} is missing or cut short`)
    return found.seq
  }

  /** Yields each record in (after, until]. */
  async *read(thread: string, after: number, until: number): AsyncGenerator<{ seq: number; events: Event[] }> {
    const subject = `${this.bus.prefix}.log.${thread}`
    while (after < until) {
      const batch: Msg[] = []
      const request = { seq: after + 1, next_by_subj: subject, batch: 512, max_bytes: 2 << 20 }
      await this.bus.callBatch(`$JS.API.DIRECT.GET.${this.bus.stream('LOG')}`, request, (msg) => batch.push(msg))
      if (!batch.length) {
        await this.lastSeq(thread, until)
        throw new BusError('the server that answered is behind on the log')
      }
      let previous = '0'
      for (const { headers, data } of batch) {
        // Each message names the one before, which shows up any that a route dropped.
        if (headers?.get('Nats-Last-Sequence') !== previous) throw new BusError('part of a read from the log was lost')
        previous = headers.get('Nats-Sequence')
        after = Number(previous)
        if (after > until) return
        yield { seq: after, events: decodeEvents(data) }
      }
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

  /** Is fetch for text that many steps are given. */
  async fetchShared(thread: string, blob: Blob): Promise<string | Shared> {
    if (typeof blob === 'string') return blob
    const hash = blob.sha256
    return this.shared.get(hash) ?? this.shared.keep(hash, share(hash, await this.fetch(thread, blob)))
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
}
