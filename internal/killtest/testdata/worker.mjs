// The kill test's role, as perform in main_test.go describes it. The argument is the SDK's module.
import { createHash, randomInt } from 'node:crypto'
import { appendFileSync, existsSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'

const { Worker } = await import(process.argv[2])

const note = (ledger, line) => appendFileSync(ledger, `${line} ${process.hrtime.bigint() / 1000000n}\n`)

async function play(messages, step) {
  const legs = messages[0].content.split('\n')[0].split(' ')
  const [ms, size] = legs[step.round].split(':').map(Number)
  const name = randomInt(1, 2 ** 39)
  note('ledger', `${step.thread} ${step.step} ${name} ${process.env.KILLTEST_LIFE}`)
  await sleep(Math.max(ms, 0))
  while (ms < 0 && !existsSync('release')) await sleep(100)
  const given = createHash('sha256')
    .update(messages.map((m) => m.content).join('|'))
    .digest('hex')
  note('reports', name)
  const usage = { inputTokens: name, outputTokens: 1, costUsd: name / 2 ** 39 }
  return { content: `${name} ${given}\n${'x'.repeat(size)}`, meta: { more: step.round + 1 < legs.length }, usage }
}

await new Worker('relay').role('ping', play).role('pong', play).run()
