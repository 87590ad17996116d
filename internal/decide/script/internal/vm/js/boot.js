import { installClone } from './clone.js'
import { makeConsole } from './console.js'
import { installDeterminism } from './determinism.js'
import { makeEnding } from './ending.js'
import { installLocale } from './locale.js'
import { makeTimers } from './timers.js'
import { installURL } from './url.js'
import { makeWorkflow } from './workflow.js'

// The host calls the returned function with the name of an entry. A script can
// replace any built-in, and so break its own globals. But `host` is only ever
// called directly, never passed to a built-in, and results travel through objects
// with no prototype and built-ins that were taken before the script began.
export function boot(host) {
  const { parse } = JSON
  const { apply } = Reflect

  const { console, log, format } = makeConsole(host)
  const ending = makeEnding(host, format)
  const timers = makeTimers(host, ending.fail)
  const workflow = makeWorkflow(host, log, ending)
  installDeterminism()
  installLocale(host)
  installURL(host)
  installClone()
  Object.assign(globalThis, timers.globals, workflow.globals, { console, log })
  globalThis.readStack = () => new Error().stack
  globalThis.onRejection = ending.onRejection

  const entries = {
    __proto__: null,
    ...workflow.entries,
    prepare(json, cwd) {
      Object.assign(globalThis, workflow.scope(json === '' ? undefined : parse(json), '', 0))
      globalThis.cwd = cwd
      globalThis.process = Object.freeze({ cwd: () => cwd })
    },
    async start() {
      try {
        ending.returned(await workflow.run('', globalThis))
      } catch (error) {
        ending.fail(error)
      }
    },
    fire: timers.fire,
    conclude: ending.conclude,
  }
  return (entry, ...args) => {
    apply(entries[entry], undefined, args)
  }
}
