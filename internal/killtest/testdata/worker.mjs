// The kill test's role, as play in main_test.go describes it. The argument is the SDK's module.
import { createHash, randomUUID } from 'node:crypto'
import { appendFileSync, existsSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'

const { Worker } = await import(process.argv[2])

async function play(messages, step) {
  const legs = messages[0].content.split('\n')[0].split(' ')
  const [ms, size] = legs[step.round].split(':').map(Number)
  const name = randomUUID()
  appendFileSync('ledger', `${step.thread} ${step.step} ${name} ${process.env.KILLTEST_LIFE} ${Date.now()}\n`)
  await sleep(Math.max(ms, 0))
  while (ms < 0 && !existsSync('release')) await sleep(100)
  const given = createHash('sha256')
    .update(messages.map((m) => m.content).join('|'))
    .digest('hex')
  return { content: `${name} ${given}\n${'x'.repeat(size)}`, meta: { more: step.round + 1 < legs.length } }
}

await new Worker('relay').role('ping', play).role('pong', play).run()
