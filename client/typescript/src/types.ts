// The API's JSON, under the names of its OpenAPI description. Times are milliseconds since the Unix epoch.

export type Status = 'running' | 'waiting' | 'paused' | 'completed' | 'failed' | 'cancelled'

export interface Limits {
  maxRounds?: number
  maxAgents?: number
  concurrency?: number
  budget?: number
  maxCost?: number
  attempts?: number
  timeoutMs?: number
  deadlineMs?: number
}

export interface Usage {
  inputTokens: number
  outputTokens: number
  costUsd: number
}

export interface Message {
  role: string
  content: string
  meta: unknown
  timestamp: number
  failure?: string
}

export interface BriefMessage extends Message {
  index: number
  /** Is set if the content is cut short or the meta left out. */
  size?: number
}

export interface Step {
  step: number
  role: string
  label: string
  phase: string
  status: 'queued' | 'running' | 'waiting' | 'done' | 'failed' | 'skipped'
  attempts: number
  error: string
  openedAt: number
  kind?: string
  prompt?: string
  schema?: unknown
  event?: string
  child?: string
  group?: number
  index?: number
  message?: number
  by?: string
  usage?: Usage
  output?: string
}

export interface BriefStep extends Step {
  /** Says that the prompt is cut short. */
  cut?: boolean
}

export interface StepDetail extends Step {
  round: number
  history: Record<string, unknown>[]
  decision?: Record<string, unknown>
  result?: Message
}

export interface Summary {
  id: string
  workflow: string
  kind: string
  status: Status
  reason: string
  error: string
  round: number
  maxRounds: number
  phases: string[]
  usage: Usage
  createdAt: number
  updatedAt: number
  /** The steps that wait for a person. */
  questions?: number[]
  resumeAt?: number
  parent?: string
  calledBy?: string
  by?: string
}

export interface Thread<Output = unknown> extends Summary {
  limits: Limits
  messages: Message[]
  steps: Step[]
  logs: string[]
  result: unknown
  inputs?: unknown
  output?: Output
  version?: string
  hints?: string[]
  decisions?: Record<string, unknown>[]
  acts?: Record<string, unknown>[]
  notes?: Record<string, unknown>[]
}

/** A thread as `follow` gives it, with text over 16 KiB cut. */
export interface Update<Output = unknown> extends Summary {
  limits: Limits
  messages: BriefMessage[]
  steps: BriefStep[]
  logs: string[]
  result?: unknown
  resultCut?: boolean
  inputs?: unknown
  output?: Output
  hints: string[]
  decisions: Record<string, unknown>[]
  acts: Record<string, unknown>[]
  notes: Record<string, unknown>[]
}

export interface Listing {
  threads: Summary[]
  next: string
}

export interface Outcome {
  id: string
  /** What makes the thread go on, if it was begun by `rondo run`. */
  command?: string
}
