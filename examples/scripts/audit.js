export const meta = {
  name: 'audit',
  description: 'Look for defects area by area, and keep those that a second agent confirms',
  whenToUse: 'Before a release. args: { areas?: string[] }',
  phases: [{ title: 'Find' }, { title: 'Verify' }],
}

/** @typedef {{ file: string, claim: string }} Finding */

/** @type {string[]} */
const areas = args?.areas ?? ['error handling', 'input validation', 'concurrency']

const findingsSchema = {
  type: 'object',
  required: ['findings'],
  properties: {
    findings: {
      type: 'array',
      maxItems: 5,
      items: {
        type: 'object',
        required: ['file', 'claim'],
        properties: { file: { type: 'string' }, claim: { type: 'string' } },
      },
    },
  },
}
const verdictSchema = {
  type: 'object',
  required: ['real', 'evidence'],
  properties: { real: { type: 'boolean' }, evidence: { type: 'string' } },
}

/**
 * @param {string} area
 * @returns {Promise<{ findings: Finding[] } | null>}
 */
const find = (area) =>
  agent(`Audit this project's ${area}. Report only defects that a user would meet. Change nothing.`, {
    label: area,
    phase: 'Find',
    schema: findingsSchema,
  })

/** @param {Finding} finding */
async function verify(finding) {
  /** @type {{ real: boolean, evidence: string } | null} */
  const verdict = await agent(`Try to disprove this claim about ${finding.file}. Change nothing.\n\n${finding.claim}`, {
    label: finding.file,
    phase: 'Verify',
    schema: verdictSchema,
  })
  return { ...finding, ...verdict }
}

// An area's findings are verified as soon as it is done, while others are still being read.
const byArea = await pipeline(areas, find, (found) => found && parallel(found.findings.map((f) => () => verify(f))))

const findings = byArea.flat().filter((finding) => finding !== null)
const report = {
  confirmed: findings.filter((finding) => finding.real === true),
  unverified: findings.filter((finding) => finding.real === undefined),
  notAudited: areas.filter((_, i) => byArea[i] === null),
}
log(`${report.confirmed.length} of ${findings.length} findings were confirmed`)

// @ts-expect-error TypeScript knows no top-level return.
return report
