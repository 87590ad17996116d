// What passes between the main thread, which runs the roles, and the engine's thread, which talks to the bus.
import type { Shared } from './inputs.js'
import type { Step, Usage } from './role.js'
import type { Settings } from './settings.js'

/** Queue and token are subject tokens. */
export interface ServedRole {
  queue: string
  token: string
  name: string
}

export interface Setup {
  settings: Settings
  roles: ServedRole[]
}

/** Role, content, meta as JSON, timestamp. Each step parses the meta anew, so no role sees another's changes to it. */
export type Fetched = [string, string, string, number]

/** What a signal refers to, as text. */
export interface Input {
  chain: Fetched[]
  prompt: string
  schema: string
  options: string
  inputs: string | Shared
  item: string
  index: number
}

export interface Start {
  type: 'start'
  call: number
  /** The role's place in Setup.roles. */
  handler: number
  input: Input
  fields: Omit<Step, keyof Input | 'signal' | 'write' | 'log' | 'spend'>
}

/** How a call ended: with a result, or with an outcome and an error. */
export interface Ending {
  content?: string
  meta?: string
  outcome?: 'failed' | 'permanent' | 'busy' | 'quota' | 'misconfigured' | 'stopped'
  error?: string
  retryAfterMs?: number
  failure?: 'timeout'
}

export type ToRoles =
  | Start
  | { type: 'cancel'; call: number; reason: string; timedOut: boolean }
  | { type: 'warn'; message: string }
  | { type: 'over'; error?: string }

export type Report = { call: number } & (
  | { type: 'started' }
  | { type: 'write' | 'log'; text: string }
  | { type: 'spend'; usage: Required<Usage> }
  | { type: 'end' | 'stray error'; ending: Ending }
)

export type ToEngine = Report | { type: 'stop' } | { type: 'abort' }
