// Calls one tool of `rondo mcp`, in a process of its own. Pi installs no dependencies for a local package, so this
// speaks the little of MCP that it needs.
import { spawn } from 'node:child_process'
import type { Readable } from 'node:stream'

const missing =
  'The rondo program is not on PATH. In the checkout that this extension is in, run `go install ./cmd/rondo`, ' +
  'put `$(go env GOPATH)/bin` on PATH, and start Pi again.'

export interface Call {
  tool: string
  input: object
  cwd: string
  flags?: string[]
  env?: NodeJS.ProcessEnv
  /** Cancels the thread. */
  signal?: AbortSignal
  /** Ends the call, and leaves the thread interrupted. */
  leave?: AbortSignal
  /** Is given each line of progress, and one on the whole thread. */
  onProgress?: (line: string, status: string) => void
}

export interface Result<T> {
  text: string
  isError: boolean
  /** Absent if the call was refused. */
  value?: T
}

interface Message<T> {
  id?: string
  method?: string
  params?: { message?: string; _meta?: { 'rondo/thread'?: string; 'rondo/status'?: string } }
  result?: { content: { text?: string }[]; isError?: boolean; structuredContent?: T }
  error?: { message: string }
}

/** Settles once the process has ended, and with it every agent. */
export async function callRondo<T>(call: Call): Promise<Result<T>> {
  call.signal?.throwIfAborted()
  const child = spawn('rondo', ['mcp', ...(call.flags ?? [])], { cwd: call.cwd, env: call.env, windowsHide: true })
  let failure: NodeJS.ErrnoException | undefined
  let stderr = ''
  let reply: Message<T> | undefined
  let thread: string | undefined
  let called = false

  const closed = new Promise<string>((resolve) =>
    child.on('close', (code, signal) => resolve(signal ?? `code ${code}`)),
  )
  child.on('error', (error) => {
    failure = error
  })
  child.stdin.on('error', () => {}) // Why the process ended says more than a broken pipe does.
  child.stderr.setEncoding('utf8').on('data', (chunk: string) => {
    stderr = (stderr + chunk).slice(-2000)
  })
  const send = (message: object): void => {
    child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`)
  }
  const leave = (): void => {
    child.stdin.end()
  }
  const cancel = (): void => {
    if (called) send({ method: 'notifications/cancelled', params: { requestId: 'call' } })
    leave()
  }

  eachLine(child.stdout, (line) => {
    let message: Message<T>
    try {
      message = JSON.parse(line)
    } catch {
      stderr = `${stderr}${line}\n`.slice(-2000) // Some other program goes by the name.
      return
    }
    if (message.method === 'notifications/progress') {
      thread = message.params?._meta?.['rondo/thread']
      call.onProgress?.(message.params?.message ?? '', message.params?._meta?.['rondo/status'] ?? '')
    } else if (message.id === 'call' || message.error) {
      reply = message
      leave()
    } else if (message.id === 'initialize' && !call.signal?.aborted) {
      called = true
      send({ method: 'notifications/initialized', params: {} })
      const params = { name: call.tool, arguments: call.input, _meta: { progressToken: 'call' } }
      send({ id: 'call', method: 'tools/call', params })
    }
  })
  send({
    id: 'initialize',
    method: 'initialize',
    params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'rondo-pi', version: '1' } },
  })
  call.signal?.addEventListener('abort', cancel)
  call.leave?.addEventListener('abort', leave)
  const how = await closed
  call.signal?.removeEventListener('abort', cancel)
  call.leave?.removeEventListener('abort', leave)

  if (reply?.result) {
    const { content, isError = false, structuredContent: value } = reply.result
    return { text: content.map((part) => part.text).join('\n\n'), isError, value }
  }
  if (failure) throw new Error(failure.code === 'ENOENT' ? missing : `Cannot run rondo: ${failure.message}`)
  if (call.signal?.aborted && thread) {
    // A cancelled call gets no response, and the model needs to know how the thread ended.
    const { cwd, flags, env } = call
    return { ...(await callRondo<T>({ tool: 'cancel_thread', input: { id: thread }, cwd, flags, env })), isError: true }
  }
  call.signal?.throwIfAborted()
  const advice = called ? '\nIf a thread was started, /workflows can resume it.' : ''
  throw new Error(`rondo ended with ${how}. ${reply?.error?.message ?? stderr.trim()}${advice}`)
}

/** Node's readline would also split at U+2028, which JSON leaves as it is. */
function eachLine(stream: Readable, take: (line: string) => void): void {
  let rest = ''
  stream.setEncoding('utf8').on('data', (chunk: string) => {
    const lines = (rest + chunk).split('\n')
    rest = lines.pop() ?? ''
    for (const line of lines) take(line)
  })
}
