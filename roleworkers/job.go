package roleworkers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/pool"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// A single server that is killed can lose its newest claims. So a worker claims nothing
// until the holders have had time to reconnect and renew theirs. A new worker waits less,
// since it rarely starts just as the bus comes back.
const (
	reconnectGrace = 3 * time.Second
	startGrace     = 400 * time.Millisecond
)

// subjectBytes are all that Rondo's subjects are made of. A reply with any other
// might never be stored, and its step would take a slot for ever.
const subjectBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789~-_."

var errRecalled = errors.New("it was told to stop")

// A job is one dispatch, from its signal until its result is in the log.
type job struct {
	w           *Worker
	id          dispatchID
	at          address
	signal      schemas.Signal
	handler     Handler
	log         *logWatch
	output      text.Tail
	transcript  transcript
	files       filesResult
	leftRunning <-chan struct{} // set if the role was left running; closed when it returns
	taken       time.Time
	startedAt   atomic.Int64
	ctx         context.Context // the role's
	stop        context.CancelCauseFunc

	held             context.Context // ends when the job is released
	endHold          context.CancelFunc
	holdTimer        *time.Timer // set before claimed
	claimed, holding atomic.Bool
	result           atomic.Pointer[[]byte] // set once the role is over

	visit   *pool.Visit // nil for a role in no pool
	refusal *pool.Hold  // that keeps the role from running
}

// take makes a job of a signal.
func (w *Worker) take(d bus.Delivery, free func()) {
	j, err := w.newJob(d)
	switch {
	case err != nil:
		d.Reject(w.log, err)
	case w.differs(j), w.lacksWorkspace(j):
		_ = d.NakWithDelay(100*time.Millisecond + rand.N(time.Second)) // Without it the signal comes round after AckWait.
	default:
		w.running.Go(func() {
			if !j.enterPool(d, free) {
				return
			}
			defer free()
			if !w.add(j) {
				j.leavePool(nil)
				_ = d.Ack()
				return
			}
			j.run(d)
			context.AfterFunc(j.held, func() { w.remove(j) })
		})
		return
	}
	free()
}

func (w *Worker) newJob(d bus.Delivery) (*job, error) {
	j := &job{w: w, taken: time.Now()}
	sig := &j.signal
	if err := schemas.Decode(d.Data, sig); err != nil {
		return nil, err
	}
	// What a signal says must agree with its subject, or it could have this worker
	// publish anywhere.
	tokens := strings.Split(d.Subject, ".")
	thread, dispatch, _, _ := schemas.ParseResult(sig.Reply)
	if len(tokens) != 6 || !store.ValidID(sig.Thread) || thread != sig.Thread || dispatch != sig.Dispatch || dispatch < 1 || sig.Round < 0 ||
		d.Subject != w.bus.Prefix().Signal(tokens[2], schemas.Escape(sig.Role), thread, dispatch) ||
		!strings.HasPrefix(sig.Reply, w.bus.Prefix().Subject("result", "")) || strings.Trim(sig.Reply, subjectBytes) != "" {
		return nil, fmt.Errorf("%w: the signal does not match its subject", schemas.ErrMalformed)
	}
	j.id, j.at = dispatchID{thread, dispatch}, address{tokens[2], tokens[3]}
	if at := childAddress(j.at.queue, sig.Workflow, sig.Role); w.opts.Route.Private() && w.handlers[at].Handler != nil {
		j.at = at
	}
	j.handler, j.output.Limit = w.handlers[j.at].Handler, schemas.MaxOutput
	return j, nil
}

// differs reports whether this worker's file plays the role otherwise than the thread pinned.
func (w *Worker) differs(j *job) bool {
	sig := &j.signal
	keys := w.handlers[j.at].runs.Differences(sig.Runs)
	if len(keys) == 0 {
		return false
	}
	if _, warned := w.warned.LoadOrStore(sig.Role+string(sig.Runs), true); !warned {
		w.log.Warn("leaving steps to other workers, since this worker's file differs from the one that they pinned",
			"thread", sig.Thread, "role", sig.Role, "differs", strings.Join(keys, ", "))
	}
	return true
}

// add gives the worker a job, unless it has one for that dispatch already.
func (w *Worker) add(j *job) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.jobs[j.id] != nil {
		return false
	}
	j.ctx, j.stop = context.WithCancelCause(w.roles)
	j.held, j.endHold = context.WithCancel(context.Background())
	if j.log = w.logs[j.id.thread]; j.log == nil {
		j.log = new(logWatch)
	}
	j.log.users++
	w.jobs[j.id], w.logs[j.id.thread] = j, j.log
	w.holding.Add(1)
	return true
}

func (w *Worker) remove(j *job) {
	if j.holdTimer != nil {
		j.holdTimer.Stop()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.jobs, j.id)
	if j.log.users--; j.log.users == 0 {
		delete(w.logs, j.id.thread)
	}
	w.holding.Done()
}

// release ends the job's duties, most often because the log has closed its dispatch. A role
// that is still running is stopped, and what it has to report is delivered all the same.
func (j *job) release() {
	j.stop(errRecalled)
	j.endHold()
}

// run claims the dispatch, plays its role, and puts the result into the queue.
func (j *job) run(d bus.Delivery) {
	defer j.stop(nil)
	won, err := j.claim()
	if err != nil {
		_ = d.Nak()
	} else {
		_ = d.Ack() // A lost ack is a redelivery, which finds the claim.
	}
	var result *schemas.Result
	if won && err == nil {
		j.holdTimer = time.AfterFunc(time.Second, j.hold)
		j.claimed.Store(true)
		if j.refusal != nil {
			result = j.refused()
		} else {
			result = j.play()
		}
	}
	j.leavePool(result)
	if result == nil || j.persist(j.w.work, "store a result", func() error { return j.publish(result) }) != nil {
		j.release()
	} else {
		j.holdTimer.Reset(schemas.KeepAlive)
	}
}

func (j *job) claim() (won bool, err error) {
	w := j.w
	try := func(ctx context.Context) (err error) {
		w.awaitGrace()
		won, err = w.queue.Claim(ctx, j.id.thread, j.id.dispatch, w.name)
		return err
	}
	// If the connection breaks meanwhile, the grace begins again.
	err = j.persist(j.ctx, "claim a step", func() error { return w.bus.Unbroken(j.ctx, try) })
	return won, err
}

func (w *Worker) awaitGrace() {
	link, grace := w.bus.Link(), startGrace
	if link.Reconnected {
		grace = reconnectGrace
	}
	if !w.opts.Route.Private() { // Nobody else can hold a private queue's dispatch.
		time.Sleep(grace - time.Since(link.Since))
	}
}

// persist repeats op until it succeeds, or the worker cannot go on.
func (j *job) persist(ctx context.Context, what string, op func() error) error {
	for w := j.w; ; time.Sleep(time.Second) {
		switch err := op(); {
		case err == nil || ctx.Err() != nil || w.bus.Conn().IsClosed():
			return err
		case w.opts.OnError != nil:
			w.opts.OnError(j.id.thread, err)
		default:
			w.log.Error("cannot "+what+"; trying again", "thread", j.id.thread, "step", j.signal.Step, "error", err)
		}
	}
}

func (j *job) publish(result *schemas.Result) error {
	w := j.w
	for _, blob := range []*schemas.Blob{&result.Content, &result.Meta, &result.Attempt.Draft} {
		if err := w.store.Put(w.work, j.id.thread, blob); err != nil {
			return err
		}
	}
	if err := w.store.PutPacks(w.work, j.id.thread, append(result.Base.Blobs(), result.Attempt.Change.Blobs()...)...); err != nil {
		return err
	}
	if err := j.attachTranscript(&result.Attempt); err != nil {
		return err
	}
	data, err := schemas.Encode(result)
	if err != nil {
		return err
	}
	j.result.Store(&data)
	return w.bus.Put(w.work, j.signal.Reply, data)
}
