package roleworkers

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/queue"
	"github.com/rondo/rondo/schemas"
)

// answerAfter is how long a role runs before its worker begins to answer for it.
const answerAfter = 5 * time.Millisecond

// holding is the duties of a job that lasts: to answer for its dispatch, renew its
// claim, watch the log, and see that the queue keeps its result. A step that is over
// in a moment needs none of them, so they begin only after a delay.
type holding struct {
	end  context.CancelFunc
	hint chan struct{}
}

// holdAfter sets when the duties begin, unless they have.
func (j *job) holdAfter(delay time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.dropped || j.holding != nil:
	case j.holdSoon == nil:
		j.holdSoon = time.AfterFunc(delay, j.hold)
	default:
		j.holdSoon.Reset(delay)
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
		if msg.Reply != "" {
			holder := j.holder()
			holder.Output = j.output.String()
			queue.Respond(msg, holder)
			return
		}
		select {
		case h.hint <- struct{}{}:
		default:
		}
	})
	if err != nil { // Only on a closed connection.
		return
	}
	defer func() { _ = sub.Unsubscribe() }()
	ticker := time.NewTicker(schemas.KeepAlive)
	defer ticker.Stop()
	for since := time.Now(); ; {
		j.check(ctx, since) // At first too: a cancel may have come before we listened.
		select {
		case <-ctx.Done():
			return
		case <-h.hint:
			since = time.Now()
		case <-ticker.C:
			since = time.Now().Add(-time.Second) // So that a fan-out does not fetch a large record for each of its jobs.
			j.renew()
		}
	}
}

func (j *job) holder() *schemas.Holder {
	return &schemas.Holder{Worker: j.w.name, StartedAt: j.startedAt.Load(), RanMs: time.Since(j.taken).Milliseconds()}
}

func (j *job) renew() {
	_ = j.w.queue.Renew(j.w.work, j.id.thread, j.id.dispatch, j.holder()) // The moderator also asks.
}

// check stops a role whose dispatch is closed, and hands in again a result that is not recorded.
func (j *job) check(ctx context.Context, since time.Time) {
	// The next renewal must not wait for a log that is out of reach.
	ctx, cancel := context.WithTimeout(ctx, schemas.KeepAlive)
	defer cancel()
	closed, err := j.closed(ctx, since)
	j.mu.Lock()
	result, stored := j.result, j.stored
	j.mu.Unlock()
	if closed {
		j.settle()
	} else if err == nil && stored {
		// This changes nothing unless the queue lost it.
		if err := j.w.bus.Put(ctx, j.signal.Reply, result); errors.Is(err, bus.ErrFull) && j.w.opts.OnError != nil {
			j.w.opts.OnError(j.id.thread, err)
		}
	}
}

func (w *Worker) onReceipt(msg *nats.Msg) {
	var receipt schemas.Receipt
	if schemas.Decode(msg.Data, &receipt) != nil {
		return
	}
	for _, dispatch := range receipt.Dispatches {
		w.mu.Lock()
		j := w.jobs[dispatchID{receipt.Thread, dispatch}]
		w.mu.Unlock()
		if j != nil && j.reported() {
			j.settle()
		}
	}
}

func (j *job) reported() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.result != nil
}

// eachClaimed calls do, at once, for every job that has won its claim.
func (w *Worker) eachClaimed(do func(*job)) {
	w.mu.Lock()
	jobs := slices.Collect(maps.Values(w.jobs))
	w.mu.Unlock()
	var all sync.WaitGroup
	for _, j := range jobs {
		j.mu.Lock()
		if j.holdSoon != nil {
			all.Go(func() { do(j) })
		}
		j.mu.Unlock()
	}
	all.Wait()
}

// renewAtReconnects restores the claims that the bus may have lost.
func (w *Worker) renewAtReconnects() {
	for link := w.bus.Link(); ; {
		select {
		case <-w.work.Done():
			return
		case <-link.Replaced():
			link = w.bus.Link()
			w.eachClaimed(func(j *job) {
				j.holdAfter(0)
				j.renew()
			})
		}
	}
}

// dropAll leaves the results that no moderator has recorded to the queue. Their claims
// are renewed, so that no copy of a signal is run before a moderator comes.
func (w *Worker) dropAll() {
	w.eachClaimed(func(j *job) {
		j.renew()
		j.drop()
	})
}
