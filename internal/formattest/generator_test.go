package formattest

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// A generator has real moderators, and is the worker itself, since a real one
// signs its results with the name of its machine.
type generator struct {
	t       *testing.T
	ctx     context.Context
	bus     *bus.Bus
	client  *client.Client
	store   *store.Store
	ids     map[string]string // by the name in the fixture
	private []string          // what the fixture must not hold
}

// author stands in for USER@HOST.
const author = "operator"

func (g *generator) fill() {
	t, ctx := g.t, g.ctx
	for kind, w := range map[string]client.Workflow{
		"go":     client.Named("release"),
		"file":   must(client.Parse("review.yaml", reviewFile))(t),
		"script": must(client.Parse("audit.js", auditScript))(t),
	} {
		start := func(name, prompt, key string) string {
			opts := client.StartOptions{Cwd: "/project", Key: key}
			if w.Kind() == schemas.KindScript {
				opts.Args = json.RawMessage(`["api","web"]`)
			}
			g.ids[kind+"-"+name] = must(g.client.Start(ctx, w, prompt, opts))(t)
			return g.ids[kind+"-"+name]
		}
		done := start("completed", "add a flag", "job-1")
		g.finish(done)
		g.ids[kind+"-fork"] = must(g.client.Fork(ctx, done, client.ForkOptions{At: new(1)}))(t)
		g.work(g.ids[kind+"-fork"], succeeded)
		g.work(start("waiting", "add a flag", ""), succeeded)
		g.await(start("running", "add a flag", ""), (*thread.State).Busy) // Its signals stay in the queue.
		cancelled := start("cancelled", "add a flag", "")
		g.await(cancelled, (*thread.State).Busy)
		check(t, g.client.Cancel(ctx, cancelled))
		if w.File != nil {
			g.work(start("failed", "add a flag", ""), failed)
			g.work(start("large", strings.Repeat("A long prompt, né. ", 4000), ""), succeeded)
			g.ids["file-paused"] = must(g.client.Fork(ctx, done, client.ForkOptions{At: new(1), Limits: client.Limits{MaxRounds: 1}}))(t)
			g.work(g.ids["file-paused"], succeeded)
		}
	}
}

var (
	failed    = schemas.Attempt{Outcome: schemas.OutcomeFailed, Error: "out of order", Worker: "worker-1"}
	succeeded = schemas.Attempt{Worker: "worker-1", Output: "working\n", Usage: schemas.Usage{InputTokens: 20, OutputTokens: 5, CostUSD: 0.25}}
)

func (g *generator) finish(id string) {
	g.work(id, succeeded)
	check(g.t, g.client.Answer(g.ctx, id, approval))
	g.work(id, succeeded)
}

// work reports this attempt on each dispatch, also of a child, until the thread stops.
func (g *generator) work(id string, attempt schemas.Attempt) {
	for g.step(id, attempt) {
	}
}

// step ends the thread's next dispatch or child. It reports false if the thread has stopped instead.
func (g *generator) step(id string, attempt schemas.Attempt) bool {
	t, ctx := g.t, g.ctx
	state := g.await(id, func(s *thread.State) bool { return !s.Active() || len(s.InFlight())+len(s.Children()) > 0 })
	if !state.Active() {
		return false
	}
	if children := state.Children(); len(children) > 0 {
		g.work(thread.ChildID(id, children[0]), attempt)
		g.await(id, func(s *thread.State) bool { return !slices.Contains(s.Children(), children[0]) })
		return true
	}
	dispatch := state.InFlight()[0]
	subject, signal := state.Signal(g.bus.Prefix(), dispatch)
	result := schemas.Result{Content: schemas.Inline(reply(signal.Role, signal.Prompt.Text)), Attempt: attempt}
	switch {
	case signal.Role == "preview":
		result = schemas.Result{Attempt: failed}
	case signal.Files != nil:
		result.Attempt.Change, result.Attempt.Transcript = g.edit(id, signal.Role), g.transcript(id)
	}
	check(t, g.bus.Put(ctx, signal.Reply, must(schemas.Encode(&result))(t)))
	g.await(id, func(s *thread.State) bool { return !s.Expects(dispatch) })
	check(t, g.bus.Purge(ctx, g.bus.Prefix().QueueStream(), subject, 0))
	return true
}

func (g *generator) await(id string, reached func(*thread.State) bool) *thread.State {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		state, err := g.store.Load(g.ctx, id)
		if errors.Is(err, store.ErrNotFound) { // A child is about to be started.
			continue
		}
		if check(g.t, err); reached(state) {
			return state
		}
	}
	g.t.Fatalf("thread %s does not move", id)
	return nil
}
