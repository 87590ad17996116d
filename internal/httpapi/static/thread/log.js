// What people did to a thread, and its log lines.

import { html } from '../core/view.js'
import { Clock, Empty, StepLink } from '../parts/basics.js'
import { Rows } from '../parts/rows.js'

const ACTS = {
  start: 'Started',
  fork: 'Forked',
  answer: 'Answered',
  send: 'Event sent',
  tell: 'Note added',
  cancel: 'Cancelled',
  resume: 'Resumed',
  repin: 'Repinned',
}

function line(text, i) {
  const tone = /^\[warn\]/.test(text) ? 'paused' : /^\[error\]|^\S.* failed: /.test(text) ? 'failed' : null
  return html`<div key=${i} class="log-line" data-status=${tone}><span>${i + 1}</span><span>${text}</span></div>`
}

const act = ({ act, by, at, step }, i) => html`
  <div key=${i} class="act">
    <span><b>${ACTS[act] ?? act}</b>${by && ` by ${by}`} ${step && html`<${StepLink} step=${step} />`}</span>
    <span class="dim"><${Clock} at=${at} /></span>
  </div>`

export const Log = ({ thread: { logs, acts } }) => html`
  <div class="stack">
    ${acts.length > 0 && html`<section class="card acts" aria-label="Acts"><${Rows} rows=${acts} height=${34} draw=${act} /></section>`}
    ${
      logs.length > 0
        ? html`<div class="card log"><${Rows} rows=${logs} height=${21} draw=${line} /></div>`
        : html`<${Empty} title="Nothing is logged">A script's log() lines and the roles' warnings show here.<//>`
    }
  </div>`
