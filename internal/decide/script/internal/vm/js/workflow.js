import { makeClaudeDialect } from './claude.js'

// The globals that make and combine calls.
export function makeWorkflow(host, log, ending) {
  const { parse, stringify } = JSON
  const { isArray } = Array
  const all = Promise.all.bind(Promise)
  const deferred = Promise.withResolvers.bind(Promise)
  const { withCallSite } = ending
  const claude = host('dialect') === 'claude' ? makeClaudeDialect() : null
  const maxNesting = 32
  const textOptions = ['label', 'phase', 'model', 'effort', 'agentType', 'isolation', 'cwd']

  const calls = { __proto__: null } // by ticket
  const scripts = { __proto__: null } // by reference; the thread's own is ''
  const ownThread = {} // stands in that table for a workflow that runs as a child thread
  const loading = { __proto__: null }
  let tickets = 0

  function kind(value) {
    if (value === null || value === undefined) return `${value}`
    if (value instanceof Promise) return 'a promise (is an await missing?)'
    return isArray(value) ? 'an array' : typeof value === 'object' ? 'an object' : `a ${typeof value}`
  }

  function need(ok, what, value) {
    if (!ok) throw new TypeError(`${what}, not ${kind(value)}`)
  }

  const isObject = (value) => typeof value === 'object' && value !== null && !isArray(value)

  function call(name, givenPrompt, givenOptions, currentPhase) {
    const prompt = claude && name !== 'event' ? claude.prompt(givenPrompt) : givenPrompt
    const options = claude ? claude.options(givenOptions) : givenOptions
    need(typeof prompt === 'string', `${name}(): the ${name === 'event' ? 'name' : 'prompt'} must be a string`, prompt)
    need(isObject(options), `${name}(): the options must be an object`, options)
    for (let i = 0; i < textOptions.length; i++) {
      const value = options[textOptions[i]]
      need(value === undefined || typeof value === 'string', `${name}(): ${textOptions[i]} must be a string`, value)
    }
    const { label = '', phase = currentPhase, schema = null, ...others } = options
    need(schema === null || isObject(schema), `${name}(): schema must be a JSON Schema object`, schema)
    return open(name, prompt, schema === null ? '' : stringify(schema), stringify(others), label.trim(), phase)
  }

  function open(name, prompt, schemaText, othersText, label, phase) {
    const ticket = ++tickets
    const answer = deferred()
    // The error is made now, while the caller's line is on the stack.
    calls[ticket] = { __proto__: null, resolve: answer.resolve, reject: answer.reject, error: new Error('') }
    host('copying')
    const problem = host(name, ticket, prompt, schemaText, othersText, label, phase)
    host('copied')
    if (problem) {
      delete calls[ticket]
      throw new TypeError(`${name}(): ${problem}`)
    }
    return answer.promise
  }

  function take(table, key) {
    const entry = table[key]
    delete table[key]
    return entry
  }

  async function orNull(name, index, work) {
    try {
      return await work()
    } catch (error) {
      log(`${name}[${index}] failed: ${ending.messageOf(error)}`)
      return null
    }
  }

  async function parallel(thunks) {
    need(isArray(thunks), 'parallel() expects an array of functions', thunks)
    const list = [...thunks]
    if (list.some((thunk) => typeof thunk !== 'function')) {
      throw new TypeError(
        'parallel() expects an array of functions, not promises or values. Wrap each call: () => agent(...)',
      )
    }
    return await all(list.map((thunk, index) => orNull('parallel', index, thunk)))
  }

  async function pipeline(items, ...stages) {
    need(isArray(items), 'pipeline() expects an array of items first', items)
    for (const stage of stages) {
      need(typeof stage === 'function', 'pipeline() stages must be functions, such as item => agent(...)', stage)
    }
    async function through(item, index) {
      let value = claude ? await item : item
      for (let i = 0; i < stages.length; i++) {
        if (claude && value === null) {
          log(`pipeline[${index}] stopped before stage ${i + 1}: its value is null`)
          break
        }
        const stage = stages[i]
        value = await stage(value, item, index)
      }
      return value
    }
    return await all([...items].map((item, index) => orNull('pipeline', index, () => through(item, index))))
  }

  function referenceOf(target) {
    if (isObject(target) && typeof target.scriptPath === 'string' && target.scriptPath !== '') {
      return /[/\\]|\.(m?js|ya?ml|json)$/.test(target.scriptPath) ? target.scriptPath : `./${target.scriptPath}`
    }
    const name = isObject(target) ? target.name : target
    need(typeof name === 'string' && name !== '', 'workflow() expects a name or { scriptPath }', target)
    return name
  }

  async function load(reference) {
    const failure = new Error() // Made now, while the caller's line is on the stack.
    loading[reference] ??= deferred()
    host('want', reference)
    const problem = await loading[reference].promise
    if (problem) {
      failure.message = `workflow(): ${problem}`
      throw failure
    }
  }

  function run(reference, names) {
    const script = scripts[reference] // Called as a method, it would see the table as `this`.
    return script(names)()
  }

  // Each script has its own args and current phase.
  function scope(args, firstPhase, depth) {
    let current = firstPhase
    return {
      args,
      agent: withCallSite(async (prompt, options = {}) => await call('agent', prompt, options, current)),
      ask: withCallSite(async (question, options = {}) => await call('ask', question, options, current)),
      event: withCallSite(async (name, options = {}) => await call('event', name, options, current)),
      phase(given) {
        const title = claude ? String(given) : given
        need(typeof title === 'string', 'phase(): the title must be a string', title)
        current = title
        host('phase', title)
      },
      workflow: withCallSite(async (target, given) => {
        const reference = referenceOf(target).toWellFormed()
        if (reference.length > 4096) throw new RangeError('workflow(): the name is over the limit of 4096 characters')
        if (depth === maxNesting) {
          throw new RangeError(`workflow(): the nesting of scripts is over the limit of ${maxNesting} levels`)
        }
        const names = scope(given === undefined ? undefined : ending.withJSON(given, 'args', parse), current, depth + 1)
        const phase = current
        if (!scripts[reference]) await load(reference)
        if (scripts[reference] !== ownThread) return await run(reference, names)
        return await open('workflow', reference, '', stringify({ args: names.args }), '', phase)
      }),
    }
  }

  const budget = Object.freeze({
    get total() {
      return host('budget') || null
    },
    spent: () => host('spent'),
    remaining() {
      const total = host('budget')
      const spent = host('spent')
      return total === 0 ? Infinity : total > spent ? total - spent : 0
    },
  })

  const entries = {
    resolve(ticket, text, isJSON) {
      take(calls, ticket).resolve(isJSON ? parse(text) : text)
    },
    reject(ticket, message) {
      const { reject, error } = take(calls, ticket)
      error.message = message
      reject(error)
    },
    define(reference, script) {
      scripts[reference] = script
      take(loading, reference)?.resolve('')
    },
    pinned: (reference) => entries.define(reference, ownThread),
    missing(reference, problem) {
      take(loading, reference)?.resolve(problem)
    },
  }
  return {
    globals: { parallel: withCallSite(parallel), pipeline: withCallSite(pipeline), budget },
    entries,
    scope,
    run,
  }
}
