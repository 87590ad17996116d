// Package moderator is the service that routes threads: it takes results from an
// inbox, appends them and the decisions made on them to each thread's log, and
// publishes the signals that follow. It alone judges whether a step's worker is dead.
//
// Any number of moderators may share an inbox, and any may be killed at any moment.
// They divide the threads among them to save memory, but no promise rests on that: a
// log grows only by compare-and-set.
package moderator

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/queue"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/workflow"
)

// threadsAtOnce bounds the threads that a moderator works on at one moment.
const threadsAtOnce = 256

// Options configure a Moderator.
type Options struct {
	// Workflow is the Go workflow to host, with its children. Without one the moderator
	// hosts workflow files and scripts, which are pinned to their threads.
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
	queue    *queue.Queue
	pacer    *queue.Pacer
	opts     Options
	log      *slog.Logger
	inbox    string
	private  bool
	peers    *peers
	deciders *decide.Deciders
	ready    chan struct{}
	// farOff is the wait beyond which a thread keeps neither a runner nor a timer.
	farOff time.Duration

	checks     context.Context // for checking results against their schemas
	stopChecks context.CancelFunc
	work       context.Context // outlasts Run's context by a moment, so that passes end cleanly
	running    sync.WaitGroup

	mu      sync.Mutex
	threads map[string]*threadRunner
	asleep  map[string]sleep // the threads that have no runner until their time is near
	toJudge []*flight
	judges  int // goroutines that take from toJudge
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
		bus: b, store: store.New(b), queue: queue.New(b), opts: opts, log: b.Logger(), inbox: schemas.SharedInbox, private: opts.Route.Private(),
		ready: make(chan struct{}), farOff: time.Minute, threads: map[string]*threadRunner{}, asleep: map[string]sleep{},
	}
	switch {
	case m.private:
		m.inbox = opts.Route.Inbox
	case opts.Workflow != nil:
		m.inbox = schemas.SharedRoute(schemas.KindGo, opts.Workflow.Name()).Inbox
	}
	m.checks, m.stopChecks = context.WithCancel(context.Background())
	m.deciders = decide.New(m.store, opts.Workflow)
	m.peers = &peers{bus: b, queue: m.queue, inbox: m.inbox, self: queue.NewName(), heard: map[string]time.Time{}}
	return m
}

// Ready is closed once the moderator attends its inbox.
func (m *Moderator) Ready() <-chan struct{} { return m.ready }

// StopLongChecks is for a process that is leaving. From now on, a result that takes long
// to check against its schema is left in the queue, and OnError gets context.Canceled.
func (m *Moderator) StopLongChecks() { m.stopChecks() }

// Run routes threads until ctx ends, and then returns nil. It may be called once.
func (m *Moderator) Run(ctx context.Context) error {
	if m.private || m.opts.Workflow == nil {
		return m.run(ctx)
	}
	// The threads of each Go workflow have an inbox of their own, and so do its children's.
	group, ctx := errgroup.WithContext(ctx)
	for _, child := range m.opts.Workflow.Workflows()[1:] {
		opts := m.opts
		opts.Workflow, opts.Retain = child, 0
		group.Go(func() error { return New(m.bus, opts).run(ctx) })
	}
	group.Go(func() error { return m.run(ctx) })
	return group.Wait()
}

func (m *Moderator) run(ctx context.Context) error {
	var stop context.CancelFunc
	defer context.AfterFunc(ctx, m.stopChecks)()
	m.work, stop = context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	m.pacer = queue.NewPacer(m.work, m.queue)
	go m.bus.MendStreams(m.work) // First, since all that follows needs the queue.
	prefix := m.bus.Prefix()
	inbox := bus.Consumer{Name: schemas.InboxConsumer(m.inbox), Filter: prefix.Subject("result", m.inbox, ">"), Private: m.private}
	if err := m.bus.Declare(ctx, inbox); err != nil {
		return err
	}
	if err := m.queue.Attend(m.work, m.presence, prefix.Moderator(m.inbox)); err != nil {
		return err
	}
	if !m.private {
		if err := m.peers.join(ctx, func(d bus.Delivery) { m.take(d, func() {}, true) }); err != nil {
			return err
		}
	}
	close(m.ready)
	m.running.Go(func() { m.sweepAtIntervals(ctx) })
	m.running.Go(func() { m.wakeSleepers(ctx) })
	m.bus.Pull(ctx, []bus.Consumer{inbox}, threadsAtOnce, func(d bus.Delivery, free func()) { m.take(d, free, false) })

	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	defer time.AfterFunc(2*time.Second, stop).Stop()
	m.running.Wait()
	for _, t := range m.threads {
		t.wakeAt(0)
		t.forget()
	}
	m.deciders.Close()
	return nil
}

func (m *Moderator) presence() *schemas.Presence {
	p := m.peers.presence()
	p.Unsent = m.pacer.Unsent()
	return p
}

// Wake has the moderator, once it is Ready, look at a thread now.
func (m *Moderator) Wake(id string) {
	m.schedule(id, func(w *work) { w.refresh = true })
}

// take sorts one message of the inbox onto its thread, here or in the moderator that owns it.
func (m *Moderator) take(d bus.Delivery, free func(), forwarded bool) {
	id, dispatch, seq, ok := schemas.ParseResult(d.Subject)
	if owner := m.peers.owner(id); owner != m.peers.self && !forwarded {
		go func() {
			if m.peers.forward(m.work, owner, d) {
				free()
			} else {
				m.take(d, free, true)
			}
		}()
		return
	}
	r := report{msg: d.Msg, dispatch: dispatch, child: schemas.ParseChildNudge(d.Subject)}
	var err error
	if !ok && r.child == 0 || !store.ValidID(id) {
		err = schemas.ErrMalformed
	} else if dispatch != 0 {
		err = schemas.Decode(d.Data, &r.result)
	}
	if err != nil {
		d.Reject(m.log, err)
		free()
		return
	}
	m.schedule(id, func(w *work) {
		w.reports = append(w.reports, r)
		if dispatch == 0 && r.child != 0 {
			w.refresh = true
		} else if dispatch == 0 {
			w.until, w.refresh = max(w.until, seq), true
		}
		w.hold(free)
	})
}

// schedule adds to a thread's work, and sees to it that a goroutine does it.
func (m *Moderator) schedule(id string, add func(*work)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed { // Run is going through the threads, without the lock.
		return
	}
	t := m.threads[id]
	if t == nil {
		t = &threadRunner{m: m, id: id, sleepUntil: m.asleep[id].until}
		t.seq.Store(m.asleep[id].seq)
		m.threads[id] = t
		delete(m.asleep, id)
	}
	add(&t.next)
	t.due = true
	if !t.running {
		t.running = true
		m.running.Go(t.run)
	}
}

func (m *Moderator) fault(id string, err error) {
	if m.opts.OnError != nil {
		m.opts.OnError(id, err)
	} else {
		m.log.Error("cannot move the thread on", "thread", id, "error", err)
	}
}
