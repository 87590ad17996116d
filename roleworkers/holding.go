package roleworkers

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// holding is the duties of a job that lasts: to answer for its dispatch, keep its
// signal alive, watch the log, and see that the queue keeps its result. A step
// that is over in a moment needs none of them, so they begin only after a delay.
type holding struct {
	end  context.CancelFunc
	hint chan struct{}
}

// announceAfter sets when the duties begin, unless they have.
func (j *job) announceAfter(delay time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.dropped || j.holding != nil:
	case j.announce == nil:
		j.announce = time.AfterFunc(delay, j.hold)
	default:
		j.announce.Reset(delay)
	}
}

func (j *job) reconnected() {
	j.mu.Lock()
	h, ours := j.holding, j.announce != nil
	j.mu.Unlock()
	if h != nil {
		j.keepAlive()
		h.prompt()
	} else if ours { // Otherwise it is still asking who holds the dispatch.
		j.announceAfter(0)
	}
}

func (h *holding) prompt() {
	select {
	case h.hint <- struct{}{}:
	default:
	}
}

func (j *job) hold() {
	w := j.w
	ctx, cancel := context.WithCancel(w.work)
	defer cancel()
	h := &holding{end: cancel, hint: make(chan struct{}, 1)}
	j.mu.Lock()
	late := j.dropped || j.holding != nil
	if !late {
		j.holding = h
	}
	j.mu.Unlock()
	if late {
		return
	}

	sub, err := w.bus.Conn().Subscribe(w.bus.Prefix().Holder(j.id.thread, j.id.dispatch), func(msg *nats.Msg) {
		if msg.Reply == "" {
			h.prompt()
			return
		}
		j.mu.Lock()
		startedAt := j.startedAt
		j.mu.Unlock()
		store.Respond(msg, &schemas.Holder{Worker: w.name, StartedAt: startedAt, Output: j.output.String()})
	})
	if err != nil { // Only on a closed connection.
		return
	}
	defer func() { _ = sub.Unsubscribe() }()
	watch := w.watchLog(j.id.thread)
	defer w.unwatchLog(watch)
	ticker := time.NewTicker(schemas.KeepAlive)
	defer ticker.Stop()
	for {
		j.check(ctx, watch) // At first too: a cancel may have come before we listened.
		select {
		case <-ctx.Done():
			return
		case <-h.hint:
		case <-ticker.C:
			j.keepAlive()
		}
	}
}

func (j *job) check(ctx context.Context, watch *logWatch) {
	// The next keep-alive must not wait for a log that is out of reach.
	ctx, cancel := context.WithTimeout(ctx, schemas.KeepAlive)
	defer cancel()
	closed, err := watch.closed(ctx, &j.signal)
	j.mu.Lock()
	result, stored := j.result, j.stored
	j.mu.Unlock()
	if closed {
		j.settle()
	} else if err == nil && stored {
		_ = j.w.bus.Put(ctx, j.signal.Reply, result) // It changes nothing unless the queue lost it.
	}
}

// A logWatch follows one thread's log for all of a worker's jobs of that thread,
// so that a wide fan-out reads each record once.
type logWatch struct {
	store  *store.Store
	thread string
	users  int // guarded by Worker.mu

	mu       sync.Mutex
	from, to uint64 // the records in (from, to] have been read
	readAt   time.Time
	ended    map[int]bool
}

func (w *Worker) watchLog(thread string) *logWatch {
	w.mu.Lock()
	defer w.mu.Unlock()
	watch := w.logs[thread]
	if watch == nil {
		watch = &logWatch{store: w.store, thread: thread, ended: map[int]bool{}}
		w.logs[thread] = watch
	}
	watch.users++
	return watch
}

func (w *Worker) unwatchLog(watch *logWatch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if watch.users--; watch.users == 0 {
		delete(w.logs, watch.thread)
	}
}

// closed reports whether the log has closed the signal's dispatch, or is gone.
func (l *logWatch) closed(ctx context.Context, sig *schemas.Signal) (bool, error) {
	asked := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.readAt.IsZero() || sig.Seq < l.from {
		l.from, l.to, l.readAt = sig.Seq, sig.Seq, time.Time{}
	}
	if l.ended[sig.Dispatch] || l.readAt.After(asked) { // A read that began after we asked serves us too.
		return l.ended[sig.Dispatch], nil
	}
	began := time.Now()
	err := l.store.Read(ctx, l.thread, l.to, func(rec *schemas.Record) error {
		l.to = rec.Seq
		for _, e := range rec.Events {
			if e.Dispatch != 0 && e.Type != schemas.StepDispatched {
				l.ended[e.Dispatch] = true
			}
			if e.Type == schemas.ThreadDeleted {
				return store.ErrNotFound
			}
		}
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		return true, nil
	}
	if err == nil {
		l.readAt = began
	}
	return l.ended[sig.Dispatch], err
}
