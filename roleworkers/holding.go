package roleworkers

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
)

// answerAfter is how long a role runs before its worker begins to answer for it.
const answerAfter = 5 * time.Millisecond

// hold does the duties of a job until it is released: it answers for the dispatch, renews
// its claim, watches the log, and sees that the queue keeps its result. A step that is over
// in a moment needs none of them, so they begin only when holdTimer fires.
func (j *job) hold() {
	if j.held.Err() != nil || j.holding.Swap(true) {
		return
	}
	w, hint := j.w, make(chan struct{}, 1)
	// This fails only on a closed connection.
	_ = w.queue.Listen(j.held, w.bus.Prefix().Holder(j.id.thread, j.id.dispatch), func(msg *nats.Msg) {
		if msg.Reply != "" {
			holder := j.holder(j.output.String())
			if len(msg.Data) > 0 {
				holder.Transcript = j.transcript.soFar()
			}
			w.queue.Respond(msg, holder)
			return
		}
		select {
		case hint <- struct{}{}:
		default:
		}
	})
	if w.bus.Local() { // There the first claim is short, and might expire before a moderator could learn of our death.
		defer time.AfterFunc(time.Second, j.renew).Stop()
	}
	for ticker, since := time.Tick(schemas.KeepAlive), time.Now(); ; {
		j.check(since) // At first too: a cancel may have come before we listened.
		select {
		case <-j.held.Done():
			return
		case <-hint:
			since = time.Now()
		case <-ticker:
			since = time.Now().Add(-time.Second) // So that a fan-out does not fetch a large record for each of its jobs.
			j.renew()
			go func() { _, _ = j.saveTranscript(false) }() // What fails is stored with the next part.
		}
	}
}

func (j *job) holder(output string) *schemas.Holder {
	return &schemas.Holder{Worker: j.w.name, StartedAt: j.startedAt.Load(), RanMs: time.Since(j.taken).Milliseconds(), Output: output}
}

func (j *job) renew() {
	_ = j.w.queue.Renew(j.w.work, j.id.thread, j.id.dispatch, j.holder("")) // The moderator also asks.
}

// check stops a role whose dispatch is closed, and hands in again a result that is not recorded.
func (j *job) check(since time.Time) {
	// The next renewal must not wait for a log that is out of reach.
	ctx, cancel := context.WithTimeout(j.held, schemas.KeepAlive)
	defer cancel()
	if closed, err := j.closed(ctx, since); closed {
		j.release()
	} else if result := j.result.Load(); err == nil && result != nil {
		// This changes nothing unless the queue lost it.
		if err := j.w.bus.Put(ctx, j.signal.Reply, *result); errors.Is(err, bus.ErrFull) && j.w.opts.OnError != nil {
			j.w.opts.OnError(j.id.thread, err)
		}
	}
}

func (w *Worker) onReceipt(msg *nats.Msg) {
	var receipt schemas.Receipt
	if schemas.Decode(msg.Data, &receipt) != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, dispatch := range receipt.Dispatches {
		if j := w.jobs[dispatchID{receipt.Thread, dispatch}]; j != nil && j.result.Load() != nil {
			j.release()
		}
	}
}

// renewAll renews, at once, the claim of every job that has won one, and then calls next for it.
func (w *Worker) renewAll(next func(*job)) {
	var all sync.WaitGroup
	defer all.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, j := range w.jobs {
		if j.claimed.Load() {
			all.Go(func() {
				j.renew()
				next(j)
			})
		}
	}
}

// renewAtReconnects restores the claims that the bus may have lost.
func (w *Worker) renewAtReconnects() {
	for link := w.bus.Link(); ; {
		select {
		case <-w.work.Done():
			return
		case <-link.Replaced():
			link = w.bus.Link()
			w.renewAll(func(j *job) { j.holdTimer.Reset(0) })
		}
	}
}
