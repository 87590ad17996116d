// A Pi extension: the tool `workflow` and the command /workflows, both by way of `rondo mcp`.
import { readFileSync } from 'node:fs'
import type { ExtensionAPI } from '@earendil-works/pi-coding-agent'
import { Text } from '@earendil-works/pi-tui'
import { runner } from './run.ts'
import { registerWorkflows } from './workflows.ts'

interface Input {
  script?: string
  name?: string
  resume?: string
}

const read = (name: string): string => readFileSync(new URL(name, import.meta.url), 'utf8')

export default function rondo(pi: ExtensionAPI): void {
  const run = runner(pi)
  pi.registerTool({
    name: 'workflow',
    label: 'Workflow',
    // The rondo program embeds these two files, so that both offer the same tool.
    description: read('workflow.md'),
    parameters: JSON.parse(read('parameters.json')),
    promptSnippet: 'Run a JavaScript workflow that calls many agents, a saved workflow, or resume one that stopped',
    async execute(_id, input, signal, onUpdate, ctx) {
      const show = (lines: string[]): void =>
        onUpdate?.({ content: [{ type: 'text', text: lines.join('\n') }], details: undefined })
      const { text, isError, value } = await run(ctx, { tool: 'workflow', input: input as Input, signal, show })
      return { content: [{ type: 'text', text }], details: value, isError }
    },
    renderCall(input, theme, { expanded }) {
      const { script = '', name, resume } = input as Input
      const source = String(script)
      const what = resume ? `resume ${resume}` : (name ?? /\bname:\s*(['"`])(.*?)\1/.exec(source)?.[2] ?? '')
      const shown = `${what}${expanded && source ? `\n${source}` : ''}`.replace(/[^\P{Cc}\n]/gu, ' ')
      return new Text(`${theme.fg('toolTitle', theme.bold('workflow'))} ${theme.fg('accent', shown)}`, 0, 0)
    },
  })
  registerWorkflows(pi, run)
}
