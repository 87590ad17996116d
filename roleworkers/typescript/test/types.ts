// Never run: the type checker must accept the first two roles, and refuse each of the others.
import { Worker } from 'rondo-worker'

interface Verdict {
  approved: boolean
}

new Worker('review')
  .role('coder', async (_, step) => ({ content: `round ${step.round}`, meta: {} }))
  .role<Verdict>('right', async () => ({ meta: { approved: true } }))
  // @ts-expect-error
  .role<Verdict>('misspelt', async () => ({ meta: { aproved: true } }))
  // @ts-expect-error
  .role<Verdict>('no meta', () => ({ content: 'fine' }))
  // @ts-expect-error
  .role('no result', () => 'fine')
