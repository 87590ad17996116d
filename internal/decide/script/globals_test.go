package script

import (
	"regexp"
	"testing"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

func TestResults(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		body, result string
		logs         []string
	}{
		"no return":    {body: `1 + 1 // a last line with no end`},
		"agent":        {body: `return await agent('a')`, result: `"re: a"`},
		"no await":     {body: `return agent('a')`, result: `"re: a"`},
		"failed agent": {`return await agent('FAIL', {label: 'x'})`, `null`, []string{"agent x failed: it broke"}},
		"schema keeps the order of keys": {
			body:   `return JSON.stringify(await agent('META={"z":1,"a":[2.5]}', {schema: {type: 'object'}}))`,
			result: `"{\"z\":1,\"a\":[2.5]}"`,
		},
		"schema of any type": {
			body:   `return [await agent('META=[1]', {schema: {type: 'array'}}), await agent('none', {schema: {}})]`,
			result: `[[1],{}]`,
		},
		"parallel": {
			`return [await parallel([() => agent('SLOW'), () => agent('FAIL'), () => { throw new Error('no') }, () => 42]), await parallel([])]`,
			`[["re: SLOW",null,null,42],[]]`, []string{"parallel[2] failed: no", "agent agent 2 failed: it broke"},
		},
		"pipeline has no barrier": {
			`const order = []
			const results = await pipeline(['SLOW', 'b', 'FAIL', 'throw'],
				item => { if (item === 'throw') throw 'out'; return agent(item, {label: 'l'}) },
				(previous, item, index) => { order.push(index); return [previous, item] })
			return [results, order, await pipeline([1])]`,
			`[[["re: SLOW","SLOW"],["re: b","b"],[null,"FAIL"],null],[1,2,0],[1]]`,
			[]string{"pipeline[3] failed: out", "agent l failed: it broke"},
		},
		"log": {
			`log('a'); log(1); log(null); log([1, 2]); log({a: 1}); log(new Error('e')); console.warn('w'); console.error('e', 2)`, ``,
			[]string{"a", "1", "null", "1,2", "{ a: 1 }", "Error: e", "[warn] w", "[error] e 2"},
		},
		"console": {
			`const loop = {}; loop.self = loop
			console.log('%s has %d%%', 'it', '5', ['x', {'a-b': {c: {d: 1}}}])
			console.info(new Map([[1, new Set(['s'])]]), 2n, loop, () => {}, new Date(0), new (class P { n = -0 }))`, ``,
			[]string{
				"it has 5% [ 'x', { 'a-b': { c: [Object] } } ]",
				"Map(1) { 1 => Set(1) { 's' } } 2n { self: [Circular] } [Function (anonymous)] 1970-01-01T00:00:00.000Z P { n: -0 }",
			},
		},
		"no args or budget": {
			body:   `return [typeof args, budget.total, budget.remaining() === Infinity, budget.spent()]`,
			result: `["undefined",null,true,0]`,
		},
		"own names": {
			body:   `const ask = 1, log = 2; let phase = 3; var budget = 4; function parallel() { return 5 }; class URL {}; const args = 6, agent = 7; return [ask, log, phase, budget, parallel(), args, agent, meta.name]`,
			result: `[1,2,3,4,5,6,7,"test"]`,
		},
		"timers": {
			body: `const seen = []
			setTimeout(x => seen.push(x), 20, 'late'); setTimeout(() => seen.push('early')).unref()
			clearTimeout(setTimeout(() => seen.push('never'), 5)); clearTimeout(undefined)
			setTimeout(() => clearTimeout(+due), 10); const due = setTimeout(() => seen.push('due too'), 10)
			await new Promise(done => setTimeout(done, 86_400_000))
			return seen`,
			result: `["early","late"]`,
		},
		"a timer does not outlive return": {body: `setTimeout(() => log('late'), 5); return 1`, result: `1`},
		"agents are waited for at return": {
			`const out = []; agent('a').then(r => agent(r)).then(r => { out.push(r); log('done') }); return out`,
			`["re: re: a"]`, []string{"done"},
		},
		"a rejection that nothing awaits is shown": {
			`agent(1); const late = Promise.reject(2); await agent('a'); await late.catch(() => {})`, ``,
			[]string{"[warn] s.js:2: nothing awaited a promise that failed with TypeError: agent(): the prompt must be a string, not a number"},
		},
		"dates are UTC": {
			body:   `const d = new Date(2026, 6, 1); return [d, d.getTimezoneOffset(), Date.UTC(1970, 0, 2), Date.parse('1970-01-01T00:00'), d instanceof Date, new (class extends Date {})(5).getTime()]`,
			result: `["2026-07-01T00:00:00.000Z",0,86400000,0,true,5]`,
		},
		"nothing outside": {
			body:   `return [typeof require, typeof fetch, typeof std, typeof os, typeof host, typeof performance, typeof WeakRef, typeof process.env]`,
			result: `["undefined","undefined","undefined","undefined","undefined","undefined","undefined","undefined"]`,
		},
		"URL": {
			body: `const u = new URL('../b c?q=1+2&é=%ff#h', 'HTTPS://Bücher.example:443/x/y/z')
			const before = [u.href, u.origin, [...u.searchParams]]
			u.searchParams.set('q', 'a&b'); u.searchParams.delete('é'); u.hash = ''; u.port = 8080
			return [before, u, URL.canParse('nope'), String(new URLSearchParams({a: 'x y', b: "~'"}))]`,
			result: `[["https://xn--bcher-kva.example/x/b%20c?q=1+2&%C3%A9=%ff#h","https://xn--bcher-kva.example",[["q","1 2"],["é","` + "\uFFFD" + `"]]],` +
				`"https://xn--bcher-kva.example:8080/x/b%20c?q=a%26b",false,"a=x+y&b=%7E%27"]`,
		},
		"structuredClone": {
			body: `const a = {d: new Date(0), m: new Map([[1, [2]]]), b: new Uint8Array([7]), u: undefined}; a.self = a
			const b = structuredClone(a); a.m.get(1).push(3)
			let name; try { structuredClone({f() {}}) } catch (e) { name = e.name }
			return [b.self === b, b !== a, b.d.getTime(), b.m.get(1), b.b[0], 'u' in b, name]`,
			result: `[true,true,0,[2],7,true,"DataCloneError"]`,
		},
		"locale": {
			body: `return [['b', 'Z', 'é', 'A', 'a'].sort((a, b) => a.localeCompare(b)), 'f10'.localeCompare('f9', undefined, {numeric: true}),
				'a'.localeCompare('Á', 'en', {sensitivity: 'base'}), (1234567.5).toLocaleString(), new Date(0).toLocaleDateString(), new Intl.Collator().compare('a', 'B')]`,
			result: `[["a","A","b","é","Z"],1,0,"1,234,567.5","1/1/1970",-1]`,
		},
		"maps and sets in the result": {body: `return new Map([['a', new Set([1])]])`, result: `{"a":[1]}`},
		"odd text":                    {body: `return [await agent('a\0b\ud800😀'), '\ud800']`, result: `["re: a\u0000b` + "\uFFFD" + `😀","\ufffd"]`},
		"spoilt built-ins": {
			`JSON.stringify = JSON.parse = Reflect.apply = Promise.withResolvers = Function.prototype.call = Function.prototype.apply = () => 'spoilt'
			for (const key of [1, 2, '', 'fire']) Object.defineProperty(Object.prototype, key, {set() { throw 1 }})
			Array.prototype[Symbol.iterator] = Map.prototype.forEach = null
			Object.freeze(globalThis); log('l')
			return await agent('META={"a":1}', {schema: {}})`, `{"a":1}`, []string{"l"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := world{}.start(t, c.body).want(c.result)
			same(t, "logs", w.logs(), c.logs...)
		})
	}
}

func TestFailures(t *testing.T) {
	t.Parallel()
	for body, cause := range map[string]string{
		"await agent('a')\nnull.field":                                `^s\.js:3: TypeError: .*field`,
		"function f() {\nthrow new RangeError('r') }\nf()":            `^s\.js:3: RangeError: r$`,
		"\nthrow 'plain'":                                             `^s\.js:3: uncaught plain$`,
		"throw null":                                                  `^s\.js:2: uncaught null$`,
		"\nJSON.parse('{')":                                           `^s\.js:3: SyntaxError`,
		"setTimeout(() => {\nnope() })\nawait agent('SLOW')":          `^s\.js:3: ReferenceError`,
		"\nawait agent(1)":                                            `^s\.js:3: TypeError: .*prompt must be a string`,
		"await agent(agent('a'))":                                     `TypeError: .*await`,
		"await agent('a', null)":                                      `TypeError: .*options must be an object, not null`,
		"await agent('a', {label: 1})":                                `TypeError: .*label must be a string`,
		"await agent('a', {effort: 1})":                               `TypeError: .*effort must be a string`,
		"await agent('a', {schema: 'x'})":                             `TypeError: .*schema`,
		"await agent('a', {schema: {type: 'text'}})":                  `^s\.js:2: TypeError: .*not a valid JSON Schema`,
		"await agent('a', {schema: {$ref: 'file:///x.json'}})":        `inside its own schema`,
		"await agent('a', {toJSON: () => 1})":                         `options must be an object`,
		"await ask()":                                                 `TypeError: ask\(\)`,
		"phase(1)":                                                    `^s\.js:2: TypeError: phase`,
		"await parallel([agent('a')])":                                `TypeError: .*functions.*\(\) => agent`,
		"await parallel(() => 1)":                                     `TypeError: .*array`,
		"await pipeline('abc', x => x)":                               `TypeError: .*array`,
		"await pipeline([1], 2)":                                      `TypeError: .*functions`,
		"await workflow(null)":                                        `TypeError: workflow`,
		"setTimeout('code')":                                          `TypeError: .*function`,
		"new URL('nope')":                                             `^s\.js:2: TypeError: Invalid URL`,
		"const d = Date\nd.now()":                                     `^s\.js:3: .*deterministic`,
		"const d = Date; new d()":                                     `deterministic`,
		"const d = Date; d(1)":                                        `deterministic`,
		"new (new Date(0).constructor)()":                             `deterministic`,
		"const { random } = Math; random()":                           `deterministic`,
		"eval('Math.random()')":                                       `^s\.js:2: .*deterministic`,
		"new Intl.DateTimeFormat().format()":                          `deterministic`,
		"return { list: [1, agent('a')] }":                            `^s\.js:2: .*result\.list\[1\] is a promise: an await is missing`,
		"const a = {}; a.b = [a]; return a":                           `cannot be JSON: it is circular`,
		"const m = new Map(); m.set('m', m); return m":                `circular`,
		"return { n: 1n }":                                            `result\.n cannot be JSON: it is a bigint`,
		"return () => 1":                                              `result cannot be JSON: it is a function`,
		"let a = []; for (let i = 0; i < 300; i++) a = [a]; return a": `limit of 200 levels`,
		"await new Promise(() => {})":                                 `never`,
		"await agent('a'); await new Promise(() => setTimeout(() => {}, 5))": `never`,
	} {
		t.Run(body, func(t *testing.T) {
			t.Parallel()
			w := world{}.start(t, body).finish()
			if w.state.Status != schemas.Failed || !regexp.MustCompile(cause).MatchString(w.state.Error) {
				t.Fatalf("got %s, want a failure like %s", w.outcome(), cause)
			}
		})
	}
}

func TestCalls(t *testing.T) {
	t.Parallel()
	w := world{args: `{"areas":["UI"],"z":null}`, cwd: "/project"}.start(t, `
		await agent(1).catch(() => {})
		await agent('a')
		phase('Read'); await agent('b', {label: '  '})
		await agent('c', {phase: 'Aside', model: 'm', tier: [1], schema: {type: 'object'}})
		phase('汇总'); phase('Read'); await agent('d', {label: ' 总结 '})
		return [args, cwd, process.cwd()]`).want(`[{"areas":["UI"],"z":null},"/project","/project"]`)
	same(t, "labels", w.labels(), "agent 1", "Read agent 2", "Aside agent 3", "总结")
	same(t, "phases", w.state.Phases, "Read", "汇总")
	c := w.events(schemas.StepOpened)[2].Call
	same(t, "call", []string{c.Role, string(c.Kind), c.Phase, c.Prompt.Text, c.Schema.Text, c.Options.Text},
		"agent", "agent", "Aside", "c", `{"type":"object"}`, `{"label":"Aside agent 3","phase":"Aside","model":"m","tier":[1]}`)
}

func TestAThrowStopsRunningAgents(t *testing.T) {
	t.Parallel()
	w := world{}.start(t, "agent('SLOW'); await agent('a'); throw new Error('no')").want("failed s.js:2: Error: no")
	if skipped := w.events(schemas.StepSkipped); len(skipped) != 1 || skipped[0].Step != 1 {
		t.Fatalf("skipped: %v", skipped)
	}
}

func TestAsk(t *testing.T) {
	t.Parallel()
	w := world{limits: schemas.Limits{Budget: 1, MaxAgents: 1}}.start(t, `
		await agent('a')
		return await Promise.all([ask('Name?'), ask('Go?', {schema: {type: 'object', required: ['go']}}), ask('More?')])`).want("waiting")
	w.crash()
	w.answer(3, "", `{"go":true}`).want("waiting")
	w.change(func(tx *thread.Tx) { _ = tx.CancelStep(4) })
	w.want("waiting").answer(2, "blue", "").want(`["blue",{"go":true},null]`)
	same(t, "logs", w.logs(), "ask ask 4 failed: cancelled")
}

func TestMaxAgents(t *testing.T) {
	t.Parallel()
	w := world{limits: schemas.Limits{MaxAgents: 2}}.start(t,
		`return await parallel([...'abcd'].map(p => () => { log(p); return agent(p) }))`).want("paused max_agents")
	same(t, "paid", w.paid, "a", "b")
	w.resume(schemas.Limits{MaxAgents: 3}).want("paused max_agents")
	w.crash()
	w.resume(schemas.Limits{MaxAgents: 4}).want(`["re: a","re: b","re: c","re: d"]`)
	same(t, "paid", w.paid, "a", "b", "c", "d")
	same(t, "logs", w.logs(), "a", "b", "c", "d")
}

func TestACallThatDiffersFromTheLogFailsTheThread(t *testing.T) {
	t.Parallel()
	w := world{}.start(t, `await agent('a')`).advance()
	w.events(schemas.StepOpened)[0].Call.Prompt.Text = "b"
	w.crash()
	w.want(`failed s.js: the script is not deterministic: its log has step 1, agent("b"), where it now gives agent("a"); rondo fork goes on with the results that still match`)
}

func TestLoneSurrogatesDoNotLeaveAScript(t *testing.T) {
	t.Parallel()
	w := world{}.start(t, `const half = '🍊'.slice(0, 1)
		const got = await agent('META={"a":"\\ud83c"}', {label: half, note: half, schema: {description: half}})
		return {[half]: [got.a.charCodeAt(0), '\\ud83c']}`).want(`{"\ufffd":[65533,"\\ud83c"]}`)
	call := w.events(schemas.StepOpened)[0].Call
	same(t, "call", []string{call.Options.Text, call.Schema.Text}, "{\"label\":\"\ufffd\","+`"phase":"","note":"\ufffd"}`, `{"description":"\ufffd"}`)
}

func TestAScriptThatHasReturnedWithdrawsItsQuestions(t *testing.T) {
	t.Parallel()
	w := world{}.start(t, `
		const reply = ask('Object?').then(answer => agent('heard ' + answer))
		agent('SLOW').then(() => ask('Too late?'))
		return await Promise.race([reply, new Promise(done => setTimeout(done, 5, 'no reply'))])`).advance()
	w.step()
	if w.advance(); len(w.state.Questions) > 0 || !w.state.Active() {
		t.Fatalf("while the last agent runs: %s", w.trace())
	}
	w.crash()
	w.want(`"no reply"`)
	same(t, "paid", w.paid, "SLOW")
	same(t, "logs", w.logs())
	if d := w.replay(nil); d != nil || len(w.events(schemas.StepCancelled)) != 2 {
		t.Fatalf("%+v: %s", d, w.trace())
	}
}

func TestClaudeCodesDialect(t *testing.T) {
	t.Parallel()
	claude := world{dialect: schemas.DialectClaude}
	w := claude.start(t, `return await pipeline(['a', 'FAIL', null, undefined, Promise.resolve('p')],
		item => item && agent(item, {label: 'l'}), previous => 'saw ' + previous)`).want(`["saw re: a",null,null,"saw undefined","saw re: p"]`)
	same(t, "logs", w.logs(),
		"pipeline[2] stopped before stage 1: its value is null", "agent l failed: it broke", "pipeline[1] stopped before stage 2: its value is null")

	w = claude.start(t, `
		await agent('a', null); await agent(['b', 'c'], {label: 7}); phase(2)
		await agent({d: 1}, {model: null, isolation: false, agentType: undefined, schema: false, effort: 3, disallowedTools: null, tier: 0})
		const refused = await Promise.all([agent(null), agent(agent(5)), agent('e', {model: 4})].map(call => call.catch(e => e.name)))
		return [refused, await Array.fromAsync([agent('f'), 'g'], (x, i) => x + i), await Array.fromAsync((async function* () { yield 1 })())]`,
	).want(`[["TypeError","TypeError","TypeError"],["re: f0","g1"],[1]]`)
	same(t, "paid", w.paid, "a", "b\nc", `{"d":1}`, "5", "f")
	same(t, "labels", w.labels()[:3], "agent 1", "7", "2 agent 3")
	same(t, "options", []string{w.events(schemas.StepOpened)[2].Call.Options.Text}, `{"label":"2 agent 3","phase":"2","tier":0}`)

	claude.agent = func(*schemas.Call) schemas.Result {
		return schemas.Result{Attempt: schemas.Attempt{Outcome: schemas.OutcomeInvalid, Error: "no such type"}}
	}
	claude.start(t, "\nreturn await agent('a', {agentType: 'x'})").want("failed s.js:3: Error: agent(): no such type")
	world{agent: claude.agent}.start(t, "return await agent('a', {agentType: 'x'})").want("null")
}
