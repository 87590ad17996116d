// The box in which a person adds a note for later roles.

import { can, post } from '../core/api.js'
import { useDraft } from '../core/draft.js'
import { html } from '../core/view.js'
import { Field, Form } from '../parts/form.js'

export function Tell({ thread }) {
  const draft = useDraft(`tell ${thread.id}`)
  if (!can('operate') || (thread.status === 'completed' && !draft.values.note)) return null
  const note = draft.bind('note')
  async function submit() {
    if (note.value.trim() === '') throw new Error('Write the note first.')
    await post(`/threads/${thread.id}/tell`, { text: note.value })
    draft.clear()
  }
  return html`
    <div class="card tell">
      <${Form} label="Tell" kind="" submit=${submit}>
        <${Field} label="Tell the roles" hint="Steps that start from now on get this note. It takes no round.">
          <textarea rows="1" ...${note} />
        <//>
      <//>
    </div>`
}
