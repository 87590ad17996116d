package moderator

import (
	"time"

	"github.com/rondo/rondo/schemas"
)

// receiptDelay lets one receipt cover a run of quick steps. It is well within the
// time that a worker waits for receipts, both before it reads the log and as it exits.
const receiptDelay = 250 * time.Millisecond

// oweReceipts notes that the log has closed the dispatches of reports. Their workers
// hold those results until they hear so, in case the queue loses them.
func (t *threadRunner) oweReceipts(reports []report) {
	t.owedMu.Lock()
	defer t.owedMu.Unlock()
	for i := range reports {
		if worker := reports[i].result.Attempt.Worker; worker != "" {
			if t.owed == nil {
				t.owed = map[string][]int{}
				time.AfterFunc(receiptDelay, t.sendReceipts)
			}
			t.owed[worker] = append(t.owed[worker], reports[i].dispatch)
		}
	}
}

// sendReceipts sends what is owed. A worker that misses its receipt reads the log.
func (t *threadRunner) sendReceipts() {
	t.owedMu.Lock()
	defer t.owedMu.Unlock()
	for worker, dispatches := range t.owed {
		t.m.queue.Tell(t.m.bus.Prefix().Receipt(worker), &schemas.Receipt{Thread: t.id, Dispatches: dispatches})
	}
	t.owed = nil
}
