package decide

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// goKind is for workflows that are compiled into the moderator's program.
type goKind struct{}

func (goKind) decider(d *Deciders, _ fetcher) Decider {
	return stateless(func(_ context.Context, tx *thread.Tx) error {
		if def := d.def.Workflow(tx.Workflow); def != nil {
			return thread.Moderated(def).Decide(tx)
		}
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: fmt.Sprintf(
			"cannot route this thread: %q is a Go workflow, which only a program that declares it can moderate", tx.Workflow)})
		return nil
	})
}

func (goKind) replay(ctx context.Context, d *Deciders, log *export.Log, _ *Workflow) (*replay.Divergence, error) {
	if d.def == nil {
		return nil, errCompiled(log.Start().Workflow)
	}
	return replay.Moderated(ctx, log, replay.Always(cmp.Or(d.def.Workflow(log.Start().Workflow), d.def)))
}

func errCompiled(name string) error {
	return thread.Refuse("%q is a Go workflow, and a replay from here cannot reach compiled code; "+
		"call moderator.Replay or workflowtest.Replay in the program that declares it", name)
}

// graph returns the routes that the workflow declared, and any others that the
// thread took: a moderator function declares none, and new code may add some.
func (goKind) graph(_ context.Context, _ *Deciders, log *export.Log, _ *thread.State) ([]schemas.Edge, error) {
	edges, from := []schemas.Edge{}, schemas.START
	for e := range log.Events {
		if e.Message != nil {
			from = e.Message.Role
		}
		if e.Type != schemas.Decided {
			continue
		}
		d := e.Decision
		for _, edge := range d.Graph { // A thread that is resumed in round 0 records them again.
			if !slices.Contains(edges, edge) {
				edges = append(edges, edge)
			}
		}
		if !slices.ContainsFunc(edges, func(e schemas.Edge) bool { return e.From == from && e.To == d.To && e.Fail == d.Fail }) {
			edges = append(edges, schemas.Edge{From: from, To: d.To, Fail: d.Fail, Condition: d.Condition})
		}
	}
	return edges, nil
}
