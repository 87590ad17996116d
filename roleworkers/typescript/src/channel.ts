// What passes between the main thread, which runs the roles, and the engine's thread, which talks to the bus.
import type { Step, Usage } from './role.js'
import type { Settings } from './settings.js'

/** A role on a queue. Queue and token are subject tokens. */
export interface Post {
  queue: string
  token: string
  role: string
}

export interface Setup {
  settings: Settings
  posts: Post[]
}

/** Role, content, meta as JSON, timestamp. Each step parses the meta anew, so no role sees another's changes to it. */
export type Fetched = [string, string, string, number]

/** The main thread keeps each chain, so that a message crosses once. */
export interface ChainUpdate {
  id: number
  added: Fetched[]
}

export interface Start extends Pick<Step, 'thread' | 'workflow' | 'step' | 'attempt' | 'round' | 'maxRounds'> {
  type: 'start'
  call: number
  post: number
  lastError: string
  prompt: string
  schema: string
  options: string
  chain: ChainUpdate | undefined
  timed: boolean
}

/** How a call ended: with a result, or with an outcome and an error. */
export interface Ending {
  content?: string
  meta?: string
  outcome?: 'failed' | 'permanent' | 'busy' | 'quota' | 'misconfigured' | 'stopped'
  error?: string
  retryAfterMs?: number
}

export type ToRoles =
  | Start
  | { type: 'cancel'; call: number; reason: string; timedOut: boolean }
  | { type: 'forget'; chain: number }
  | { type: 'warn'; message: string }
  | { type: 'over'; error?: string }

export type Report = { call: number } & (
  | { type: 'started' }
  | { type: 'write' | 'log'; text: string }
  | { type: 'spend'; usage: Required<Usage> }
  | { type: 'end'; ending: Ending }
)

export type ToEngine = Report | { type: 'stop' } | { type: 'abort' }
