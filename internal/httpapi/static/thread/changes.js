// What a thread, or one of its steps, did to its files.

import { getText } from '../core/api.js'
import { useGet } from '../core/data.js'
import { shortId } from '../core/format.js'
import { html, useState } from '../core/view.js'
import { Empty, Notice, Pending } from '../parts/basics.js'
import { Diff } from '../parts/diff.js'
import { save } from '../parts/text.js'

// changedSteps are those whose work is in the thread's files.
export const changedSteps = (thread) =>
  thread.steps.filter((step) => step.status === 'done' && step.changes?.count > 0 && !step.branch)

// Changes keeps the diff that is being read. When version changes, it says so and offers the new one.
export function Changes({ thread, query = {}, version }) {
  const [read, setRead] = useState(version)
  const { data, error } = useGet(`/threads/${thread.id}/changes`, query, { read: getText, version: read })
  const again = () => setRead(version)
  if (data === '' && read !== version) again()
  if (data === undefined || error) return html`<${Pending} error=${error} />`
  if (data === '') return html`<${Empty} title="No file has changed" />`
  const outdated = html`
    <div class="outdated"><${Notice} tone="paused">
      <p>The files have changed since this diff was made.</p>
      <button type="button" onClick=${again}>Show the new diff</button>
    <//></div>`
  return html`
    <div class="stack">
      ${read !== version && outdated}
      <${Diff} patch=${data}>
        <button type="button" class="quiet" onClick=${() => save(data, `${shortId(thread.id).slice(1)}.diff`)}>Save</button>
      <//>
    </div>`
}
