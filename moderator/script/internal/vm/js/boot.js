import { installClone } from './clone.js'
import { installDeterminism } from './determinism.js'
import { makeEnding } from './ending.js'
import { makeConsole } from './console.js'
import { installLocale } from './locale.js'
import { makeTimers } from './timers.js'
import { installURL } from './url.js'
import { makeWorkflow } from './workflow.js'

// The host calls the returned function with the name of an entry. A script can
// replace any built-in, so whatever handles `host` uses only syntax, objects with
// no prototype, and built-ins that were taken before the script began.
export function boot(host) {
  const { parse } = JSON
  const { apply } = Reflect
  const NativeError = Error

  const { console, log, format } = makeConsole(host)
  const ending = makeEnding(host, format)
  const timers = makeTimers(host, ending.fail)
  const workflow = makeWorkflow(host, log, ending)
  installDeterminism()
  installLocale(host)
  installURL(host)
  installClone()
  Object.assign(globalThis, timers.globals, workflow.globals, { console, log, onRejection: ending.onRejection })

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
    stack: () => new NativeError().stack,
  }
  return (entry, ...args) => {
    const result = apply(entries[entry], undefined, args)
    return typeof result === 'string' ? result : undefined
  }
}
