// The worker that roleworkers/sdktest drives. Its twin is roleworkers/python/tests/roles.py.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { appendFileSync, existsSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { Busy, Misconfigured, Permanent, Quota, Worker } from 'rondo-worker'

const given = []
const wasBusy = new Set()

function act(messages, step) {
  const order = messages.at(-1).content
  if (order === 'retry' && step.attempt > 1) return { content: step.lastError }
  switch (order) {
    case 'request': {
      step.write('working\n')
      step.log('noted')
      step.spend({ inputTokens: 1, outputTokens: 2, costUsd: 0.25 })
      const seen = [step.thread, step.workflow, step.role, step.step, step.attempt, step.round, step.maxRounds]
      seen.push(step.prompt, step.schema.required, step.options, step.lastError, messages[0].meta)
      const usage = { inputTokens: 10, outputTokens: 20, costUsd: 0.5 }
      return { content: messages[0].role, meta: { approved: true, seen }, usage }
    }
    case 'told':
      return { content: [...step.notes, ...messages.map((m) => m.content)].join(' ') }
    case 'item':
      return { meta: { seen: [step.inputs, step.item, step.index] } }
    case 'shared': {
      given.push(step.inputs)
      Reflect.set(step.inputs.list[0], 'n', 2)
      const [copy] = structuredClone(step.inputs).list.pop()
      return {
        meta: { steps: given.filter((inputs) => inputs === step.inputs).length, first: step.inputs.list[0], copy },
      }
    }
    case 'typed':
      return { content: 'typed', meta: { approved: true, note: undefined } }
    case 'busy':
      if (wasBusy.has(step.thread)) return { content: `attempt ${step.attempt}` }
      wasBusy.add(step.thread)
      throw new Busy('slow down', { retryAfterMs: 50 })
    case 'traceparent':
      return { content: step.traceparent }
    case 'permanent':
      throw new Permanent('no use')
    case 'quota':
      throw new Quota('used up', { retryAfterMs: 3_600_000 })
    case 'misconfigured':
      throw new Misconfigured('no key')
    case 'not an error':
      throw 3
    case 'wrong type':
      return 'text'
    case 'wrong meta':
      return { meta: { aproved: true } }
    case 'nan':
      return { meta: { score: [Number.NaN] } }
    case 'set':
      return { meta: { tags: new Set([1]) } }
    case 'cycle': {
      const meta = {}
      meta.self = meta
      return { meta }
    }
    case 'surrogate':
      return { content: 'a\ud83d' }
    case 'huge':
      return { content: 'x'.repeat((64 << 20) + 1) }
    case 'deaf':
      return sleep(3_600_000)
  }
  step.spend({ outputTokens: 7 })
  throw new Error('it broke \ud83d')
}

await new Worker('sdk', { concurrency: Number(process.env.CONCURRENCY ?? 8) })
  .role('act', act)
  .role('wait', async (_, { write, signal }) => {
    write('waiting')
    await once(signal, 'abort')
    write(', then stopped')
    throw signal.reason
  })
  .role('block', (_, step) => {
    appendFileSync(`${step.thread}.runs`, `${step.interrupted}\n`)
    step.spend({ inputTokens: 3 })
    step.write('blocking')
    while (!existsSync(`${step.thread}.go`)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20)
    return { content: 'unblocked', usage: { outputTokens: 5 } }
  })
  .role('stray', async (messages) => {
    const fail = () => {
      throw new Error('astray')
    }
    const order = messages.at(-1).content
    if (order === 'timer') setTimeout(fail)
    else if (order === 'event') spawn('./astray')
    else if (order === 'after') setTimeout(fail, 100)
    else void Promise.resolve().then(fail)
    await sleep(order === 'after' || order === 'returns' ? 0 : 3_600_000)
    return { content: 'done' }
  })
  .role('typescript', (messages) => {
    if (!messages[0].meta.maxRounds) throw new Error('an earlier step spoiled the chain')
    delete messages[0].meta.maxRounds
    return { content: messages.at(-1).content, meta: messages.at(-1).meta }
  })
  .agents((messages, step) => ({
    content: `${step.prompt.length} ${step.options.label} ${messages.length}`,
    meta: step.schema ? [1, 2] : {},
  }))
  .run()
