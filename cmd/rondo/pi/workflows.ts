// The /workflows command.
import { existsSync } from 'node:fs'
import type { ExtensionAPI, ExtensionCommandContext } from '@earendil-works/pi-coding-agent'
import { matchesKey } from '@earendil-works/pi-tui'
import { ask } from './ask.ts'
import { callRondo, type Result } from './rondo.ts'
import type { Outcome, Run, Runner } from './run.ts'

interface Listed {
  id: string
  workflow: string
  status: string
  reason: string
  dir?: string
  createdAt: number
}

const offered = 20

export function registerWorkflows(pi: ExtensionAPI, run: Runner): void {
  const say = (content: string): void => pi.sendMessage({ customType: 'workflow', content, display: true })

  /** Follows a thread above the editor, where Esc cancels it. */
  async function follow(ctx: ExtensionCommandContext, what: Omit<Run, 'show'>): Promise<Result<Outcome>> {
    const { ui } = ctx
    const key = `rondo-${crypto.randomUUID()}`
    const cancel = new AbortController()
    const unlisten = ui.onTerminalInput((data) => {
      // While the model works, Esc is meant for it.
      if (!matchesKey(data, 'escape') || cancel.signal.aborted || !ctx.isIdle()) return undefined
      cancel.abort()
      return { consume: true }
    })
    const show = (lines: string[]): void => ui.setWidget(key, [...lines, 'Esc cancels'])
    try {
      return await run(ctx, { ...what, signal: cancel.signal, show })
    } finally {
      unlisten()
      ui.setWidget(key, undefined)
    }
  }

  async function handle(ref: string, ctx: ExtensionCommandContext): Promise<void> {
    const list = await callRondo<{ threads: Listed[] }>({ tool: 'list_threads', input: { limit: 100 }, cwd: ctx.cwd })
    if (!list.value) throw new Error(list.text)
    const { threads } = list.value
    let id = ref
    if (!id) {
      if (threads.length === 0) return ctx.ui.notify('There are no threads yet. Ask Pi to run a workflow.')
      if (!ctx.hasUI) return say(list.text)
      const rows = threads.slice(0, offered).map(row)
      const chosen = await ctx.ui.select('Resume a thread, or see its result', rows)
      if (chosen === undefined) return
      id = threads[rows.indexOf(chosen)]?.id ?? ''
    }
    // A thread goes on in its own folder.
    const dir = threads.find((thread) => thread.id.startsWith(id) || thread.id.endsWith(id))?.dir
    const cwd = dir && existsSync(dir) ? dir : ctx.cwd

    let result = await follow(ctx, { tool: 'workflow', input: { resume: id }, cwd })
    while (result.value?.status === 'waiting' && ctx.hasUI) {
      const input = await ask(ctx.ui, result.value)
      if (!input) break
      const answered = await follow(ctx, { tool: 'answer_thread', input, cwd })
      if (answered.value) result = answered
      else ctx.ui.notify(answered.text, 'warning')
    }
    if (!result.value) throw new Error(result.text)
    say(result.text)
  }

  pi.registerCommand('workflows', {
    description: 'List workflow threads, and resume or answer one: /workflows [ID]',
    handler: async (args, ctx) => {
      const { ui } = ctx
      try {
        await handle(
          args
            .replace(/^\s*resume\b/, '')
            .trim()
            .toUpperCase(),
          ctx,
        )
      } catch (error) {
        ui.notify(error instanceof Error ? error.message : String(error), 'error')
      }
    },
  })
}

function row({ id, workflow, status, reason, createdAt }: Listed): string {
  const when = new Date(createdAt).toLocaleString(undefined, { dateStyle: 'short', timeStyle: 'short' })
  return [id, workflow.replace(/\p{Cc}/gu, ' '), reason ? `${status} (${reason})` : status, when].join('  ')
}
