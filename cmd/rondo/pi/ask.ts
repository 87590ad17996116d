// Asks the person at Pi for the result of a waiting step.
import type { ExtensionUIContext } from '@earendil-works/pi-coding-agent'
import type { Outcome, Schema } from './run.ts'

class Dismissed extends Error {}

function given(answer: string | undefined): string {
  if (answer === undefined) throw new Dismissed()
  return answer
}

/** Returns the input of answer_thread for the first step that waits, or nothing if the person backs out. */
export async function ask(ui: ExtensionUIContext, thread: Outcome): Promise<object | undefined> {
  const question = thread.waiting?.[0]
  if (!question) return undefined
  const { step, schema } = question
  // A script's text is not trusted with the terminal.
  const prompt = question.prompt.replace(/[^\P{Cc}\n\t]/gu, '') || `Step ${step} waits for your answer.`
  try {
    const content = thread.kind === 'script' && schema ? '' : given(await ui.input(prompt))
    return { id: thread.id, step, content, meta: schema ? await fill(ui, prompt, schema) : undefined }
  } catch (error) {
    if (error instanceof Dismissed) return undefined
    throw error
  }
}

/** Rondo validates the value, so this only has to be handy for the usual shapes. */
async function fill(ui: ExtensionUIContext, title: string, schema: Schema, optional = false): Promise<unknown> {
  if (schema.properties) {
    const entries: [string, unknown][] = []
    for (const [name, field] of Object.entries(schema.properties)) {
      const skippable = !schema.required?.includes(name)
      const label = `${title}\n${name.replace(/\p{Cc}/gu, '')}${skippable ? ' (optional)' : ''}`
      entries.push([name, await fill(ui, label, field, skippable)])
    }
    return Object.fromEntries(entries)
  }
  const choices = schema.type === 'boolean' ? [true, false] : schema.enum
  if (choices) {
    const labels = choices.map((choice) => (choice === true ? 'yes' : choice === false ? 'no' : JSON.stringify(choice)))
    return choices[labels.indexOf(given(await ui.select(title, optional ? [...labels, 'skip'] : labels)))]
  }
  const text = given(await ui.input(title, schema.type === 'string' ? undefined : 'JSON'))
  if (text === '' && optional) return undefined
  try {
    return schema.type === 'string' ? text : JSON.parse(text)
  } catch {
    return text
  }
}
