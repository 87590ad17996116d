package script

import (
	"testing"

	"github.com/rondo/rondo/schemas"
)

// Every call of the echo agent costs 10 tokens and a cent.
func tokens10(calls int64) schemas.Limits { return schemas.Limits{Budget: 10 * calls} }

func TestACaughtRefusalIsTheScriptsBusiness(t *testing.T) {
	t.Parallel()
	w := world{limits: schemas.Limits{Budget: 25}}.start(t, `
		const spent = []
		while (budget.remaining() > 0) { await agent('a'); spent.push(budget.spent()) }
		return [budget.total, spent, await agent('b').catch(e => e.message)]`)
	w.want(`[25,[10,20,30],"the thread's budget of 25 output tokens is spent"]`)
	same(t, "steps", w.labels(), "agent 1", "agent 2", "agent 3")

	w = world{limits: schemas.Limits{Budget: 15, Concurrency: 1}}.start(t, `return await parallel([...'abc'].map(p => () => agent(p)))`)
	w.want(`["re: a","re: b",null]`)
	same(t, "logs", w.logs(), "parallel[2] failed: the thread's budget of 15 output tokens is spent")

	world{limits: tokens10(1)}.start(t, `await agent('a'); try { await agent('b') } catch (e) { throw new Error(e.message) }`).
		want("failed s.js:2: Error: the thread's budget of 10 output tokens is spent")
}

func TestARaisedBudgetCountsFromItsPlaceInTheLog(t *testing.T) {
	t.Parallel()
	w := world{limits: tokens10(1)}.start(t, `
		const totals = []
		for (const p of 'abc') { totals.push(budget.total); await agent(p) }
		return [totals, budget.total]`).want("paused budget")
	w.resume(tokens10(2)).want("paused budget")
	w.crash()
	w.resume(tokens10(9)).want(`[[10,10,20],90]`)
}

func TestAnUncaughtRefusalPausesAndRunsOnResume(t *testing.T) {
	t.Parallel()
	const all = `["re: a","re: b","re: c","re: d"]`
	for name, c := range map[string]struct {
		body, result string
		logs         []string
	}{
		"in turn": {body: `const r = []; for (const p of 'abcd') r.push(await agent(p)); return r`, result: all},
		"queued":  {body: `return await Promise.all([...'abcd'].map(p => agent(p)))`, result: all},
		"awaited in reverse": {
			body:   `const r = []; for (const p of [...'abcd'].map(p => agent(p)).reverse()) r.unshift(await p); return r`,
			result: all,
		},
		"never awaited": {body: `const r = []; for (const p of 'abcd') agent(p).then(x => r.push(x)); return r`, result: all},
		"lost in a promise": {
			body:   `const r = []; for (const p of 'abcd') r.push(await new Promise(done => agent(p).then(done))); return r`,
			result: all,
		},
		"thrown again": {
			`const r = []
			for (const p of 'abcd') try { r.push(await agent(p)) } catch (e) { log('void'); throw e } finally { log(p) }
			return r`, all, []string{"a", "b", "c", "d"},
		},
		"with timers and phases on the way out": {
			body: `const r = []
			let timer; const long = new Promise(done => { timer = setTimeout(done, 1e6) })
			for (const p of 'abcd') try { r.push(await agent(p)) } catch (e) {
				clearTimeout(timer); setTimeout(() => r.push('void'), 100); ask('void'); throw await new Promise(done => setTimeout(done, 1, e))
			} finally { phase('End') }
			await long
			return r`, result: all,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, crash := range []bool{false, true} {
				w := world{limits: schemas.Limits{Budget: 10, Concurrency: 1}}.start(t, c.body)
				for _, calls := range []int64{1, 2, 2, 3, 4} {
					if w.want("paused budget"); crash {
						w.crash()
					}
					w.resume(tokens10(calls))
				}
				w.want(c.result)
				same(t, "paid", w.paid, "a", "b", "c", "d")
				same(t, "logs", w.logs(), c.logs...)
				if len(w.state.Phases) > 1 {
					t.Fatalf("phases: %q", w.state.Phases)
				}
				if d := w.replay(nil); d != nil {
					t.Fatalf("replay: %+v", d)
				}
			}
		})
	}
}

func TestRunningAgentsFinishBeforeTheBudgetPause(t *testing.T) {
	t.Parallel()
	w := world{limits: schemas.Limits{MaxCost: 0.01}}.start(t, `
		const slow = agent('SLOW').then(r => agent(r.length + ''))
		await agent('a')
		return [await agent('b'), await slow]`).want("paused budget")
	same(t, "paid", w.paid, "a", "SLOW")
	w.resume(schemas.Limits{MaxCost: 1}).want(`["re: b","re: 8"]`)
	same(t, "paid", w.paid, "a", "SLOW", "b", "8")
}

func TestWorkPaidForAfterARefusalIsKept(t *testing.T) {
	t.Parallel()
	w := world{limits: tokens10(1)}.start(t, `
		await agent('a')
		const refused = agent('b')
		const answer = await ask('Go on?')
		const slow = agent('SLOW')
		return [answer, await agent('c'), await refused, await slow]`).want("waiting")
	w.resume(tokens10(9)).answer(2, "yes", "").want(`["yes","re: c","re: b","re: SLOW"]`)
	same(t, "paid", w.paid, "a", "c", "SLOW", "b")
}
