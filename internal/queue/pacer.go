package queue

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

const (
	// A line's batch grows while workers take it within quickly, and shrinks to what they
	// take in that time. So another thread's signal finds little in front of it.
	quickly  = 20 * time.Millisecond
	growth   = 1.3
	maxBatch = 256
	// The longest pauses between two looks at the queue, and at a step that waits for a pool.
	longestPause = 250 * time.Millisecond
	pooledPause  = time.Second
)

// A Pacer makes threads take turns. A role's queue is first in, first out, so a thread with
// 500 open dispatches would hold up every other. The pacer keeps a thread's signals
// back, and publishes the next ones when workers have taken the last.
//
// It stores nothing. If its moderator dies, the next one finds dispatches of which the
// bus has no trace, as after any lost signal.
type Pacer struct {
	queue *Queue
	ctx   context.Context

	mu        sync.Mutex
	lines     map[string]map[address]*line // by thread
	consumers sync.Map                     // of *consumerView, by address
}

type address struct{ queue, role string }

// A line is one thread's signals for one role. The Pacer's lock guards it.
type line struct {
	thread string
	at     address
	unsent []pending
	// batch are the dispatches that were published last, and stale those of them that
	// the thread's end may have overtaken.
	batch, stale []int
	dropped      bool
	changed      chan struct{}
}

type pending struct {
	subject string
	signal  *schemas.Signal
	since   time.Time
}

// NewPacer returns a pacer that works until ctx ends.
func NewPacer(ctx context.Context, q *Queue) *Pacer {
	return &Pacer{queue: q, ctx: ctx, lines: map[string]map[address]*line{}}
}

// Signal publishes the signals of open dispatches, now or in their turn, and forgets
// those that the state has closed. Call it after every change to the thread.
func (p *Pacer) Signal(ctx context.Context, state *thread.State, dispatches []int) error {
	var now []int
	alone := len(dispatches) == 1 && state.Flights() == 1
	p.mu.Lock()
	for _, l := range p.lines[state.ID] {
		closed := func(dispatch int) bool { return state.Role(dispatch) == "" }
		l.unsent = slices.DeleteFunc(l.unsent, func(s pending) bool { return closed(s.signal.Dispatch) })
		if !state.Active() {
			l.stale = slices.DeleteFunc(slices.Clone(l.batch), func(dispatch int) bool { return !closed(dispatch) })
		}
		l.wake() // A result frees a worker.
	}
	for _, dispatch := range dispatches {
		if alone && p.lines[state.ID] == nil || !p.hold(state, dispatch) {
			now = append(now, dispatch)
		}
	}
	p.mu.Unlock()
	return p.queue.Signal(ctx, state, now)
}

// hold puts a signal in its line, unless it goes to a queue that no other thread shares.
func (p *Pacer) hold(state *thread.State, dispatch int) bool {
	subject, signal := state.Signal(p.queue.prefix, dispatch)
	tokens := strings.Split(subject, ".")
	at := address{tokens[2], tokens[3]}
	if (schemas.Route{Queue: at.queue}).Private() {
		return false
	}
	if signal.Last != nil { // The state may fetch its text while the line is published.
		signal.Last = new(*signal.Last)
	}
	l := p.lines[state.ID][at]
	if l == nil {
		if l = (&line{thread: state.ID, at: at, changed: make(chan struct{}, 1)}); p.lines[state.ID] == nil {
			p.lines[state.ID] = map[address]*line{}
		}
		p.lines[state.ID][at] = l
		go p.feed(l)
	}
	if i, found := slices.BinarySearchFunc(l.unsent, dispatch, func(s pending, dispatch int) int { return s.signal.Dispatch - dispatch }); !found {
		l.unsent = slices.Insert(l.unsent, i, pending{subject, signal, time.Now()})
	}
	return true
}

// Drop forgets a thread's signals.
func (p *Pacer) Drop(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.lines[id] {
		l.unsent, l.dropped = nil, true
		l.wake()
	}
	delete(p.lines, id)
}

// Held returns a thread's dispatches whose signals wait for their turn.
func (p *Pacer) Held(id string) map[int]bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := map[int]bool{}
	for _, l := range p.lines[id] {
		for _, s := range l.unsent {
			held[s.signal.Dispatch] = true
		}
	}
	return held
}

// Unsent sums those up for a Presence.
func (p *Pacer) Unsent() map[string]schemas.Unsent {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := map[string]schemas.Unsent{}
	for _, lines := range p.lines {
		for at, l := range lines {
			if key := at.queue + "." + at.role; len(l.unsent) > 0 {
				all[key] = schemas.Unsent{Count: all[key].Count + len(l.unsent), OldestMs: max(all[key].OldestMs, time.Since(l.unsent[0].since).Milliseconds())}
			}
		}
	}
	return all
}

func (l *line) wake() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// feed publishes a line, a batch at a time.
func (p *Pacer) feed(l *line) {
	for size := 1.0; p.ctx.Err() == nil; {
		batch := p.nextBatch(l, int(size))
		if batch == nil {
			return
		}
		last, err := p.publish(l, batch)
		if err != nil {
			if p.ctx.Err() == nil {
				p.queue.bus.Logger().Warn("cannot publish a signal; trying again", "thread", l.thread, "error", err)
				time.Sleep(time.Second)
			}
			continue
		}
		if took := p.awaitTaken(l, last); took > quickly {
			size = max(size*quickly.Seconds()/took.Seconds(), 1)
		} else if len(batch) == int(size) {
			size = min(size*growth, maxBatch)
		}
		p.mu.Lock()
		stale := l.stale
		l.stale = nil
		p.mu.Unlock()
		_ = p.queue.Recall(p.ctx, l.thread, stale) // A full worker also reads the log.
	}
}

// nextBatch returns up to n signals, or ends the line.
func (p *Pacer) nextBatch(l *line, n int) []pending {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(l.unsent) == 0 {
		if lines := p.lines[l.thread]; !l.dropped {
			if delete(lines, l.at); len(lines) == 0 {
				delete(p.lines, l.thread)
			}
		}
		return nil
	}
	batch := slices.Clone(l.unsent[:min(n, len(l.unsent))])
	l.batch = l.batch[:0]
	for _, s := range batch {
		l.batch = append(l.batch, s.signal.Dispatch)
	}
	return batch
}

// publish returns the sequence of the batch's last signal. A signal leaves the line only
// once it is in the queue, so that it is never in neither.
func (p *Pacer) publish(l *line, batch []pending) (last uint64, err error) {
	for _, s := range batch {
		if last, err = p.queue.publish(p.ctx, s.subject, s.signal); err != nil {
			return 0, err
		}
		p.mu.Lock()
		if i := slices.IndexFunc(l.unsent, func(other pending) bool { return other.signal.Dispatch >= s.signal.Dispatch }); i >= 0 && l.unsent[i].signal == s.signal {
			copy(l.unsent[1:], l.unsent[:i])
			l.unsent[0], l.unsent = pending{}, l.unsent[1:]
		}
		p.mu.Unlock()
	}
	return last, nil
}

// awaitTaken returns when workers have the line's signals up to the sequence last, and none
// waits for a pool. The time that it took leaves out its own requests, or on a slow bus no
// batch would grow.
func (p *Pacer) awaitTaken(l *line, last uint64) (took time.Duration) {
	for active, pause := time.Now(), time.Duration(0); ; {
		info := p.consumer(l.at, time.Now().Add(-pause/4))
		longest := longestPause
		switch {
		// The count of pending signals lags behind the stream by a moment. It tells of those that were recalled.
		case info == nil, info.Delivered.Stream < last && (info.NumPending > 0 || pause < quickly):
		case info.NumAckPending > 0 && p.waitsForPool(l):
			longest = pooledPause
		default:
			return took
		}
		pause = min(max(2*time.Since(active), time.Millisecond), longest)
		began := time.Now()
		select {
		case <-p.ctx.Done():
			return took
		case <-time.After(pause):
		case <-l.changed:
			active, pause = time.Now(), 0
		}
		took += time.Since(began)
		p.mu.Lock()
		over := l.dropped || len(l.stale) > 0
		p.mu.Unlock()
		if over {
			return took
		}
	}
}

func (p *Pacer) waitsForPool(l *line) bool {
	q := p.queue
	oldest, _ := q.bus.Next(p.ctx, q.prefix.QueueStream(), q.prefix.Subject("signal", l.at.queue, l.at.role, l.thread, "*"), 0)
	var signal schemas.Signal
	if oldest == nil || schemas.Decode(oldest.Data, &signal) != nil {
		return false
	}
	holder, _ := q.Holder(p.ctx, l.thread, signal.Dispatch)
	return holder != nil && holder.Pool != ""
}

// A consumerView is the last look at a role's consumer, which all its lines share.
type consumerView struct {
	mu      sync.Mutex
	askedAt time.Time
	info    *jetstream.ConsumerInfo
}

// consumer returns the state of a role's consumer at some time after since, or nil.
func (p *Pacer) consumer(at address, since time.Time) *jetstream.ConsumerInfo {
	stored, _ := p.consumers.LoadOrStore(at, new(consumerView))
	view, _ := stored.(*consumerView)
	view.mu.Lock()
	defer view.mu.Unlock()
	if now := time.Now(); view.askedAt.Before(since) {
		info, err := p.queue.bus.ConsumerInfo(p.ctx, schemas.RoleConsumer(at.queue, at.role))
		if view.askedAt, view.info = now, info; err != nil {
			view.info = nil
		}
	}
	return view.info
}
