package roleworkers

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// A logWatch follows one thread's log for all of a worker's jobs of that thread,
// so that a wide fan-out reads each record once.
type logWatch struct {
	users int // guarded by Worker.mu

	mu       sync.Mutex
	last     uint64    // the newest record, or 0 if there was none
	askedAt  time.Time // when that was asked
	from, to uint64    // the records in (from, to] have been read
	ended    map[int]bool
}

// closed reports whether the log has closed the job's dispatch, or is gone. What any of
// the thread's jobs has learned after the time since is recent enough.
func (j *job) closed(ctx context.Context, since time.Time) (bool, error) {
	b, sig, l := j.w.bus, &j.signal, j.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); !l.askedAt.After(since) {
		last, err := b.Last(ctx, b.Prefix().LogStream(), b.Prefix().Log(sig.Thread))
		if err != nil {
			return false, err
		}
		l.last, l.askedAt = cmp.Or(last, &bus.Stored{}).Seq, now
	}
	if l.last == sig.Seq && l.last != 0 { // Most often nothing has been recorded since the signal.
		return false, nil
	}
	if l.ended == nil || sig.Seq < l.from {
		l.from, l.to, l.ended = sig.Seq, sig.Seq, map[int]bool{}
	}
	if l.ended[sig.Dispatch] || l.last == l.to && l.last != 0 {
		return l.ended[sig.Dispatch], nil
	}
	err := j.w.store.ReadAnyVersion(ctx, sig.Thread, l.to, 0, func(rec *schemas.Record) error {
		for _, e := range rec.Events {
			if e.Dispatch != 0 && e.Type != schemas.StepDispatched {
				l.ended[e.Dispatch] = true
			}
			if e.Type == schemas.ThreadDeleted {
				return store.ErrNotFound
			}
		}
		l.to, l.last = rec.Seq, max(l.last, rec.Seq)
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		return true, nil
	}
	return l.ended[sig.Dispatch], err
}
