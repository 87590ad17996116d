// Compares a no-op role with a bare pull, publish and ack loop:
//
//   RONDO_NATS=$(rondo url) node bench.mjs [STEPS]
//
// Give it a scratch bus. This process fills the queue with threads of ten rounds and stands in for their moderator,
// so that only the worker, a child process with 8 slots, is measured.
import { fork } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { decode, encode } from '@msgpack/msgpack'
import { jetstream, jetstreamManager } from '@nats-io/jetstream'
import { connect } from '@nats-io/transport-node'
import { Worker } from 'rondo-worker'

const SLOTS = 8
const ROUNDS = 10
const STREAM = 'RONDO_QUEUE'
const content = 'x'.repeat(256)
const url = new URL(process.env.RONDO_NATS)
const open = () => connect({ servers: url.host, token: url.username || undefined })

async function bare(queue) {
  const nc = await open()
  const js = jetstream(nc)
  const config = { durable_name: `noop@${queue}`, filter_subject: `rondo.signal.${queue}.noop.>` }
  await (await js.jetstreamManager()).consumers.add(STREAM, { ...config, ack_policy: 'explicit' })
  const consumer = await js.consumers.get(STREAM, config.durable_name)
  const answer = async (msg) => {
    await js.publish(decode(msg.data).reply, encode({ v: 1, content, attempt: { worker: 'bare' } }))
    msg.ack()
  }
  for (;;) {
    const running = []
    for await (const msg of await consumer.fetch({ max_messages: SLOTS, expires: 1000 })) running.push(answer(msg))
    await Promise.all(running)
  }
}

function sdk(queue) {
  return new Worker(queue, { concurrency: SLOTS, prefix: 'rondo' }).role('noop', async () => ({ content })).run()
}

async function fill(js, queue, steps) {
  for (let first = 0; first < steps; first += 10 * ROUNDS) {
    const threads = Array.from({ length: 10 }, () => `0${randomBytes(13).toString('hex').slice(1).toUpperCase()}`)
    // A worker takes a thread that has no log for one that was removed.
    const logged = await Promise.all(
      threads.map((thread) => js.publish(`rondo.log.${thread}`, encode({ v: 1, time: 1, events: [] }))),
    )
    for (let round = 0; round < ROUNDS; round++) {
      const [dispatch, last] = [round + 1, { role: 'noop', content, timestamp: Date.now() }]
      const signal = { v: 1, workflow: queue, role: 'noop', step: dispatch, dispatch, attempt: 1, round, last }
      const publish = (thread, i) => {
        const reply = `rondo.result.${queue}.${thread}.${dispatch}`
        return js.publish(
          `rondo.signal.${queue}.noop.${thread}.${dispatch}`,
          encode({ ...signal, thread, reply, seq: logged[i].seq }),
        )
      }
      await Promise.all(threads.map(publish))
    }
  }
}

async function measure(nc, kind, steps) {
  const queue = `bench-${randomBytes(4).toString('hex')}`
  const manager = await jetstreamManager(nc)
  await fill(jetstream(nc), queue, steps)
  const results = nc.subscribe(`rondo.result.${queue}.>`, { max: steps, timeout: 60_000 })
  await nc.flush()
  const child = fork(new URL(import.meta.url), [kind, queue])
  const cpu = () => child.send('cpu') && once(child, 'message')
  try {
    const warm = steps / 10
    let began
    let cpuBefore
    for await (const msg of results) {
      const { attempt } = decode(msg.data)
      if (attempt.error) throw new Error(attempt.error)
      const [thread, dispatch] = msg.subject.split('.').slice(3)
      nc.publish(`rondo.receipt.${attempt.worker}`, encode({ v: 1, thread, dispatches: [Number(dispatch)] }))
      if (results.getProcessed() === warm) [began, cpuBefore] = [performance.now(), cpu()]
    }
    const rate = ((steps - warm) * 1000) / (performance.now() - began)
    const micros = ((await cpu())[0] - (await cpuBefore)[0]) / (steps - warm)
    console.log(`${kind.padEnd(5)} ${rate.toFixed(0).padStart(6)} steps/s ${micros.toFixed(0).padStart(5)} µs CPU/step`)
    return { rate, micros }
  } finally {
    child.kill('SIGKILL')
    await manager.consumers.delete(STREAM, `noop@${queue}`)
    await manager.streams.purge(STREAM, { filter: `rondo.*.${queue}.>` })
  }
}

if (process.send) {
  process.on('message', () => process.send(process.cpuUsage().user + process.cpuUsage().system))
  process.on('disconnect', () => process.exit())
  await { bare, sdk }[process.argv[2]](process.argv[3])
} else {
  const steps = Math.ceil(Number(process.argv[2] ?? 50_000) / 100) * 100
  const nc = await open()
  const floor = await measure(nc, 'bare', steps)
  const ours = await measure(nc, 'sdk', steps)
  const [byRate, byCpu] = [ours.rate / floor.rate, floor.micros / ours.micros]
  console.log(`sdk/bare: ${byRate.toFixed(2)} by rate, ${byCpu.toFixed(2)} by CPU`)
  await nc.close()
}
