import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { Store } from '../dist/engine/store.js'
import { decode, decodeEvents, decodeSignal, encode, Malformed, Newer, text } from '../dist/engine/wire.js'
import { Worker } from '../dist/index.js'
import { parse, stringify } from '../dist/json.js'
import { ends, escapeName, sha256 } from '../dist/limits.js'

const vectors = JSON.parse(readFileSync(new URL('../../../schemas/vectors.json', import.meta.url)))
const bytes = (vector) => Buffer.from(vector.hex, 'hex')
const ofType = (list, ...types) => list.filter((vector) => types.includes(vector.type))
const withoutEmpty = (value) =>
  JSON.parse(JSON.stringify(value, (key, item) => (key && item?.length === 0 ? undefined : item || undefined)))

test('names are escaped as in the vectors', () => {
  for (const { name, token } of vectors.escape) assert.equal(escapeName(name), token)
})

test('signals and records are read as in the vectors', () => {
  for (const vector of ofType([...vectors.envelopes, ...vectors.tolerated], 'signal')) {
    const { v, ...used } = vector.value
    assert.deepEqual(withoutEmpty(decodeSignal(bytes(vector))), withoutEmpty(used), vector.name)
  }
  for (const vector of ofType(vectors.envelopes, 'record')) {
    const used = vector.value.events.map(({ type, dispatch, message }) => ({ type, dispatch, message }))
    assert.deepEqual(withoutEmpty(decodeEvents(bytes(vector))), withoutEmpty(used), vector.name)
  }
  for (const vector of ofType(vectors.refused, 'signal')) {
    assert.throws(() => decodeSignal(bytes(vector)), vector.error === 'newer' ? Newer : Malformed, vector.name)
  }
})

test('answers are written as in the vectors', () => {
  for (const vector of ofType(vectors.envelopes, 'result', 'holder', 'presence')) {
    assert.equal(Buffer.from(encode(vector.value)).toString('hex'), vector.hex, vector.name)
  }
})

test('large content is cut as in the vectors', async () => {
  for (const { unit, times, chunks, size, sha256: hash } of vectors.content) {
    const stored = []
    const store = new Store({ put: async (_, data) => stored.push({ size: data.length, sha256: sha256(data) }) })
    const blob = await store.put('thread', unit.repeat(times))
    assert.deepEqual(blob, chunks.length ? { sha256: hash, size } : unit.repeat(times))
    assert.deepEqual(stored, chunks)
  }
})

test('a byte order mark survives', () => {
  const content = `\uFEFF${'x'.repeat(500)}`
  assert.equal(text(decode(encode({ content })), 'content'), content)
})

test('large integers are exact or refused', () => {
  const json =
    '{"a":[9007199254740993,-18446744073709551616,9007199254740991,0.12345678901234566],"b":"\\"9007199254740993\\\\"}'
  assert.deepEqual(parse(json).a, [9007199254740993n, -(2n ** 64n), 2 ** 53 - 1, 0.12345678901234566])
  assert.equal(stringify(parse(json), 'meta'), json)
  assert.throws(() => stringify({ id: 2 ** 53 }, 'meta'), /meta\.id .* use a bigint/)
})

test('what JSON would drop is refused by its path', () => {
  for (const value of [undefined, () => {}, Symbol(), new Map(), Promise.resolve(), new Date(Number.NaN), Infinity]) {
    assert.throws(() => stringify({ a: [value] }, 'meta'), /meta\.a\[0\] is /)
  }
  assert.throws(() => stringify(JSON.parse('['.repeat(201) + ']'.repeat(201)), 'meta'), /200 levels/)
})

test('a long error keeps both ends', () => {
  const cut = ends(`first${'🎻'.repeat(9000)}last`, 8192)
  assert.match(cut, /^first🎻+…🎻+last$/u)
  assert.ok(Buffer.byteLength(cut) <= 8192)
})

test('a mistake in setting up is named, and no token with it', async () => {
  assert.throws(() => new Worker('w', { concurrency: 0 }), /concurrency/)
  assert.throws(() => new Worker('w', { prefix: 'A.b' }), /prefix/)
  assert.throws(() => new Worker('w').role('a', () => ({})).role('a', () => ({})), /two handlers/)
  assert.throws(
    () => new Worker('w', { nats: 'nats://sec/ret@127.0.0.1:1' }),
    (error) => /percent-encoded/.test(error.message) && !/sec\/ret/.test(error.stack),
  )
  await assert.rejects(new Worker('w').run(), /no roles/)
})
