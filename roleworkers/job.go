package roleworkers

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

const (
	// After the bus comes back, every holder has reconnected within reconnectTime.
	reconnectTime = 4 * time.Second
	// A new worker waits less, since it rarely starts just as the bus comes back.
	startTime = 400 * time.Millisecond
	// A holder that was busy or briefly cut off has this long to speak up.
	askTime  = 2 * time.Second
	askEvery = 200 * time.Millisecond
)

var errRecalled = errors.New("it was told to stop")

// A job is one dispatch, from its signal until its result is in the log.
type job struct {
	w       *Worker
	id      dispatchID
	signal  schemas.Signal
	handler Handler
	output  text.Tail
	ctx     context.Context // the role's
	stop    context.CancelCauseFunc

	mu        sync.Mutex
	msg       *nats.Msg // the latest delivery; nil once it is acked
	startedAt int64
	result    []byte // set once the role is over
	stored    bool   // the result has been in the queue
	settled   bool   // the log has closed the dispatch
	dropped   bool
	holding   *holding
	announce  *time.Timer
}

func (j *job) run(d bus.Delivery) {
	w := j.w
	defer j.stop(nil)
	var result *schemas.Result
	taken := time.Now()
	overtaken := j.signal.IssuedAt != 0 && d.Published.Sub(time.UnixMilli(j.signal.IssuedAt)) > schemas.MaxDelay
	if d.Redelivered || d.Late || j.signal.Again || overtaken || w.mayBeForgotten(d) {
		switch j.look(d) {
		case heldElsewhere: // Unacked, it comes round again, and by then the holder may have died.
			j.drop()
			return
		case answered:
			j.ack()
			j.drop()
			return
		case nobodys:
			if d.Redelivered {
				w.log.Warn("the step's worker is gone", "thread", j.id.thread, "step", j.signal.Step, "role", j.signal.Role)
				result = &schemas.Result{Attempt: schemas.Attempt{Outcome: schemas.OutcomeLost, Error: "its worker died"}}
			}
		}
	}
	if result == nil {
		result = j.play(taken)
	}
	j.deliver(result)
}

// mayBeForgotten reports whether a signal may be a repeat that does not look like
// one, since a server that is killed forgets its last deliveries. A worker that
// started after that cannot know of it, but meets those signals first.
func (w *Worker) mayBeForgotten(d bus.Delivery) bool {
	link := w.bus.Link()
	return d.Published.Before(link.Since) &&
		(link.Reconnected || !w.opts.Route.Private() && time.Since(link.Since) < reconnectTime)
}

type finding int

const (
	nobodys finding = iota
	heldElsewhere
	answered
)

// look finds out what has become of a dispatch that may have been delivered
// before. A result goes from its holder to the queue to the log, so looking in
// that order misses none.
func (j *job) look(d bus.Delivery) finding {
	w, began, first := j.w, time.Now(), j.w.bus.Link()
	for ; j.ctx.Err() == nil; time.Sleep(askEvery) {
		link, settling := w.bus.Link(), reconnectTime
		// The bus may have given the signal to another by now, and two who look at once would both find nobody.
		if link != first && !w.opts.Route.Private() {
			break
		}
		if !link.Reconnected && !d.Redelivered && !j.signal.Again {
			settling = startTime
		}
		patient := w.opts.Route.Private() || // Nobody else can hold it.
			time.Since(link.Since) > settling && (!d.Redelivered || time.Since(began) > askTime)
		found, err := j.lookOnce()
		if err == nil && (found != nobodys || patient && link == w.bus.Link()) {
			return found
		}
		if errors.Is(err, schemas.ErrNewer) || w.bus.Conn().IsClosed() { // Only another worker can find out.
			break
		}
		j.keepAlive()
	}
	return heldElsewhere
}

func (j *job) lookOnce() (finding, error) {
	w, ctx := j.w, j.ctx
	if holder, err := w.store.Holder(ctx, j.id.thread, j.id.dispatch); err != nil || holder != nil {
		return heldElsewhere, err
	}
	if result, _, err := w.store.Pending(ctx, j.id.thread, j.id.dispatch); err != nil || result != nil {
		return answered, err
	}
	watch := w.watchLog(j.id.thread)
	defer w.unwatchLog(watch)
	if closed, err := watch.closed(ctx, &j.signal); err != nil || closed {
		return answered, err
	}
	return nobodys, nil
}

// deliver puts the result into the queue, however long that takes, and acks.
func (j *job) deliver(result *schemas.Result) {
	w := j.w
	for {
		err := j.publish(result)
		if err == nil {
			break
		}
		if w.work.Err() != nil || w.bus.Conn().IsClosed() {
			j.drop()
			return
		}
		if w.opts.OnError != nil {
			w.opts.OnError(j.id.thread, err)
		} else {
			w.log.Error("cannot store a result; trying again", "thread", j.id.thread, "step", j.signal.Step, "error", err)
		}
		time.Sleep(time.Second)
	}
	j.ack()
	j.mu.Lock()
	j.stored = true
	over := j.settled || result.Attempt.Worker == "" // No receipt comes for a death.
	j.mu.Unlock()
	if over {
		j.drop()
	} else {
		j.announceAfter(schemas.KeepAlive)
	}
}

func (j *job) publish(result *schemas.Result) error {
	w := j.w
	for _, blob := range []*schemas.Blob{&result.Content, &result.Meta, &result.Attempt.Draft} {
		if err := w.store.Put(w.work, j.id.thread, blob); err != nil {
			return err
		}
	}
	data, err := schemas.Encode(result)
	if err != nil {
		return err
	}
	j.mu.Lock()
	j.result = data
	j.mu.Unlock()
	return w.bus.Put(w.work, j.signal.Reply, data)
}

// adopt takes over another delivery of the job's signal.
func (j *job) adopt(msg *nats.Msg) {
	j.mu.Lock()
	j.msg = msg
	stored := j.stored
	j.mu.Unlock()
	if stored {
		j.ack()
	}
}

func (j *job) ack() {
	j.mu.Lock()
	msg := j.msg
	j.msg = nil
	j.mu.Unlock()
	if msg != nil {
		_ = msg.Ack() // A lost ack is a redelivery, which finds the result.
	}
}

func (j *job) keepAlive() {
	j.mu.Lock()
	msg := j.msg
	j.mu.Unlock()
	if msg != nil {
		_ = msg.InProgress()
	}
}

// recorded takes a receipt, which can overtake the queue's own acknowledgement.
func (j *job) recorded() {
	j.mu.Lock()
	reported := j.result != nil
	j.mu.Unlock()
	if reported {
		j.settle()
	}
}

// settle notes that the log has closed the dispatch. A role that is still running
// is stopped, and what it has to report is delivered all the same.
func (j *job) settle() {
	j.mu.Lock()
	j.settled = true
	stored := j.stored
	j.mu.Unlock()
	j.stop(errRecalled)
	if stored {
		j.drop()
	}
}

// drop ends the job.
func (j *job) drop() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.dropped {
		return
	}
	j.dropped = true
	if j.announce != nil {
		j.announce.Stop()
	}
	if j.holding != nil {
		j.holding.end()
	}
	j.w.mu.Lock()
	delete(j.w.jobs, j.id)
	j.w.mu.Unlock()
	j.w.holding.Done()
}
