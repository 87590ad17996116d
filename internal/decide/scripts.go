package decide

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/internal/decide/script"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

var errNoRoutes = thread.Refuse("a script has no routes to draw: it finds its calls as it runs; see those of a thread with: rondo show ID")

// CallsAgent reports whether w is a script that is seen to call agent(), itself or through another.
func CallsAgent(w Workflow) bool {
	if w.script == nil || w.script.CallsAgent {
		return w.script != nil
	}
	for _, called := range w.calledScripts(nil) {
		if s, err := script.Parse(called.Path, called.Text.Text); err == nil && s.CallsAgent {
			return true
		}
	}
	return false
}

// scriptKind is for JavaScript.
type scriptKind struct{}

func (scriptKind) decider(d *Deciders, fetch fetcher) Decider {
	run := d.sandbox.NewRun(fetch)
	run.Inputs = func(ctx context.Context, state *thread.State, call schemas.Call) (schemas.Blob, error) {
		pins := state.Workflows()
		at := slices.IndexFunc(pins, func(p schemas.Pinned) bool { return p.Key == call.Workflow })
		if at < 0 || pins[at].Start.Kind != schemas.KindFile {
			return call.Inputs, nil
		}
		f, err := d.fileAmong(ctx, pins[at].Start.Source, pins, fetch)
		if err != nil {
			return call.Inputs, err
		}
		inputs, err := f.Inputs(json.RawMessage(call.Inputs.Text))
		if err != nil {
			return call.Inputs, thread.Refuse("%v", err)
		}
		return schemas.Inline(string(inputs)), nil
	}
	return &scriptDecider{vms: d.vms, run: run}
}

func (scriptKind) replay(ctx context.Context, d *Deciders, log *export.Log, with *Workflow) (*replay.Divergence, error) {
	var other *script.Script
	var pins []schemas.Pinned
	if with != nil {
		other, pins = with.SeenFrom(log.Start().Cwd).script, with.Pins()
	}
	found, err := d.sandbox.Replay(ctx, log.Records, log.Fetch, other, pins...)
	if found == nil {
		return nil, err
	}
	return &replay.Divergence{ID: log.ID, Round: found.Round, Recorded: found.Recorded, Now: found.Now}, err
}

func (scriptKind) graph(_ context.Context, _ *Deciders, log *export.Log, _ *thread.State) ([]schemas.Edge, error) {
	return nil, fmt.Errorf("thread %s: %w", log.ID, errNoRoutes)
}

// A scriptDecider is a script.Run whose VM another thread's decision may evict.
type scriptDecider struct {
	vms *lru.Cache[*scriptDecider, struct{}]
	mu  sync.Mutex
	run *script.Run
}

func (s *scriptDecider) Observe(rec *schemas.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.run.Observe(rec)
}

func (s *scriptDecider) Decide(ctx context.Context, tx *thread.Tx) error {
	defer s.vms.Add(s, struct{}{})
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.run.Decide(ctx, tx)
}

// evict does not wait for a script that is running, which is listed again when it stops.
func (s *scriptDecider) evict(struct{}) {
	if s.mu.TryLock() {
		defer s.mu.Unlock()
		s.run.Close()
	}
}

func (s *scriptDecider) Close() {
	s.vms.Remove(s)
	s.evict(struct{}{})
}
