export const meta = {
  name: 'research',
  description: 'Research a question from several angles, fill the gaps, and answer it',
  whenToUse: 'For a question with no single source. The prompt is the question.',
  phases: [{ title: 'Research' }, { title: 'Follow up' }, { title: 'Answer' }],
}

if (typeof args !== 'string') throw new Error('give the question: rondo run research.js "QUESTION"')

/** @param {string[]} angles */
async function research(angles) {
  const notes = await parallel(
    angles.map((angle) => () => agent(`Research this, and name your sources: ${args}\nAngle: ${angle}`, { label: angle })),
  )
  return notes.filter((note) => note !== null)
}

phase('Research')
const notes = await research(['the case for', 'the case against', 'what was measured', 'the alternatives'])
if (notes.length === 0) throw new Error('every angle failed')

// A second round costs about as much as the first, and the answer must still be paid for.
if (budget.remaining() > 2 * budget.spent()) {
  phase('Follow up')
  /** @type {{ gaps: string[] } | null} */
  const review = await agent(`What do these notes leave open about: ${args}\n\n${notes.join('\n\n')}`, {
    label: 'gaps',
    schema: {
      type: 'object',
      required: ['gaps'],
      properties: { gaps: { type: 'array', maxItems: 3, items: { type: 'string' } } },
    },
  })
  notes.push(...(await research(review?.gaps ?? [])))
}

phase('Answer')
const answer = await agent(`Answer from these notes alone, and say where they disagree: ${args}\n\n${notes.join('\n\n')}`, {
  label: 'answer',
})

// @ts-expect-error TypeScript knows no top-level return.
return answer
