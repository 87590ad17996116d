package tui

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// plainly returns the lines for following these states, from the given time on.
func plainly(since int64, states ...*client.Thread) string {
	var out strings.Builder
	l := plainLines{since: since}
	for _, t := range states {
		l.next(t, began+3000).print(&out)
		l.next(t, began+3000).print(&out) // Nothing is new.
	}
	return out.String()
}

func TestPlainLines(t *testing.T) {
	backingOff, again := review(3), review(3)
	st := &backingOff.Steps[2]
	st.Status, st.RetryAt, st.Error = client.StepQueued, began+5000, "exit code 1:\nboom"
	again.Steps[2].Attempts = 2

	cancelled := audit(20)
	cancelled.Status = schemas.Cancelled
	for i := range cancelled.Steps {
		if st := &cancelled.Steps[i]; !ended(st.Status) {
			st.Status = client.StepSkipped
		}
	}
	late := audit(999)
	for i := range 12 {
		late.Logs = append(late.Logs, fmt.Sprint("line ", i))
	}
	forked := audit(2)
	forked.Parent, forked.Steps[0].Attempts, forked.Steps[1].Attempts = "01PARENT", 0, 0

	golden(t, "plain", strings.Join([]string{
		"-- rounds, with a retry --\n", plainly(0, review(1), review(3), backingOff, again, review(4)),
		"-- a resumed thread --\n", plainly(began+9000, review(41)),
		"-- a script that is cancelled --\n", plainly(0, audit(0), audit(20), cancelled),
		"-- a script joined late --\n", plainly(began+9000, late),
		"-- a fork --\n", plainly(0, forked),
	}, ""))
}

func TestAHintMustStandASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &text.Tail{Limit: 1 << 16}
		p := Follow(out, FollowOptions{})
		show := func(wait time.Duration, hints ...string) {
			thread := review(1)
			thread.Hints = hints
			p.Update(thread)
			time.Sleep(wait)
		}
		show(600*time.Millisecond, "passing", "lasting")
		show(600*time.Millisecond, "lasting")
		show(600*time.Millisecond, "passing", "lasting")
		show(time.Minute, "lasting")
		show(0, "lasting", "too late")
		p.Close(nil)
		time.Sleep(time.Minute)
		if want := "thread " + id + " (review)\nstep 1 (coder) began\nlasting\n"; out.String() != want {
			t.Errorf("got %q, want %q", out, want)
		}
	})
}

func TestEndings(t *testing.T) {
	var out strings.Builder
	end := func(title string, thread *client.Thread, status schemas.Status, change func(*client.Thread)) {
		thread.Status = status
		change(thread)
		fmt.Fprintf(&out, "-- %s --\n", title)
		Follow(&out, FollowOptions{}).Close(thread)
		if all := lines(out.String()); !strings.HasPrefix(all[len(all)-1], "thread "+id) {
			t.Errorf("%s: the last line lacks the ID", title)
		}
	}
	asks := func(number int, schema string) client.Step {
		st := step(number, "boss", client.StepWaiting)
		st.Prompt, st.Schema = new("Ship it?\nThink first."), json.RawMessage(schema)
		return st
	}
	end("completed", review(3), schemas.Completed, func(t *client.Thread) { t.Steps[0].Branch = "rondo/one" })
	end("agents lost", audit(20), schemas.Completed, func(t *client.Thread) {
		for i, why := range []string{"it was cancelled", "it was refused: the budget is spent", "it was refused: the budget is spent"} {
			t.Steps[i].Status, t.Steps[i].Error = client.StepSkipped, why
		}
	})
	end("a question was withdrawn", audit(0), schemas.Completed, func(t *client.Thread) {
		t.Steps[0].Role, t.Steps[0].Status = "person", client.StepSkipped
	})
	end("cancelled", review(3), schemas.Cancelled, func(*client.Thread) {})
	end("a step failed", review(3), schemas.Failed, func(t *client.Thread) {
		t.Steps[2].Status, t.Error = client.StepFailed, "step 3 (coder) failed: exit code 1:\n  boom"
	})
	end("damaged", review(1), schemas.Failed, func(t *client.Thread) { t.Reason, t.Error = schemas.ReasonDamaged, "see rondo doctor" })
	end("a script threw", audit(20), schemas.Failed, func(t *client.Thread) { t.Error = "audit.js:4: TypeError: no" })
	for _, reason := range []schemas.Reason{schemas.ReasonMaxRounds, schemas.ReasonMaxAgents, schemas.ReasonQuota, schemas.ReasonInterrupted} {
		end(string(reason), review(51), schemas.Paused, func(t *client.Thread) {
			t.Reason, t.Limits.MaxAgents, t.Error = reason, 60, when(reason == schemas.ReasonQuota, "it resets at 5pm")
		})
	}
	for _, l := range []client.Limits{{Budget: 100}, {MaxCost: 0.01}, {Budget: 400, MaxCost: 5}, {Budget: 400, MaxCost: 0.03}, {Budget: 300, MaxCost: 0.04}} {
		end(fmt.Sprintf("300 tokens and $0.04, of %d and $%g", l.Budget, l.MaxCost), audit(2), schemas.Paused, func(t *client.Thread) {
			t.Reason, t.Limits = schemas.ReasonBudget, l
		})
	}
	end("a model has no price", audit(2), schemas.Paused, func(t *client.Thread) {
		t.Reason, t.Limits, t.Error = schemas.ReasonBudget, client.Limits{Budget: 400, MaxCost: 5}, "model local-7b has no price; set one"
	})
	for _, kinds := range []int{1, 11} {
		end(fmt.Sprint("denials of kinds: ", kinds), review(3), schemas.Completed, func(t *client.Thread) {
			for i := range 30 {
				t.Logs = append(t.Logs, fmt.Sprintf("[denied] Bash(make %d); allow it with --access full", i%kinds), "a warning")
			}
		})
	}
	end("one waits", review(1), schemas.Waiting, func(t *client.Thread) {
		t.Steps[0] = asks(1, `{"type":"object","properties":{"it's ok":{"type":"boolean"}},"required":["it's ok"]}`)
	})
	end("two wait", audit(0), schemas.Waiting, func(t *client.Thread) { t.Steps = []client.Step{asks(1, "null"), asks(2, `{"enum":["a","b"]}`)} })
	golden(t, "endings", out.String())
}

func TestShow(t *testing.T) {
	rounds := review(3)
	rounds.Status, rounds.Error = schemas.Failed, "step 3 (coder) failed: boom"
	rounds.Steps[2].Status, rounds.Steps[2].Error = client.StepFailed, "boom"
	rounds.Messages[1].Content = strings.Repeat("a long answer\n", 100)
	script := audit(1)
	script.Status, script.Steps[1].Status, script.Result.JSON = schemas.Completed, client.StepDone, json.RawMessage(`{"found": 2}`)

	var out strings.Builder
	Thread(&out, rounds)
	Thread(&out, script)
	golden(t, "thread", out.String())

	out.Reset()
	detail := &client.StepDetail{
		Step: rounds.Steps[1], Decision: &rounds.Decisions[1], Options: json.RawMessage(`{"model":"small"}`), Result: &rounds.Messages[2],
		History: []schemas.Attempt{
			{Outcome: schemas.OutcomeLost, Worker: "w1"},
			{
				Outcome: schemas.OutcomeFailed, Worker: "w2", StartedAt: began, EndedAt: began + 61_000, Error: "meta lacks ok", Output: "one\ntwo\n",
				RefusedContent: schemas.Inline("half done"), RefusedMeta: schemas.Inline(`{"okay":1}`),
			},
			{Worker: "w2", Usage: someUsage},
		},
	}
	detail.Prompt = new("Run the tests.")
	Step(&out, detail)
	golden(t, "step", out.String())
}

func TestLists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		a, b := review(3).Summary, audit(1).Summary
		a.UpdatedAt, a.Workflow, a.Status, a.Reason = now()-90_000, "評価", schemas.Paused, schemas.ReasonBudget
		b.UpdatedAt, b.Questions = now(), []int{2}
		List(&out, []client.Summary{a, b})
		Services(&out, &client.Services{
			Moderators: []schemas.Presence{{ID: "m1", Inbox: schemas.SharedInbox}},
			Workers:    []schemas.Presence{{ID: "w1", Queue: schemas.Escape("my flow"), Roles: []string{"coder", "tests"}, Busy: 2, Concurrency: 8}},
			Queues:     []client.Queue{{Workflow: "my flow", Role: "coder", Running: 2, Workers: []string{"w1"}}, {Role: "agent", Waiting: 3, OldestMs: 75_000}},
		})
		Events(&out, []schemas.Record{{Time: began, Events: []schemas.Event{
			{Type: schemas.StepRequeued, Step: 1, Dispatch: 1, Due: began + 500, Attempt: &schemas.Attempt{Outcome: schemas.OutcomeFailed, Error: "a\nb"}},
			{Type: schemas.StepFinished, Step: 1, Message: &schemas.Message{Role: "coder", Content: schemas.Blob{SHA256: "ab", Size: 70000}}},
			{Type: schemas.Decided, Decision: &schemas.Decision{To: schemas.END}},
		}}})
		golden(t, "lists", out.String())
	})
}
