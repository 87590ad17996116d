package script

import (
	"testing"

	"github.com/rondo/rondo/schemas"
)

// Every call of the echo agent costs 10 tokens and a cent.
func tokens10(calls int64) schemas.Limits { return schemas.Limits{Budget: 10 * calls} }

func TestAScriptCanStopBeforeItsBudgetIsSpent(t *testing.T) {
	t.Parallel()
	world{limits: schemas.Limits{Budget: 25}}.start(t, `
		const spent = []
		while (budget.remaining() > 0) { await agent('a'); spent.push(budget.spent()) }
		return [budget.total, spent]`).want(`[25,[10,20,30]]`)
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

func TestASpentBudgetPausesAndNeverThrows(t *testing.T) {
	t.Parallel()
	for name, body := range map[string]string{
		"in turn":       `const r = []; for (const p of 'abcd') r.push(await agent(p).catch(() => 'caught')); return r`,
		"parallel":      `return await parallel([...'abcd'].map(p => () => agent(p)))`,
		"pipeline":      `return await pipeline([...'abcd'], p => p, p => agent(p))`,
		"never awaited": `const r = []; for (const p of 'abcd') agent(p).then(x => r.push(x)); return r`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := world{limits: schemas.Limits{Budget: 10, Concurrency: 1}}.start(t, body)
			for _, calls := range []int64{1, 2, 2, 3, 4} {
				w.want("paused budget").crash()
				w.resume(tokens10(calls))
			}
			w.want(`["re: a","re: b","re: c","re: d"]`)
			same(t, "paid", w.paid, "a", "b", "c", "d")
			same(t, "logs", w.logs())
			if d := w.replay(nil); d != nil {
				t.Fatalf("replay: %+v", d)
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
