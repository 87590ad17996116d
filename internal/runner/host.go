package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/workflow"
)

// drainWait bounds recording the last reports, and checkWait checking them against
// their schemas. A resume finds any that are left.
const (
	drainWait = 5 * time.Second
	checkWait = 250 * time.Millisecond
)

// A Host is this process as the moderator and the workers of its own threads. It is
// the same engine on the same bus, with a queue and an inbox that no other process
// uses.
type Host struct {
	// Worker takes its handlers before Open.
	Worker *roleworkers.Worker

	route     schemas.Route
	def       *workflow.Definition // the Go workflow that it hosts, if any
	bus       *bus.Bus
	moderator *moderator.Moderator
	broken    context.Context // ends on a fault that waiting will not fix
	breakDown context.CancelCauseFunc
	closers   []func()
	closing   sync.Once
}

// NewHost returns a host for a Go workflow, or for files and scripts if def is nil,
// that runs up to concurrency steps at once.
func NewHost(b *bus.Bus, def *workflow.Definition, concurrency int) *Host {
	h := &Host{route: schemas.PrivateRoute(store.NewID()), def: def, bus: b}
	h.broken, h.breakDown = context.WithCancelCause(context.Background())
	h.Worker = roleworkers.New(b, roleworkers.Options{Route: h.route, Concurrency: concurrency, OnError: h.fault})
	h.moderator = moderator.New(b, moderator.Options{Route: h.route, Workflow: def, OnError: h.fault})
	return h
}

func (h *Host) fault(id string, err error) {
	if errors.Is(err, bus.ErrFull) || errors.Is(err, thread.ErrCorrupt) || errors.Is(err, schemas.ErrNewer) || errors.Is(err, context.Canceled) {
		h.breakDown(err)
	} else {
		h.bus.Logger().Warn("cannot move the thread on; trying again", "thread", id, "error", err)
	}
}

// Open starts the moderator and the worker. From then until Close, other
// processes see the route's threads as running.
func (h *Host) Open(ctx context.Context) error {
	release, err := h.bus.Hold(h.route.Inbox)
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
	defer time.AfterFunc(checkWait, h.moderator.StopLongChecks).Stop()
	prefix := h.bus.Prefix()
	for ; ; time.Sleep(2 * time.Millisecond) {
		if left, _ := h.bus.Last(ctx, prefix.QueueStream(), prefix.Subject("result", h.route.Inbox, ">")); left == nil || ctx.Err() != nil {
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
