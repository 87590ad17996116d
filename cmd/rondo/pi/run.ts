// Runs a thread whose agents are this Pi.
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, delimiter, join } from 'node:path'
import type { ExtensionAPI, ExtensionContext } from '@earendil-works/pi-coding-agent'
import { callRondo, type Result } from './rondo.ts'

/** With the two lines above them, these fit in what Pi shows of a tool's output. */
const shownLines = 7

export interface Schema {
  type?: string | string[]
  description?: string
  enum?: unknown[]
  properties?: Record<string, Schema>
  required?: string[]
}

/** How a thread stopped. */
export interface Outcome {
  id: string
  kind: string
  status: string
  waiting?: { step: number; prompt: string; schema?: Schema }[]
  next?: string
}

export interface Run {
  tool: 'workflow' | 'answer_thread'
  input: object
  cwd?: string
  signal?: AbortSignal
  show: (lines: string[]) => void
}

export type Runner = (ctx: ExtensionContext, run: Run) => Promise<Result<Outcome>>

/** Returns a runner whose threads are interrupted when Pi's session ends. */
export function runner(pi: ExtensionAPI): Runner {
  const open = new Map<AbortController, Promise<unknown>>()
  pi.on('session_shutdown', async () => {
    for (const call of open.keys()) call.abort()
    await Promise.allSettled(open.values())
  })

  return async (ctx, { tool, input, cwd = ctx.cwd, signal, show }) => {
    const agent = ctx.model ? `pi:${ctx.model.provider}/${ctx.model.id}` : 'pi'
    const own = process.env.RONDO_PI_FLAGS?.match(/\S+/g) ?? []
    // Each call has a server of its own, which must distrust the files that were changed since Pi started.
    const since = new Date(performance.timeOrigin).toISOString()
    const level = access(pi.getActiveTools())
    const flags = ['--agent', agent, '--access', level, '--dialect', 'pi', '--since', since, ...own]
    const lines: string[] = []
    const leave = new AbortController()
    const onProgress = (line: string, status: string): void => {
      if (line !== status) lines.push(line)
      if (lines.length > 1 + shownLines) lines.splice(1, 1) // The first has the thread's ID.
      if (!leave.signal.aborted) show([status, ...lines])
    }
    const bin = launcher()
    try {
      const env = bin ? { ...process.env, PATH: `${bin}${delimiter}${process.env.PATH ?? ''}` } : undefined
      const call = callRondo<Outcome>({ tool, input, cwd, flags, env, signal, leave: leave.signal, onProgress })
      open.set(leave, call)
      return forPi(await call)
    } finally {
      open.delete(leave)
      if (bin) rmSync(bin, { recursive: true, force: true })
    }
  }
}

/** Agents may do what this Pi may: with its standard tools, everything. */
function access(tools: string[]): 'read' | 'write' | 'full' {
  if (tools.includes('bash') || tools.includes('powershell')) return 'full'
  return tools.includes('edit') || tools.includes('write') ? 'write' : 'read'
}

/**
 * Returns a new folder in which `pi` is the program that is running, since the one on PATH may be another version, or
 * none. A program that only embeds Pi gets no such folder.
 */
function launcher(): string | undefined {
  if (process.env.PI_CODING_AGENT !== 'true') return undefined
  const script = process.argv[1]
  const compiled = !/^(node|nodejs|bun)(\.exe)?$/i.test(basename(process.execPath))
  if (!compiled && !(script && existsSync(script))) return undefined
  const argv = compiled || !script ? [process.execPath] : [process.execPath, script]
  const bin = mkdtempSync(join(tmpdir(), 'rondo-pi-'))
  if (process.platform === 'win32') {
    writeFileSync(join(bin, 'pi.cmd'), `@${argv.map((word) => `"${word.replaceAll('%', '%%')}"`).join(' ')} %*\r\n`)
  } else {
    const words = argv.map((word) => `'${word.replaceAll("'", "'\\''")}'`)
    writeFileSync(join(bin, 'pi'), `#!/bin/sh\nexec ${words.join(' ')} "$@"\n`, { mode: 0o700 })
  }
  return bin
}

/** Pi has no tool for answers: the person gives theirs through /workflows. */
function forPi(result: Result<Outcome>): Result<Outcome> {
  const { value } = result
  if (value?.status !== 'waiting' || !value.next) return result
  const next = `Tell the user to answer with: /workflows ${value.id}\nNever answer in their place.`
  return { ...result, text: result.text.replace(value.next, next), value: { ...value, next } }
}
