package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

// teamLab is a lab whose roles a, b and tidy, in the workflows top and sub, answer their
// prompts for a token and a dollar each. They never answer "hang", and answer "long" at length.
func teamLab(t *testing.T) *lab {
	t.Parallel()
	l := newLab(t)
	play := roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		resp, err := l.agent(ctx, req)
		switch resp.Usage = (schemas.Usage{OutputTokens: 1, CostUSD: 1}); req.Prompt {
		case "hang":
			<-ctx.Done()
			return resp, ctx.Err()
		case "long":
			resp.Content = strings.Repeat("x", schemas.MaxInline+1)
		}
		resp.Meta, _ = json.Marshal(map[string]string{"said": req.Prompt})
		return resp, err
	})
	w := roleworkers.New(l.bus, roleworkers.Options{})
	for _, role := range []string{"a", "b", "tidy"} {
		w.Role("top", role, play)
		w.Role("sub", role, play)
	}
	testbus.Run(t, w.Run)
	return l
}

// team returns the workflow top, beside which sub.yaml stands. Each is given without its name.
func (l *lab) team(top, sub string) *client.Workflow {
	l.tb.Helper()
	dir := l.tb.TempDir()
	l.check(os.WriteFile(filepath.Join(dir, "top.yaml"), []byte("name: top\n"+top), 0o600))
	l.check(os.WriteFile(filepath.Join(dir, "sub.yaml"), []byte("name: sub\n"+sub), 0o600))
	w, err := client.Load(filepath.Join(dir, "top.yaml"))
	l.check(err)
	return &w
}

func (l *lab) until(id, what string, holds func(*client.Thread) bool) (t *client.Thread) {
	l.tb.Helper()
	testenv.Until(l.tb, what, func() bool {
		var err error
		t, err = l.Get(l.ctx, id)
		return err == nil && holds(t)
	})
	return t
}

func (l *lab) untilStatus(id string, status schemas.Status) *client.Thread {
	l.tb.Helper()
	return l.until(id, "the status "+string(status), func(t *client.Thread) bool { return t.Status == status })
}

func (l *lab) resume(id string, limits client.Limits) *client.Thread {
	l.tb.Helper()
	return l.wait(id, l.Resume(l.ctx, id, client.ResumeOptions{Limits: limits}))
}

const twoSteps = `
inputs: {task: string}
roles:
  a: {template: "{{ inputs.task }}", meta: {said: string}}
  b: {template: "check {{ last.a.said }}", meta: {said: string}}
routes: {START: a, a: b, b: END}
output: {said: last.b.said}
`

func eachChild(list, more string) string {
	return `roles: {work: {each: "` + list + `", workflow: ./sub.yaml, with: {task: item}` + more + "}}\nroutes: {START: work, work: END}\n"
}

func TestAGroupKeepsItsResultsThroughAResumeAndAFork(t *testing.T) {
	l := teamLab(t)
	const file = `
roles:
  a: {each: "['x', 'y', 'long']", template: "{{ item }}", meta: {said: string}}
  b: {prompt: z, meta: {said: string}}
  both: {all: [a, b]}
routes: {START: both, both: [{if: "runs.b == 1 && meta.a.failed == []", to: END}, {fail: no}]}
output: {said: last.b.said}
`
	l.breakOn("y")
	failed := l.run(l.team(file, ""), "", client.StartOptions{})
	if failed.Status != schemas.Failed || !strings.Contains(failed.Error, "(a, item 1) failed: out of order") {
		t.Fatalf("the thread is %s: %s", failed.Status, failed.Error)
	}
	l.wantBill("long", "x", "y", "z")
	l.breakOn("")
	done := l.resume(failed.ID, client.Limits{})
	l.wantBill("y")
	l.wantResult(done, "## a\n\n## 0\n\nre: x\n\n## 1\n\nre: y\n\n## 2\n\n"+strings.Repeat("x", schemas.MaxInline+1)+"\n\n## b\n\nre: z")
	l.wantSame("the meta", done.Messages[1].Meta, json.RawMessage(`{"a":{"results":[{"said":"x"},{"said":"y"},{"said":"long"}],"failed":[]},"b":{"said":"z"}}`))
	l.wantSame("the rounds and usage", []any{done.Round, done.Steps[0].Usage.OutputTokens}, []int{1, 5})

	l.wantSame("the fork's output", l.fork(done, client.ForkOptions{}).Output, done.Output)
	l.wantBill()
	_, err := l.Fork(l.ctx, done.ID, client.ForkOptions{Meta: json.RawMessage(`{"b":{}}`)})
	l.wantRefused(err, "an object for each of a, b")
	for change, want := range map[[2]string]string{
		{"'x', ", ""}:                 `a for each of ["y","long"]`,
		{"said: last.b.said", "n: 1"}: "no output said",
	} {
		if d := l.replay(done, l.team(strings.Replace(file, change[0], change[1], 1), "")); d == nil || d.Now != want {
			t.Errorf("the replay gave %v, want %s", d, want)
		}
	}
}

func TestAnEachToleratesFailuresAndRefusesTooManyItems(t *testing.T) {
	l := teamLab(t)
	w := l.team(`
inputs: {list: {type: array, items: {type: string}}}
roles: {a: {each: inputs.list, tolerate: 1, template: "{{ item }}"}}
routes: {START: a, a: END}`, "")
	run := func(list ...string) *client.Thread {
		args, _ := json.Marshal(map[string]any{"list": append([]string{}, list...)})
		return l.run(w, "", client.StartOptions{Args: args})
	}
	l.breakOn("y")
	l.wantSame("one failure", run("y", "x").Messages[1].Meta, json.RawMessage(`{"results":[null,{"said":"x"}],"failed":[0]}`))
	l.wantSame("two failures", run("y", "y").Status, schemas.Failed)
	l.wantSame("no items", run().Messages[1].Meta, json.RawMessage(`{"results":[],"failed":[]}`))
	l.bill()
	if refused := run(make([]string, schemas.MaxItems+1)...); !strings.Contains(refused.Error, fmt.Sprint("limit of ", schemas.MaxItems)) {
		t.Errorf("the thread is %s: %s", refused.Status, refused.Error)
	}
	l.wantBill()
}

func TestChildrenGoWithTheirCaller(t *testing.T) {
	l := teamLab(t)
	l.breakOn("check y")
	failed := l.run(l.team(eachChild("['x', 'y', 'long']", ""), twoSteps), "", client.StartOptions{})
	l.wantBill("check long", "check x", "check y", "long", "x", "y")
	child := failed.Steps[2].Child
	l.wantRefused(l.Remove(l.ctx, child), "is removed with it")

	other := newLab(t)
	export := l.export(failed.ID)
	_, err := other.Import(l.ctx, bytes.NewReader(export[:bytes.LastIndex(export, []byte(`{"format"`))]))
	l.wantRefused(err, "cut short")
	_, err = other.Import(l.ctx, bytes.NewReader(export))
	l.check(err)
	l.wantSame("the export of the import", other.export(failed.ID), export)

	l.breakOn("")
	l.check(l.Resume(l.ctx, child, client.ResumeOptions{}))
	done := l.untilStatus(failed.ID, schemas.Completed)
	l.wantBill("check y")
	l.wantSame("the usage", done.Usage, schemas.Usage{OutputTokens: 7, CostUSD: 7})
	l.wantSame("the caller", l.untilStatus(child, schemas.Completed).CalledBy, done.ID)
	if d := l.replay(done, nil); d != nil {
		t.Error(d)
	}
	l.check(l.Remove(l.ctx, done.ID))
	left, err := l.List(l.ctx, client.Filter{})
	l.wantSame("what is left", []any{left, err}, []any{[]int{}, nil})
}

func TestChildrenShareACostLimit(t *testing.T) {
	l := teamLab(t)
	paused := l.run(l.team(eachChild("['w', 'x', 'y', 'z']", ", concurrency: 2"), twoSteps), "", client.StartOptions{Limits: client.Limits{MaxCost: 3}})
	// One role may be running when the other child reaches the limit.
	if paid := len(l.bill()); paused.Reason != schemas.ReasonBudget || paid < 3 || paid > 4 || paused.Usage.CostUSD != float64(paid) {
		t.Fatalf("the thread is %s (%s) at $%v, and paid for %d roles", paused.Status, paused.Reason, paused.Usage.CostUSD, paid)
	}
	done := l.resume(paused.ID, client.Limits{MaxCost: 8})
	l.wantSame("the end", []any{done.Status, done.Usage.CostUSD}, []any{schemas.Completed, 8})
}

func TestACancelStopsTheChildrenAndEachTidiesUp(t *testing.T) {
	l := teamLab(t)
	w := l.team("roles: {work: {workflow: ./sub.yaml}, tidy: {prompt: tidy top}}\nroutes: {START: work, work: END}\nfinally: tidy\n",
		"roles: {a: {prompt: hang}, tidy: {prompt: tidy sub}}\nroutes: {START: a, a: END}\nfinally: tidy\n")
	id, err := l.Start(l.ctx, *w, "", client.StartOptions{})
	l.check(err)
	child := l.until(id, "the child", func(t *client.Thread) bool { return len(t.Steps) > 0 && t.Steps[0].Child != "" }).Steps[0].Child
	l.until(child, "the role", func(t *client.Thread) bool { return len(t.Steps) > 0 && t.Steps[0].Status == client.StepRunning })
	cancelled := l.wait(id, l.Cancel(l.ctx, id))
	l.wantSame("the order", l.paid, []string{"hang", "tidy sub", "tidy top"})
	l.wantSame("the end", []any{cancelled.Status, len(cancelled.Messages), cancelled.Usage.CostUSD}, []any{schemas.Cancelled, 1, 3})
	l.untilStatus(child, schemas.Cancelled)
}

func TestTimeoutsAreCaught(t *testing.T) {
	l := teamLab(t)
	done := l.run(l.team(`
roles:
  a: {prompt: hang, timeout: 50ms}
  b: {prompt: hang}
  sub: {workflow: ./sub.yaml}
  both: {all: [b, sub], timeout: 300ms}
  nap: {sleep: 20ms}
routes:
  START: a
  a: [{catch: timeout, to: both}, {fail: a result}]
  both: [{catch: conflict, fail: a conflict}, {catch: timeout, to: nap}, {fail: a result}]
  nap: END
output: {runs: runs.a + runs.both + runs.nap}`, "roles: {ci: {event: never}}\nroutes: {START: ci, ci: END}"), "", client.StartOptions{})
	l.wantSame("the end", []any{done.Status, done.Error, done.Round, done.Output}, []any{schemas.Completed, "", 3, map[string]int{"runs": 1}})
	l.wantSame("the message", []any{done.Messages[2].Role, done.Messages[2].Content}, []string{"both", "timed out after 300ms"})
	l.untilStatus(done.Steps[3].Child, schemas.Cancelled)
	l.wantSame("a fork's output", l.fork(done, client.ForkOptions{At: new(2)}).Output, done.Output)
}

func TestEventsAreKeptInOrderAndReachAChild(t *testing.T) {
	l := teamLab(t)
	w := l.team(`
roles:
  sub: {workflow: ./sub.yaml}
  ticks: {each: "[1, 2]", concurrency: 1, event: tick, meta: {n: integer}}
routes: {START: sub, sub: ticks, ticks: END}`, "roles: {boss: {human: true}, go: {event: go}}\nroutes: {START: boss, boss: go, go: END}")
	waiting := l.run(w, "", client.StartOptions{})
	l.wantSame("the wait", []any{waiting.Status, len(waiting.WaitingChildren)}, []any{schemas.Waiting, 1})
	send := func(name, key, meta string) error {
		return l.Send(l.ctx, waiting.ID, client.Event{Name: name, Key: key, Meta: json.RawMessage(meta)})
	}
	l.wantRefused(send("tock", "", ""), `its events are ["tick"]`)
	l.wantRefused(send("tick", "", `{"n":"one"}`), "does not fit")
	l.check(errors.Join(send("tick", "k", `{"n":1}`), send("tick", "k", `{"n":9}`), send("tick", "", `{"n":2}`)))
	l.check(l.Answer(l.ctx, waiting.ID, client.Answer{Content: "yes"}))
	l.until(waiting.Steps[0].Child, "the child's event", func(t *client.Thread) bool { return t.Round == 1 && t.Status == schemas.Waiting })
	l.check(send("go", "once", ""))
	done := l.untilStatus(waiting.ID, schemas.Completed)
	l.wantSame("the ticks", done.Messages[2].Meta, json.RawMessage(`{"results":[{"n":1},{"n":2}],"failed":[]}`))
	l.check(send("go", "once", ""))
	l.wantRefused(send("tick", "", `{"n":3}`), fmt.Sprint(done.ID, " has completed"))
}

func TestAChildsTimeoutOutlivesItsModerator(t *testing.T) {
	t.Parallel()
	b := testbus.New(t)
	l := &lab{Client: client.New(b), tb: t, ctx: t.Context(), bus: b}
	first, stop := context.WithCancel(l.ctx)
	stopped := make(chan error)
	go func() { stopped <- moderator.New(b, moderator.Options{}).Run(first) }()
	id, err := l.Start(l.ctx, *l.team("roles: {sub: {workflow: ./sub.yaml}}\nroutes: {START: sub, sub: END}",
		"roles: {boss: {human: true, timeout: 2s}}\nroutes: {START: boss, boss: [{catch: timeout, to: END}, {fail: answered}]}"), "", client.StartOptions{})
	l.wait(id, err)
	stop()
	l.check(<-stopped)
	testbus.Run(t, moderator.New(b, moderator.Options{}).Run)
	l.wantResult(l.untilStatus(id, schemas.Completed), "timed out after 2s with no answer")
}
