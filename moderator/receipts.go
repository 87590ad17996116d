package moderator

import (
	"sync"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
)

// receiptDelay lets one receipt cover a run of quick steps. It is well within the
// time that a worker waits for receipts, both before it reads the log and as it exits.
const receiptDelay = 250 * time.Millisecond

// receipts let workers drop the results of one thread, which they hold in case the
// queue loses them.
type receipts struct {
	bus    *bus.Bus
	thread string

	mu    sync.Mutex
	owed  map[string][]int // dispatches, by worker
	timer *time.Timer
}

// owe notes that the log has closed the dispatches of reports.
func (r *receipts) owe(reports []report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range reports {
		worker := reports[i].result.Attempt.Worker
		if worker == "" {
			continue
		}
		if r.owed == nil {
			r.owed, r.timer = map[string][]int{}, time.AfterFunc(receiptDelay, r.send)
		}
		r.owed[worker] = append(r.owed[worker], reports[i].dispatch)
	}
}

// send sends what is owed.
func (r *receipts) send() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.owed == nil {
		return
	}
	for worker, dispatches := range r.owed {
		if data, err := schemas.Encode(&schemas.Receipt{Thread: r.thread, Dispatches: dispatches}); err == nil {
			_ = r.bus.Conn().Publish(r.bus.Prefix().Receipt(worker), data) // Without it the worker reads the log.
		}
	}
	r.timer.Stop()
	r.owed = nil
}
