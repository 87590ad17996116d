// The role "report": writes up what the Go and Python roles found, in Markdown.
import { Worker } from 'rondo-worker'
import type { ParseMeta, RankMeta } from './meta.js'

await new Worker('hotspots')
  .role('report', (messages) => {
    // The moderator has checked each meta against the workflow file, which is where these types come from.
    const meta = Object.fromEntries(messages.map((message) => [message.role, message.meta]))
    const { commits } = meta.parse as ParseMeta
    const { hotspots } = meta.rank as RankMeta
    const rows = hotspots.map((spot) => `| ${spot.path} | ${spot.commits} | ${spot.lines} | ${spot.partner ?? ''} |`)
    const head = ['| File | Commits | Lines | Often changes with |', '|---|--:|--:|---|']
    return { content: [`# Hotspots in the last ${commits} commits`, '', ...head, ...rows].join('\n') }
  })
  .run()
