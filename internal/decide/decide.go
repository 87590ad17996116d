// Package decide has the deciders, which say what a thread does next. There is one
// for each kind of workflow: Go code, a workflow file and a script. Other packages
// use them all through Workflow and Deciders.
//
// To add a kind, implement the kind interface, list it in kinds, and have Parse read it.
package decide

import (
	"context"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/internal/decide/script"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/workflow"
)

// A kind answers for the threads of one way to write a workflow.
type kind interface {
	decider(d *Deciders, fetch fetcher) Decider
	// replay asks with, or if that is nil, the thread's own workflow.
	replay(ctx context.Context, d *Deciders, log *export.Log, with *Workflow) (*replay.Divergence, error)
	graph(ctx context.Context, d *Deciders, log *export.Log, state *thread.State) ([]schemas.Edge, error)
}

var kinds = map[schemas.Kind]kind{schemas.KindGo: goKind{}, schemas.KindFile: fileKind{}, schemas.KindScript: scriptKind{}}

func lookUp(name schemas.Kind) (kind, error) {
	if k, ok := kinds[name]; ok {
		return k, nil
	}
	return nil, fmt.Errorf("a workflow of the kind %.40q was %w", name, schemas.ErrNewer)
}

// A fetcher returns the text of one of a thread's Blobs.
type fetcher = func(context.Context, schemas.Blob) (string, error)

// A Decider decides for one thread. One goroutine at a time may use it.
type Decider interface {
	// Observe takes in the next record of the log, from the first on, including
	// those made from what Decide wrote. It ignores a record that it has seen.
	Observe(rec *schemas.Record)
	// Decide writes to tx what the thread does next, which may be nothing. A fault
	// of the workflow stops the thread. An error means that the workflow could not
	// be asked, and wraps schemas.ErrNewer if only a newer process can ask it.
	Decide(ctx context.Context, tx *thread.Tx) error
	// Close frees what the Decider holds.
	Close()
}

// These bound the parsed files and the scripts' VMs that are kept between
// decisions. The others are parsed or replayed when they are next needed.
const (
	maxFiles = 256
	maxVMs   = 512
)

// Deciders holds what the deciders of all threads share. It is safe for
// concurrent use.
type Deciders struct {
	store   *store.Store
	def     *workflow.Definition
	files   *lru.Cache[pinnedKey, *file.File]
	sandbox *script.Sandbox
	vms     *lru.Cache[*scriptDecider, struct{}]
}

// New returns Deciders, which must be closed. Def is the Go workflow that this
// program hosts, if any. The store may be nil if only Replay and Graph are used.
func New(s *store.Store, def *workflow.Definition) *Deciders {
	d := &Deciders{store: s, def: def, sandbox: script.NewSandbox()}
	// These fail only for a size below 1.
	d.files, _ = lru.New[pinnedKey, *file.File](maxFiles)
	d.vms, _ = lru.NewWithEvict(maxVMs, (*scriptDecider).evict)
	return d
}

// Close ends the processes that scripts run in.
func (d *Deciders) Close() { d.sandbox.Close() }

func (d *Deciders) fetcher(id string) fetcher {
	return func(ctx context.Context, blob schemas.Blob) (string, error) { return d.store.Fetch(ctx, id, blob) }
}

// For returns the decider of a thread, which learns its kind from the first record.
func (d *Deciders) For(id string) Decider { return &anyKind{deciders: d, id: id} }

type anyKind struct {
	deciders *Deciders
	id       string
	decider  Decider
}

func (a *anyKind) choose(name schemas.Kind) error {
	if a.decider != nil {
		return nil
	}
	k, err := lookUp(name)
	if err == nil {
		a.decider = k.decider(a.deciders, a.deciders.fetcher(a.id))
	}
	return err
}

func (a *anyKind) Observe(rec *schemas.Record) {
	if len(rec.Events) > 0 && rec.Events[0].Start != nil {
		_ = a.choose(rec.Events[0].Start.Kind) // Decide reports an unknown kind.
	}
	if a.decider != nil {
		a.decider.Observe(rec)
	}
}

func (a *anyKind) Decide(ctx context.Context, tx *thread.Tx) error {
	if err := a.choose(tx.Kind); err != nil {
		return err
	}
	return a.decider.Decide(ctx, tx)
}

func (a *anyKind) Close() {
	if a.decider != nil {
		a.decider.Close()
	}
}

// Graph returns the routes of a thread's workflow.
func (d *Deciders) Graph(ctx context.Context, log *export.Log, state *thread.State) ([]schemas.Edge, error) {
	k, err := lookUp(state.Kind)
	if err != nil {
		return nil, err
	}
	return k.graph(ctx, d, log, state)
}

// stateless is a Decider that needs only the thread's state.
type stateless func(context.Context, *thread.Tx) error

func (f stateless) Decide(ctx context.Context, tx *thread.Tx) error { return f(ctx, tx) }
func (stateless) Observe(*schemas.Record)                           {}
func (stateless) Close()                                            {}

// In returns d as thread.Tx.Advance takes it.
func In(ctx context.Context, d Decider) thread.Decider {
	return bound(func(tx *thread.Tx) error { return d.Decide(ctx, tx) })
}

type bound func(*thread.Tx) error

func (f bound) Decide(tx *thread.Tx) error { return f(tx) }
