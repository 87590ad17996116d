// Package moderator is the service that routes threads: it takes results from an
// inbox, appends them and the decisions made on them to each thread's log, and
// publishes the signals that follow.
//
// Any number of moderators may share an inbox, and any may be killed at any
// moment. None owns a thread: a log grows only by compare-and-set.
package moderator

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/crew"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/process"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/workflow"
)

// threadsAtOnce bounds the threads that a moderator works on at one moment.
const threadsAtOnce = 256

// Options configure a Moderator.
type Options struct {
	// Workflow is the Go workflow to host. Without one the moderator hosts
	// workflow files and scripts, which are pinned to their threads.
	Workflow *workflow.Definition
	// Route, if it is a private one, limits the moderator to the threads on that
	// route, each of which it must be told of by Wake.
	Route schemas.Route
	// Retain is how long finished threads are kept, those of every workflow on
	// the bus. Zero is for ever.
	Retain time.Duration
	// OnAttempt is called for each attempt that this moderator records.
	OnAttempt func(workflow, role string, attempt *schemas.Attempt)
	// OnError is called for each error that keeps a thread from moving. The
	// moderator goes on trying. Without it such errors are logged.
	OnError func(thread string, err error)
}

// A Moderator routes the threads of one inbox.
type Moderator struct {
	bus      *bus.Bus
	store    *store.Store
	opts     Options
	log      *slog.Logger
	id       string
	inbox    string
	deciders *decide.Deciders
	ready    chan struct{}

	work   context.Context // outlasts Run's context by a moment, so that passes end cleanly
	passes *crew.Crew

	mu      sync.Mutex
	threads map[string]*attended
	closed  bool
}

// Serve hosts a Go workflow on b until ctx ends. It links no role: those are
// served by roleworkers, in this process or any other.
func Serve(ctx context.Context, b *bus.Bus, def *workflow.Definition) error {
	return New(b, Options{Workflow: def}).Run(ctx)
}

// New returns a moderator that does nothing until it is Run.
func New(b *bus.Bus, opts Options) *Moderator {
	m := &Moderator{
		bus: b, store: store.New(b), opts: opts, log: b.Logger(), id: process.NewName(),
		inbox: schemas.SharedInbox, ready: make(chan struct{}), passes: crew.New(), threads: map[string]*attended{},
	}
	m.deciders = decide.New(m.store, opts.Workflow)
	switch {
	case opts.Route.Private():
		m.inbox = opts.Route.Inbox
	case opts.Workflow != nil:
		m.inbox = schemas.SharedRoute(schemas.KindGo, opts.Workflow.Name()).Inbox
	}
	return m
}

// Ready is closed once the moderator attends its inbox.
func (m *Moderator) Ready() <-chan struct{} { return m.ready }

// Run routes threads until ctx ends, and then returns nil. It may be called once.
func (m *Moderator) Run(ctx context.Context) error {
	prefix := m.bus.Prefix()
	inbox := bus.Consumer{
		Name: schemas.InboxConsumer(m.inbox), Filter: prefix.Subject("result", m.inbox, ">"), Private: m.opts.Route.Private(),
	}
	if err := m.bus.Declare(ctx, inbox); err != nil {
		return err
	}
	leave, err := m.store.Attend(func() *schemas.Presence { return &schemas.Presence{ID: m.id, Inbox: m.inbox} }, prefix.Moderator(m.inbox))
	if err != nil {
		return err
	}
	defer leave()

	var stop context.CancelFunc
	m.work, stop = context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	close(m.ready)
	var sweeper sync.WaitGroup
	sweeper.Go(func() { m.sweepAtIntervals(ctx) })
	m.bus.Pull(ctx, []bus.Consumer{inbox}, threadsAtOnce, m.take)

	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	defer time.AfterFunc(2*time.Second, stop).Stop()
	sweeper.Wait()
	m.passes.Close()
	for _, t := range m.threads {
		t.forget()
	}
	m.deciders.Close()
	return nil
}

// Wake has the moderator, once it is Ready, look at a thread now.
func (m *Moderator) Wake(id string) {
	m.kick(id, func(w *work) { w.recover, w.queued = true, nil })
}

// take sorts one message of the inbox onto its thread.
func (m *Moderator) take(d bus.Delivery, free func()) {
	id, dispatch, seq, ok := schemas.ParseResult(d.Subject)
	r := report{msg: d.Msg, dispatch: dispatch}
	var err error
	if !ok || !store.ValidID(id) {
		err = schemas.ErrMalformed
	} else if dispatch != 0 {
		err = schemas.Decode(d.Data, &r.result)
	}
	if err != nil {
		d.Reject(m.log, err)
		free()
		return
	}
	m.kick(id, func(w *work) {
		w.reports = append(w.reports, r)
		w.until = max(w.until, seq)
		// Whoever had this message first may have died before the signals were out.
		if d.Redelivered || dispatch == 0 {
			w.recover, w.queued = true, nil
		}
		w.hold(free)
	})
}

// kick adds to a thread's work, and sees to it that a goroutine does it.
func (m *Moderator) kick(id string, add func(*work)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed { // Run is going through the threads, without the lock.
		return
	}
	t := m.threads[id]
	if t == nil {
		t = &attended{m: m, id: id, receipts: receipts{bus: m.bus, thread: id}}
		m.threads[id] = t
	}
	add(&t.next)
	t.due = true
	if !t.running {
		t.running = true
		m.passes.Go(t.run)
	}
}

func (m *Moderator) fault(id string, err error) {
	if m.opts.OnError != nil {
		m.opts.OnError(id, err)
	} else {
		m.log.Error("cannot move the thread on", "thread", id, "error", err)
	}
}
