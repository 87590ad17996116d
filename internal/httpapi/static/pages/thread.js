// One thread's page.

import { address } from '../core/api.js'
import { useGet } from '../core/data.js'
import { count, cut, stepName } from '../core/format.js'
import { useKeys } from '../core/keys.js'
import { go, link, param } from '../core/route.js'
import { html, useMemo, useTitle } from '../core/view.js'
import { ThreadGraph } from '../graph/panel.js'
import { Choices, Empty, Failure, Pending } from '../parts/basics.js'
import { Answers } from '../thread/answer.js'
import { Changes, changedSteps } from '../thread/changes.js'
import { Figures, Notices, Title } from '../thread/heading.js'
import { LAST, useThread, withMessages } from '../thread/live.js'
import { Log } from '../thread/log.js'
import { Messages } from '../thread/messages.js'
import { Phases } from '../thread/phases.js'
import { Slider } from '../thread/slider.js'
import { StepDrawer } from '../thread/step.js'
import { Timeline } from '../thread/timeline.js'

// Followed draws a View of a thread once that has come.
export function Followed({ id, View }) {
  const { data, error, gone } = useThread(id)
  const title = gone ? 'This thread has been deleted' : error?.status === 404 && 'There is no such thread'
  if (title) return html`<${Empty} title=${title}><a href="/">Show all threads</a><//>`
  if (!data) return html`<${Pending} error=${error} />`
  return html`<div class="stack"><${Failure} error=${error} /><${View} live=${data} /></div>`
}

// Busy leads to live output, which may be a long way down the page.
function Busy({ steps }) {
  const [first, ...others] = steps.filter((step) => step.status === 'running' && step.worker)
  const names = first && cut(stepName(first), 30) + (others.length > 0 ? ` and ${count(others.length)} more` : '')
  return (
    first &&
    html`<a class="busy" href=${link({ step: first.step })} data-status="running"><i class="dot" />Running: ${names}</a>`
  )
}

const ThreadChanges = ({ thread, past }) => html`
  <${Changes} key=${past && thread.round} thread=${thread} query=${{ at: past ? thread.round : null }}
    version=${changedSteps(thread).length} />`

const Shape = (props) => html`<${props.thread.kind === 'script' ? Phases : ThreadGraph} ...${props} />`

const PANELS = { messages: Messages, timeline: Timeline, log: Log, changes: ThreadChanges, graph: Shape }
const tabLink = (tab) => link({ tab, page: null, message: null, only: null })

function Thread({ live }) {
  useTitle(`${live.workflow} · ${live.status}`)
  const at = param('at')
  const then = useGet(at !== '' && `/threads/${live.id}`, { at, brief: true, last: LAST }, { keep: true })
  const past = useMemo(() => then.data && { ...then.data, messages: withMessages([], then.data.messages) }, [then.data])
  const thread = past ?? live
  const script = live.kind === 'script'
  const tabs = Object.keys(PANELS).filter((name) => name !== 'changes' || changedSteps(live).length > 0)
  const tab = tabs.includes(param('tab')) ? param('tab') : script ? 'timeline' : 'messages'
  useKeys(
    Object.fromEntries(Object.keys(PANELS).map((name, i) => [i + 1, () => tabs.includes(name) && go(tabLink(name))])),
  )
  const sizes = { messages: thread.messages.length, timeline: thread.steps.length, log: thread.logs.length || null }
  const choices = tabs.map((name) => ({
    label: name === 'graph' && script ? 'phases' : name,
    count: sizes[name],
    href: tabLink(name),
    current: name === tab,
  }))
  const props = { thread, live, past: Boolean(past) }
  const review = live.questions && html`<a class="button" href=${`/inbox/${live.id}`}>Review</a>`
  // Forms are hidden in the past, not dropped, so that one can look back in the middle of an answer.
  return html`
    <${Title} thread=${live}>${review}<a class="button" href=${address(`/threads/${live.id}/export`)} download>Export</a><//>
    <${Figures} ...${props} />
    <${Notices} thread=${live} />
    <div class=${past ? 'past sticky' : 'sticky'}><${Slider} thread=${live} /></div>
    <${Failure} error=${then.error} />
    <div class="columns" data-tab=${tab}>
      <div>
        <div hidden=${Boolean(past)}><${Answers} thread=${live} /></div>
        <${Choices} kind="tabs" label="Views of the thread" choices=${choices}>${!past && html`<${Busy} steps=${live.steps} />`}<//>
        <${PANELS[tab]} ...${props} />
      </div>
      ${!['changes', 'graph'].includes(tab) && html`<aside><${Shape} ...${props} /></aside>`}
    </div>
    <${StepDrawer} thread=${live} />`
}

export const ThreadPage = ({ name }) => html`<${Followed} id=${name} View=${Thread} />`
