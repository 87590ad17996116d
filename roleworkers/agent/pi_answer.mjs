// A Pi extension with one tool, which takes the structured answer and ends the turn.
import { readFileSync } from 'node:fs'

export default (pi) => {
  pi.registerTool({
    name: 'structured_output',
    label: 'Answer',
    description: 'Give your final answer. Call this once, alone, as your last action.',
    promptSnippet: 'Give the final answer',
    promptGuidelines: ['Your answer counts only if you give it by calling structured_output, once the work is done.'],
    parameters: JSON.parse(readFileSync(process.env.RONDO_SCHEMA_FILE, 'utf8')),
    execute: async (_id, answer) => ({
      content: [{ type: 'text', text: 'The answer is recorded.' }],
      details: answer,
      terminate: true,
    }),
  })
}
