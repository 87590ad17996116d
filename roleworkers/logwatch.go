package roleworkers

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// A logWatch follows one thread's log for all of a worker's jobs of that thread,
// so that a wide fan-out reads each record once.
type logWatch struct {
	thread string
	users  int // guarded by Worker.mu

	mu       sync.Mutex
	from, to uint64 // the records in (from, to] have been read
	readAt   time.Time
	ended    map[int]bool
}

// watchLog and unwatchLog are called with w.mu held.
func (w *Worker) watchLog(thread string) *logWatch {
	watch := w.logs[thread]
	if watch == nil {
		watch = &logWatch{thread: thread}
		w.logs[thread] = watch
	}
	watch.users++
	return watch
}

func (w *Worker) unwatchLog(watch *logWatch) {
	if watch.users--; watch.users == 0 {
		delete(w.logs, watch.thread)
	}
}

// closed reports whether the log has closed the job's dispatch, or is gone.
func (j *job) closed(ctx context.Context) (bool, error) {
	b, sig, l, asked := j.w.bus, &j.signal, j.log, time.Now()
	// Most often nothing has been recorded since the signal.
	last, err := b.Last(ctx, b.Prefix().LogStream(), b.Prefix().Log(sig.Thread))
	if err != nil || last != nil && last.Seq == sig.Seq {
		return false, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended == nil || sig.Seq < l.from {
		l.from, l.to, l.readAt, l.ended = sig.Seq, sig.Seq, time.Time{}, map[int]bool{}
	}
	if l.ended[sig.Dispatch] || l.readAt.After(asked) { // A read that began after we asked serves us too.
		return l.ended[sig.Dispatch], nil
	}
	began := time.Now()
	err = j.w.store.ReadAnyVersion(ctx, l.thread, l.to, 0, func(rec *schemas.Record) error {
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
