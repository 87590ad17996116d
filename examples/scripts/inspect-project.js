export const meta = {
  name: 'inspect-project',
  description: 'List the parts of a project, read each, and sum up',
  whenToUse: 'On first meeting a repository. The prompt, if any, says what to look for.',
  phases: [{ title: 'Scan' }, { title: 'Analyse' }],
}

const focus = args ? `\nPay most attention to: ${args}` : ''

phase('Scan')
/** @type {{ parts: { path: string, purpose: string }[] } | null} */
const inventory = await agent('List the main parts of the project in this folder. Change nothing.', {
  label: 'inventory',
  schema: {
    type: 'object',
    required: ['parts'],
    properties: {
      parts: {
        type: 'array',
        maxItems: 8,
        items: {
          type: 'object',
          required: ['path', 'purpose'],
          properties: { path: { type: 'string' }, purpose: { type: 'string' } },
        },
      },
    },
  },
})
if (!inventory) throw new Error('the inventory failed, so there is nothing to read')

phase('Analyse')
const notes = await parallel(
  inventory.parts.map(({ path, purpose }) => async () => {
    const prompt = `Read ${path} (${purpose}). Say how it works and what is fragile. Change nothing.${focus}`
    return `## ${path}\n${(await agent(prompt, { label: path })) ?? 'This part could not be read.'}`
  }),
)
const summary = await agent(`Write a one-page guide for a newcomer from these notes.${focus}\n\n${notes.join('\n\n')}`, {
  label: 'summary',
})

// @ts-expect-error TypeScript knows no top-level return.
return summary
