// Approves the labels of the thread that its argument names. RONDO_WEB and RONDO_WEB_TOKEN say where and as whom.
import { Client } from 'rondo-client'

const rondo = new Client()
const { id, questions = [] } = await rondo.wait(process.argv[2])
for (const step of questions) {
  await rondo.answer(id, { content: 'Looks right', meta: { approved: true }, step })
}
/** @type {import('rondo-client').Thread<{ labels: string[] }>} */
const done = await rondo.wait(id)
console.log('TypeScript client:', ...(done.output?.labels ?? []))
