package moderator

import (
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

const retryAfter = time.Second

// An attended thread is one that the moderator has work for, or remembers. One
// goroutine at a time makes passes over it.
type attended struct {
	m        *Moderator
	id       string
	receipts receipts

	// Guarded by m.mu.
	next         work
	due, running bool

	// A cache of the log, for the goroutine that is running.
	state     *thread.State
	decider   decide.Decider
	contended bool // another moderator has been seen to write this log
	// fallback is the state just after the last conflict, so that the next one does
	// not cost a read of the whole log.
	fallback *thread.State
	timer    *time.Timer
}

// work is what one pass has to do.
type work struct {
	reports []report
	// until is a record that a nudge says is there.
	until uint64
	// recover asks to see that every open dispatch has a signal or a result.
	recover bool
	// queued, from a sweep, has the subjects known to be in the queue.
	queued map[string]uint64
	// ripe is the newest dispatch whose first signal has had its time to come.
	ripe int
	// refresh asks to read the log before trusting the cache.
	refresh bool
	free    func()
}

// A report is a message from the inbox: a result, or a nudge if dispatch is 0.
type report struct {
	msg      *nats.Msg
	dispatch int
	result   schemas.Result
}

func (t *attended) run() {
	m := t.m
	for {
		m.mu.Lock()
		w := t.next
		if !t.due || m.work.Err() != nil {
			t.running = false
			if !t.due && t.state == nil && t.timer == nil {
				delete(m.threads, t.id)
			}
			m.mu.Unlock()
			return
		}
		t.next, t.due = work{}, false
		m.mu.Unlock()

		t.disarm()
		t.settle(&w, t.passUntilWritten(&w))
		if w.free != nil {
			w.free()
		}
	}
}

func (t *attended) passUntilWritten(w *work) error {
	for {
		err := t.pass(t.m.work, w)
		if !errors.Is(err, bus.ErrConflict) {
			return err
		}
		t.state, t.fallback, t.contended = t.fallback, nil, true
		w.refresh, w.until = true, 0
		if errors.Is(err, errCutShort) {
			w.recover, w.queued = true, nil
		}
	}
}

// settle decides what to remember after a pass, and when to come back.
func (t *attended) settle(w *work, err error) {
	m := t.m
	switch {
	case err == nil && t.state.Active() && t.state.Route.Inbox == m.inbox:
		if due := t.state.Due(); due != 0 {
			t.arm(time.Until(time.UnixMilli(due)), func(next *work) { next.refresh = true })
		}
	case err == nil, m.work.Err() != nil:
		t.forget()
	case errors.Is(err, store.ErrNotFound):
		t.forget()
		w.ack()
	case errors.Is(err, thread.ErrCorrupt):
		t.forget()
		m.fault(t.id, err)
		w.ack()
	case errors.Is(err, schemas.ErrNewer): // Its messages come round again, until a newer process has them.
		t.forget()
		m.fault(t.id, err)
	default:
		t.forget()
		m.fault(t.id, err)
		reports := w.reports
		t.arm(retryAfter, func(next *work) { next.recover = true })
		m.mu.Lock()
		t.next.reports, t.next.recover = append(latest(reports), t.next.reports...), true
		m.mu.Unlock()
	}
}

// latest drops all but the last delivery of each message, so that a thread that
// is stuck does not collect one at every AckWait.
func latest(reports []report) []report {
	at := map[string]int{}
	var kept []report
	for _, r := range reports {
		if i, seen := at[r.msg.Subject]; seen {
			kept[i] = r
		} else {
			at[r.msg.Subject], kept = len(kept), append(kept, r)
		}
	}
	return kept
}

// hold keeps a slot until the pass is over. A thread takes one slot however much
// work waits for it, so a slow script holds up no other.
func (w *work) hold(free func()) {
	if w.free == nil {
		w.free = free
	} else {
		free()
	}
}

func (w *work) ack() {
	for _, r := range w.reports {
		_ = r.msg.Ack() // A lost ack is a redelivery, which is dropped as stale.
	}
}

func (t *attended) arm(wait time.Duration, add func(*work)) {
	t.timer = time.AfterFunc(wait, func() { t.m.kick(t.id, add) })
}

func (t *attended) disarm() {
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
}

// forget drops the cache, and puts off nothing more.
func (t *attended) forget() {
	t.receipts.send()
	t.disarm()
	t.state, t.fallback = nil, nil
	if t.decider != nil {
		t.decider.Close()
		t.decider = nil
	}
}
