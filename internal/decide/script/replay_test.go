package script

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

func (w *world) replay(with *Script) *Divergence {
	w.t.Helper()
	d, err := w.sandbox.Replay(context.Background(), w.records, w.fetch, with)
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	return d
}

func mustParse(t *testing.T, body string) *Script {
	t.Helper()
	s, err := Parse("t.js", header+body)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestReplayWithAnotherScript(t *testing.T) {
	t.Parallel()
	const first = `const r = await parallel([() => agent('a'), () => agent('FAIL')]);`
	long := strings.Repeat("x", 100)
	w := world{inline: 16}.start(t, first+`return [r, await agent('`+long+`sum')]`).finish()
	sum := `agent('` + long + `sum'`
	recorded := `agent("` + long[:80] + `…")`
	for body, want := range map[string]*Divergence{
		first + `log('new'); phase('P'); return [r, await ` + sum + `, {label: 'l'})]`: nil,
		`return await agent('b')`:                      {0, `agent("a")`, `agent("b")`},
		`return await ask('a')`:                        {0, `agent("a")`, `ask("a")`},
		first + `return 1`:                             {1, recorded, `return 1`},
		first + `null.x`:                               {1, recorded, `fail: t.js:2: TypeError: cannot read property 'x' of null`},
		first + `await agent('` + long + `all')`:       {1, `agent("…` + long[:40] + `sum")`, `agent("…` + long[:40] + `all")`},
		first + `await ` + sum + `, {schema: {}})`:     {1, recorded + " with schema ", recorded + " with schema {}"},
		first + `await ` + sum + `); return 2`:         {2, `return [["re: a",null],"re: ` + long[:59] + "…", `return 2`},
		first + `await ` + sum + `); await agent('m')`: {2, `return [["re: a",null],"re: ` + long[:59] + "…", `agent("m")`},
	} {
		if got := w.replay(mustParse(t, body)); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", body, got, want)
		}
	}
	if d := w.replay(nil); d != nil {
		t.Errorf("its own script: %+v", d)
	}
}

func TestReplayOfThreadsThatDidNotComplete(t *testing.T) {
	t.Parallel()
	running := world{}.start(t, `await agent('a'); await agent('b')`).advance()
	failed := world{}.start(t, `await agent('a'); throw new Error('no')`).finish()
	noKey := world{agent: func(*schemas.Call) schemas.Result {
		return schemas.Result{Attempt: schemas.Attempt{Outcome: schemas.OutcomeMisconfigured}}
	}}.start(t, `await agent('a')`).finish()
	mended := mustParse(t, `return await agent('a')`)
	for _, d := range []*Divergence{running.replay(nil), running.replay(mended), failed.replay(nil), noKey.replay(nil)} {
		if d != nil {
			t.Errorf("%+v", d)
		}
	}
	if d := failed.replay(mended); d == nil || *d != (Divergence{1, "fail: s.js:2: Error: no", `return "re: a"`}) {
		t.Errorf("mended: %+v", d)
	}
	if _, err := shared.Replay(t.Context(), nil, nil, nil); err == nil {
		t.Error("no records must be an error")
	}
}

// racy makes its calls, and their prompts, depend on the order of results and
// timers, and sends one prompt several times.
const racy = `
	const order = []
	const note = name => result => { order.push(name); log(name); return result }
	const clock = setTimeout(note('tick'), 50)
	const stray = agent('stray').then(note('stray')).then(() => agent('after ' + order))
	phase('Fan out')
	const results = await pipeline([0, 1, 2, 3],
		i => agent('same').then(note(i)),
		async (r, i) => { await new Promise(done => setTimeout(done, 20 * i)); return agent(i + r + order + budget.spent()) },
		(r, i) => i % 2 ? workflow('inner', r) : r)
	clearTimeout(clock)
	const winner = await Promise.race([agent('x').then(() => 'x'), agent('y').then(() => 'y')])
	return [order, results, winner, await stray]`

// drive lets the drawn choices decide what happens next. Between two of them,
// disturb may do anything that the script must not notice.
func (w *world) drive(choices []int, failing []bool, disturb func()) {
	for turn := 0; w.advance().state.Status != schemas.Completed; turn++ {
		if !w.state.Active() {
			w.t.Fatalf("the thread stopped: %s", w.outcome())
		}
		disturb()
		w.advance()
		// By step, since a resume numbers the dispatches anew.
		flights := w.state.InFlight()
		stepOf := func(dispatch int) int { _, s := w.state.Signal("rondo", dispatch); return s.Step }
		slices.SortFunc(flights, func(a, b int) int { return stepOf(a) - stepOf(b) })
		choice := choices[turn%len(choices)] % (len(flights) + min(w.state.Timers(), 1))
		if choice == len(flights) {
			w.now = w.state.Due()
			continue
		}
		w.agent = func(call *schemas.Call) schemas.Result {
			if failing[turn%len(failing)] {
				return echo(&schemas.Call{Prompt: schemas.Inline("FAIL")})
			}
			return echo(call)
		}
		w.report(flights[choice])
	}
}

func TestAResumedScriptGivesTheResultOfAnUninterruptedOne(t *testing.T) {
	t.Parallel()
	inner := schemas.Source{Path: "inner.js", Text: schemas.Inline(header + `phase('Inner'); return await agent('inner ' + args)`)}
	rapid.Check(t, func(t *rapid.T) {
		choices := rapid.SliceOfN(rapid.IntRange(0, 9), 1, 30).Draw(t, "choices")
		failing := rapid.SliceOfN(rapid.Bool(), 1, 8).Draw(t, "failing")
		setup := world{
			limits: schemas.Limits{Concurrency: rapid.IntRange(1, 6).Draw(t, "concurrency")},
			pins:   map[string]schemas.Source{"inner": inner},
		}
		calm := setup.start(t, racy)
		calm.drive(choices, failing, func() {})

		setup.inline = rapid.SampledFrom([]int{4, schemas.MaxInline}).Draw(t, "inline")
		setup.lose = func() bool { return rapid.IntRange(0, 9).Draw(t, "lose") == 7 }
		w := setup.start(t, racy)
		w.drive(choices, failing, func() {
			switch rapid.IntRange(0, 15).Draw(t, "disturbance") {
			case 5:
				w.crash()
			case 6:
				w.change((*thread.Tx).Interrupt)
				w.crash()
				w.resume(schemas.Limits{})
			case 7:
				w.change((*thread.Tx).Cancel)
				w.resume(schemas.Limits{})
			}
		})
		w.want(calm.outcome())
		same(t, "paid", w.paid, calm.paid...)
		same(t, "steps", w.labels(), calm.labels()...)
		same(t, "logs", w.logs(), calm.logs()...)
		if d := w.replay(nil); d != nil {
			t.Fatalf("replay: %+v", d)
		}
	})
}

func TestLimitsLoseNothingAndRepeatNothing(t *testing.T) {
	t.Parallel()
	const body = `
		const chain = async name => {
			try { return await agent(await agent(name)) } finally { log(name); await new Promise(done => setTimeout(done, 5)) }
		}
		const late = [chain('p'), chain('q')]
		return [await Promise.all([...'abc'].map(chain)), await late[1], await late[0]]`
	rapid.Check(t, func(t *rapid.T) {
		limits := schemas.Limits{
			Budget: rapid.Int64Range(1, 60).Draw(t, "budget"), MaxAgents: rapid.IntRange(1, 12).Draw(t, "agents"),
			Concurrency: rapid.IntRange(1, 5).Draw(t, "concurrency"),
		}
		w := world{limits: limits, lose: func() bool { return rapid.IntRange(0, 19).Draw(t, "lose") == 13 }}.start(t, body)
		for turns := 0; w.advance().state.Status != schemas.Completed; turns++ {
			if w.state.Status == schemas.Failed || turns > 2000 {
				t.Fatalf("%s: %s", w.outcome(), w.trace())
			}
			flights, event := w.state.InFlight(), rapid.IntRange(0, 19).Draw(t, "event")
			switch {
			case !w.state.Active() || event == 11:
				limits.Budget += rapid.Int64Range(1, 25).Draw(t, "more tokens")
				limits.MaxAgents += rapid.IntRange(1, 3).Draw(t, "more agents")
				w.resume(limits)
			case event == 13:
				w.crash()
			case len(flights) > 0 && event%3 != 2:
				w.report(flights[event%len(flights)])
			default:
				w.step()
			}
		}
		w.want(`[["re: re: a","re: re: b","re: re: c"],"re: re: q","re: re: p"]`)
		same(t, "paid", slices.Sorted(slices.Values(w.paid)), "a", "b", "c", "p", "q", "re: a", "re: b", "re: c", "re: p", "re: q")
		if d := w.replay(nil); d != nil {
			t.Fatalf("replay: %+v", d)
		}
	})
}
