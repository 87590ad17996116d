// Runs beside the installed package, against the empty server of RONDO_WEB. roleworkers/sdktest does that.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer, request } from 'node:http'
import { test } from 'node:test'
import { Client } from 'rondo-client'

const gate = (name) => `
name: ${name}
inputs: {n: {type: integer, default: 1}}
roles:
  ci: {event: built}
  owner: {human: true, prompt: Ship it, meta: {ok: boolean}}
routes: {START: ci, ci: owner, owner: [{if: meta.ok, to: END}, {to: owner}]}
output: {n: inputs.n}
`
const text = 'é \u0085 \u2028 \r\n\ndata: 🙂'
const target = new URL(process.env.RONDO_WEB)
const direct = new Client()

/** Starts a proxy. One that is lossy loses the answer to each POST the first time that it is made. */
async function proxy(t, lossy) {
  const seen = new Set()
  const server = createServer(async (from, to) => {
    const body = Buffer.concat(await from.toArray())
    const lose = lossy && from.method === 'POST' && !seen.has(from.url + body)
    seen.add(from.url + body)
    const onward = request(new URL(from.url, target), { method: from.method, headers: from.headers }, (answer) => {
      if (lose) to.destroy()
      else answer.pipe(to.writeHead(answer.statusCode, answer.headers))
    })
    to.on('close', () => onward.destroy())
    onward.on('error', () => to.destroy()).end(body)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  return { server, url: `http://127.0.0.1:${server.address().port}/${target.search}` }
}

async function until(states, holds) {
  for (;;) {
    const { value } = await states.next()
    if (holds(value)) return value
  }
}

test('a thread is steered, and followed through a broken connection', async (t) => {
  const { server, url } = await proxy(t)
  const id = await direct.start({ file: gate('steered'), prompt: text, args: { n: 7 }, key: 'one' })
  assert.equal(await direct.start({ file: gate('steered'), key: 'one' }), id)
  const states = new Client({ url }).follow(id)
  assert.equal((await states.next()).value.messages[0].content, text)

  await direct.cancel(id)
  assert.equal((await direct.wait(id)).status, 'cancelled')
  await direct.resume(id, { limits: { maxRounds: 9 } })
  server.closeAllConnections()
  await direct.tell(id, 'a note')
  await direct.send(id, 'built', { content: text })
  const asked = await until(states, (state) => state.questions)
  await assert.rejects(direct.answer(id, { meta: { ok: 'yes' } }), { name: 'RondoError', status: 400, message: /ok/ })
  await direct.answer(id, { content: 'go', meta: { ok: true }, step: asked.questions[0] })
  const last = await until(states, (state) => state.status === 'completed')
  assert.ok((await states.next()).done)
  assert.deepEqual(last, await direct.request('GET', `/threads/${id}`, { query: { brief: true } }))
  assert.deepEqual([last.output, last.messages[1].content, last.maxRounds], [{ n: 7 }, text, 9])

  const fork = await direct.wait(await direct.fork(id, { at: 1, content: 'other' }))
  assert.deepEqual([fork.status, fork.parent, fork.messages[1].content], ['waiting', id, 'other'])
  const leave = new AbortController()
  await assert.rejects(async () => {
    for await (const _ of direct.follow(fork.id, { signal: leave.signal })) leave.abort(new Error('enough'))
  }, /enough/)
  await assert.rejects(new Client({ token: 'wrong' }).wait(id), { status: 401 })
})

test('an act whose answer is lost takes effect once', async (t) => {
  const unlucky = new Client(await proxy(t, true))
  const id = await unlucky.start({ file: gate('lost') })
  await unlucky.send(id, 'built')
  await direct.wait(id)
  await unlucky.answer(id, { content: 'not yet', meta: { ok: false } })
  await unlucky.tell(id, 'once')
  const now = await direct.wait(id)
  assert.deepEqual([now.round, now.questions, now.notes.length], [2, [3], 1])
  assert.equal(now.acts.filter(({ act }) => act === 'send').length, 1)
  await unlucky.fork(id)
  assert.equal((await direct.threads({ workflow: 'lost' })).threads.length, 2)
  const count = async (filter) => (await direct.threads({ workflow: 'lost', ...filter })).threads.length
  assert.equal(await count({ search: 'NOT YET', since: '1h', where: 'round + 1 > 2' }), 2)
  assert.equal(await count({ search: 'nowhere' }), 0)
  await assert.rejects(unlucky.cancel(id), /may have taken effect/)
})

test('a server that stays away is an error without the token', async (t) => {
  const { server, url } = await proxy(t)
  await once(server.close(), 'close')
  const message = /^no answer from http:[^?]*ECONNREFUSED[^;?]*$/
  await assert.rejects(new Client({ url, retryForMs: 100 }).cancel('abcd'), { status: undefined, message })
  assert.throws(() => new Client({ url: 'localhost:7420' }), /rondo url --web/)
})

test('the types agree with the description', async () => {
  const { schemas } = (await direct.request('GET', '/openapi.json')).components
  const declarations = readFileSync('node_modules/rondo-client/dist/types.d.ts', 'utf8')
  const interfaces = [...declarations.matchAll(/interface (\w+).*\{([^}]*)\}/g)]
  assert.ok(interfaces.length > 10)
  for (const [, name, body] of interfaces) {
    for (const [, field, optional] of body.matchAll(/^ +(\w+)(\??):/gm)) {
      assert.ok(optional ? schemas[name].properties[field] : schemas[name].required.includes(field), `${name}.${field}`)
    }
  }
})
