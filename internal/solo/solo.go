// Package solo makes one process the moderator and the workers of its own threads.
// It is the same engine on the same bus, with a queue and an inbox that no other
// process uses.
package solo

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/workflow"
)

// ErrCancel as the cause of a context's end makes Follow cancel its thread. Any
// other end pauses it as interrupted.
var ErrCancel = errors.New("cancelled")

const (
	// stopWait bounds recording the end of a thread whose context has ended.
	stopWait = 15 * time.Second
	// drainWait bounds recording the last reports. A resume finds any that are left.
	drainWait = 5 * time.Second
)

// A Host runs threads on a private route.
type Host struct {
	// Route is what to start, resume, answer or fork a thread with.
	Route  schemas.Route
	Client *client.Client
	// Worker takes its handlers before Open.
	Worker *roleworkers.Worker

	bus       *bus.Bus
	moderator *moderator.Moderator
	broken    context.Context // ends on a fault that waiting will not mend
	breakDown context.CancelCauseFunc
	closers   []func()
	closing   sync.Once
}

// New returns a host for a Go workflow, or for files and scripts if def is nil,
// that runs up to concurrency steps at once.
func New(b *bus.Bus, def *workflow.Definition, concurrency int) *Host {
	h := &Host{Route: schemas.PrivateRoute(store.NewID()), Client: client.New(b), bus: b}
	h.broken, h.breakDown = context.WithCancelCause(context.Background())
	h.Worker = roleworkers.New(b, roleworkers.Options{Route: h.Route, Concurrency: concurrency, OnError: h.fault})
	h.moderator = moderator.New(b, moderator.Options{Route: h.Route, Workflow: def, OnError: h.fault})
	return h
}

func (h *Host) fault(id string, err error) {
	if errors.Is(err, bus.ErrFull) || errors.Is(err, thread.ErrCorrupt) || errors.Is(err, schemas.ErrNewer) {
		h.breakDown(err)
	} else {
		h.bus.Logger().Warn("cannot move the thread on; trying again", "thread", id, "error", err)
	}
}

// Open starts the moderator and the worker. From then until Close, other
// processes see the route's threads as running.
func (h *Host) Open(ctx context.Context) error {
	release, err := h.bus.Hold(h.Route.Inbox)
	if err != nil {
		return err
	}
	h.closers = append(h.closers, release)
	if err := h.launch(ctx, h.moderator.Run, h.moderator.Ready()); err != nil {
		return err
	}
	h.closers = append(h.closers, h.drainInbox)
	return h.launch(ctx, h.Worker.Run, h.Worker.Ready())
}

// drainInbox keeps the moderator until it has recorded what the worker reported
// last, such as the output of a role that was stopped.
func (h *Host) drainInbox() {
	ctx, cancel := context.WithTimeout(h.broken, drainWait)
	defer cancel()
	prefix := h.bus.Prefix()
	for ; ; time.Sleep(2 * time.Millisecond) {
		if left, _ := h.bus.Last(ctx, prefix.QueueStream(), prefix.Subject("result", h.Route.Inbox, ">")); left == nil || ctx.Err() != nil {
			return
		}
	}
}

func (h *Host) launch(ctx context.Context, run func(context.Context) error, ready <-chan struct{}) error {
	life, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	var err error
	go func() {
		defer close(done)
		err = run(life)
	}()
	h.closers = append(h.closers, func() { stop(); <-done })
	select {
	case <-ready:
		return nil
	case <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close stops the roles that still run, records what they report, and leaves. It
// may be called more than once, and after an Open that failed.
func (h *Host) Close() {
	h.closing.Do(func() {
		h.Worker.Abort()
		for i := len(h.closers) - 1; i >= 0; i-- {
			h.closers[i]()
		}
		h.breakDown(errors.New("the engine was closed"))
	})
}

// Start begins a thread on the host's route. If its key names a thread already,
// that one is continued, unless it is complete or another process is running it.
func (h *Host) Start(ctx context.Context, w client.Workflow, prompt string, opts client.StartOptions) (string, error) {
	opts.Route, opts.ID = h.Route, cmp.Or(opts.ID, store.NewID())
	if opts.Key == "" {
		return h.Client.Start(ctx, w, prompt, opts)
	}
	_, err := h.Client.Records(ctx, opts.ID)
	unused := errors.Is(err, client.ErrNotFound)
	id, err := h.Client.Start(ctx, w, prompt, opts)
	// A new thread may have failed by now, and a resume would pay for its step again.
	if err != nil || unused && id == opts.ID {
		return id, err
	}
	if err = h.Client.Resume(ctx, id, client.ResumeOptions{Limits: opts.Limits, Route: h.Route}); errors.Is(err, client.ErrRunning) {
		return id, nil
	}
	return id, err
}

// Follow returns a thread once it has stopped, and shows it to each on the way,
// if that is not nil. If ctx ends first, the thread is cancelled or interrupted
// (see ErrCancel) and returned as it then stands, with no error.
func (h *Host) Follow(ctx context.Context, id string, each func(*client.Thread)) (t *client.Thread, err error) {
	h.moderator.Wake(id)
	watching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(h.broken, func() { stop(context.Cause(h.broken)) })()
	if each == nil {
		t, err = h.Client.Wait(watching, id)
	} else {
		t, err = h.Client.Watch(watching, id, each)
	}
	if err == nil || ctx.Err() == nil {
		return t, err
	}

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopWait)
	defer cancel()
	if errors.Is(context.Cause(ctx), ErrCancel) {
		err = h.Client.Cancel(last, id)
	} else {
		err = h.Client.Interrupt(last, id, h.Route)
	}
	if err != nil {
		return nil, err
	}
	return h.Client.Get(last, id)
}
