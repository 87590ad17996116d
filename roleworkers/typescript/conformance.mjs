// The worker that `rondo conformance -- node conformance.mjs` checks.
import { setTimeout as sleep } from 'node:timers/promises'
import { Worker } from 'rondo-worker'

await new Worker('conformance')
  .role('Probe', async (messages, step) => {
    const { content, meta } = messages.at(-1)
    if (content === 'fail') throw new Error('told to fail')
    if (content === 'chain') return { content: messages.map((m) => `${m.role}=${m.content}`).join('\n') }
    if (/^sleep \d+$/.test(content)) {
      step.write('sleeping')
      await sleep(Number(content.slice('sleep '.length)), undefined, { signal: step.signal })
    }
    return { content, meta }
  })
  .run()
