package moderator

import (
	"context"
	"errors"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	routes "github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/decide/script"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/workflow"
)

// deciders finds the decider of each kind of thread.
type deciders struct {
	store   *store.Store
	def     *workflow.Definition
	files   *lru.Cache[schemas.Source, *routes.File]
	sandbox *script.Sandbox
}

func newDeciders(s *store.Store, def *workflow.Definition) *deciders {
	files, _ := lru.New[schemas.Source, *routes.File](256) // New fails only for a size below 1.
	return &deciders{store: s, def: def, files: files, sandbox: script.NewSandbox()}
}

func (d *deciders) close() { d.sandbox.Close() }

func (d *deciders) newScript(id string) *script.Run {
	return d.sandbox.NewRun(func(ctx context.Context, blob schemas.Blob) (string, error) {
		return d.store.Fetch(ctx, id, blob)
	})
}

type deciderFunc func(*thread.Tx) error

func (f deciderFunc) Decide(tx *thread.Tx) error { return f(tx) }

// of returns the decider for one change to a thread, whose VM is run if it is a script.
func (d *deciders) of(ctx context.Context, run *script.Run) thread.Decider {
	return deciderFunc(func(tx *thread.Tx) error {
		if run != nil {
			return run.Decide(ctx, tx)
		}
		m, err := d.moderator(ctx, tx.State)
		if errors.Is(err, errNoModerator) {
			tx.Stop(schemas.Stop{Status: schemas.Failed, Error: err.Error()})
			return nil
		} else if err != nil {
			return err
		}
		return thread.Moderated(m).Decide(tx)
	})
}

var errNoModerator = errors.New("cannot route this thread")

func (d *deciders) moderator(ctx context.Context, state *thread.State) (thread.Moderator, error) {
	if state.Kind != schemas.KindFile {
		if d.def == nil || d.def.Name() != state.Workflow {
			return nil, fmt.Errorf("%w: %q is a Go workflow, which only a program that declares it can moderate", errNoModerator, state.Workflow)
		}
		return d.def, nil
	}
	pinned := state.Start.Source
	if file, ok := d.files.Get(pinned); ok {
		return file, nil
	}
	source, err := d.store.Fetch(ctx, state.ID, pinned.Text)
	if err != nil {
		return nil, err
	}
	file, err := routes.Parse(pinned.Path, source)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoModerator, err)
	}
	d.files.Add(pinned, file)
	return file, nil
}
