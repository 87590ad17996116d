export type { Handler, Message, Result, Step, Usage } from './role.js'
export { Busy, Misconfigured, Permanent, Quota } from './role.js'
export type { WorkerOptions } from './settings.js'
export { Worker } from './worker.js'
