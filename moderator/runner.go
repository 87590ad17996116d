package moderator

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/family"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

const (
	retryAfter = time.Second
	// A thread that only waits for a time further off than this is read again then.
	keepWaiting = time.Second
	// A thread whose workers take long is read again after this many sweeps, or after
	// two if the moderator has more than manyThreads.
	keepSweeps  = 10
	manyThreads = 512
)

// A threadRunner is a thread that the moderator has work for, or remembers. One
// goroutine at a time makes passes over it.
type threadRunner struct {
	m  *Moderator
	id string

	owedMu sync.Mutex
	owed   map[string][]int // receipts: dispatches, by worker

	// Guarded by m.mu.
	next         work
	due, running bool
	watched      bool // it has open dispatches, or a cache to drop

	// seq is the record up to which the thread is looked after, or 0. The census takes up any that is behind.
	seq atomic.Uint64

	// For the goroutine that is running. The state and the decider are a cache of the log.
	state      *thread.State
	decider    decide.Decider
	children   *family.Children
	told       news // what its caller has heard
	flights    map[int]*flight
	timer      *time.Timer
	sleepUntil int64 // in place of a timer, for a time that is far off
	idleSweeps int
}

// work is what one pass has to do.
type work struct {
	reports []report
	lost    []loss
	// unsignalled are dispatches of which the bus has no trace.
	unsignalled []int
	// refresh asks to read the log before trusting the cache, and until is a record that is there.
	refresh bool
	until   uint64
	// resumed says that the pass has read a resume, and so must gather what the earlier run left behind.
	resumed bool
	// recheck asks to read all the children.
	recheck bool
	// sweep is set by a sweep, which alone needs no pass.
	sweep *sweep
	free  func()
}

// A report is a result, or a nudge if dispatch is 0, which may be of a step's child. It came by msg, or else was found
// in the queue.
type report struct {
	msg      *nats.Msg
	dispatch int
	child    int
	result   schemas.Result
}

func (t *threadRunner) run() {
	m := t.m
	for {
		m.mu.Lock()
		w := t.next
		if !t.due || m.work.Err() != nil {
			t.running, t.watched = false, t.state != nil || len(t.flights) > 0
			if !t.due && !t.watched && t.timer == nil {
				if delete(m.threads, t.id); t.sleepUntil != 0 {
					m.asleep[strings.Clone(t.id)] = sleep{t.seq.Load(), t.sleepUntil}
				}
			}
			m.mu.Unlock()
			return
		}
		t.next, t.due = work{}, false
		m.mu.Unlock()

		if w.sweep != nil && t.state != nil && len(t.state.Unreported()) > 0 {
			left, _ := t.waitingResults(m.work) // The next sweep looks again.
			w.reports = append(w.reports, left...)
		}
		if w.refresh || len(w.reports) > 0 {
			t.settle(&w, t.passUntilWritten(&w))
		}
		if w.sweep != nil {
			t.onSweep(w.sweep)
		}
		if w.free != nil {
			w.free()
		}
	}
}

func (t *threadRunner) passUntilWritten(w *work) error {
	for failed := false; ; {
		switch err := t.pass(t.m.work, w); {
		case errors.Is(err, bus.ErrConflict):
			t.forget()
			w.until = 0
		case errors.Is(err, store.ErrContent) && !failed: // A stopped thread may yet take in the results.
			t.forget()
			if failed, err = true, t.fail(t.m.work, w, err); err != nil {
				return err
			}
		default:
			return err
		}
	}
}

// settle decides what to remember after a pass, and when to come back.
func (t *threadRunner) settle(w *work, err error) {
	m := t.m
	if t.idleSweeps = 0; err == nil && t.state != nil && (t.state.Active() || t.state.Due() != 0) && t.state.Route.Inbox == m.inbox {
		t.seq.Store(t.state.Seq)
		var wait time.Duration
		if due := t.state.Due(); due != 0 {
			wait = max(time.UnixMilli(due).Sub(m.bus.Now()), time.Millisecond)
		}
		if t.wakeAt(wait); wait > keepWaiting && len(t.state.InFlight()) == 0 && (!t.state.Active() || len(t.state.Children()) == 0) {
			if wait > m.farOff {
				t.wakeAt(0)
				t.sleepUntil = t.state.Due()
			}
			t.flights = nil
			t.forget()
		}
		return
	}
	t.wakeAt(0)
	t.release()
	switch {
	case err == nil, m.work.Err() != nil:
	case errors.Is(err, m.checks.Err()):
		if m.private {
			m.fault(t.id, err)
		}
	case errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrContent):
		w.ack()
	case errors.Is(err, thread.ErrCorrupt):
		m.fault(t.id, err)
		w.ack()
	case errors.Is(err, schemas.ErrNewer): // Its messages come round again, until a newer process has them.
		m.fault(t.id, err)
	default:
		m.fault(t.id, err)
		t.wakeAt(retryAfter)
		m.mu.Lock()
		t.next.reports = append(lastDeliveries(w.reports), t.next.reports...)
		m.mu.Unlock()
	}
}

// onSweep has the thread's open dispatches looked into, and drops a cache that is not in use.
func (t *threadRunner) onSweep(s *sweep) {
	if t.m.peers.owner(t.id) != t.m.peers.self {
		t.release()
		return
	}
	if t.state != nil {
		t.trackFlights()
	}
	unsent := t.m.pacer.Held(t.id)
	for dispatch, f := range t.flights {
		if !unsent[dispatch] {
			f.sweep(s)
		}
	}
	if t.idleSweeps++; t.state != nil && len(t.state.Children()) > 0 {
		if t.idleSweeps > recheckSweeps {
			t.m.schedule(t.id, func(w *work) { w.refresh, w.recheck = true, true })
		}
	} else if t.idleSweeps > keepSweeps || t.idleSweeps > 2 && s.threads > manyThreads {
		t.forget()
	}
}

// lastDeliveries drops all but the last delivery of each message, so that a thread that
// is stuck does not collect one at every AckWait.
func lastDeliveries(reports []report) []report {
	at := map[string]int{}
	var kept []report
	for _, r := range reports {
		if r.msg == nil { // It will be found again.
			continue
		}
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
		if r.msg != nil {
			_ = r.msg.Ack() // A lost ack is a redelivery, which is dropped as stale.
		}
	}
}

// wakeAt has another pass made after wait, or with 0, at no set time.
func (t *threadRunner) wakeAt(wait time.Duration) {
	if t.sleepUntil = 0; t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
	if wait > 0 {
		t.timer = time.AfterFunc(wait, func() { t.m.Wake(t.id) })
	}
}

// release stops looking after the thread, so that a census may take it up again.
func (t *threadRunner) release() {
	t.seq.Store(0)
	t.m.pacer.Drop(t.id)
	t.flights = nil
	t.forget()
}

// forget drops the cache.
func (t *threadRunner) forget() {
	t.sendReceipts()
	if t.state != nil {
		t.decider.Close()
		t.state, t.decider, t.children, t.told = nil, nil, nil, news{}
	}
}
