package moderator

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/queue"
)

const (
	leastPatience = 15 * time.Second
	mostPatience  = 5 * time.Minute
	// reconnectTime is how long holders have to answer again after the bus comes back.
	reconnectTime = 6 * time.Second
)

// patience is how long the worker of a step may be silent before it is taken for dead.
// The longer the step has run, the more a wrong verdict costs.
func patience(ran time.Duration) time.Duration { return min(max(ran/10, leastPatience), mostPatience) }

// A flight is an open dispatch, and what the moderator has heard of it.
type flight struct {
	m        *Moderator
	thread   string
	dispatch int
	signal   string // its subject

	seen    bool        // by an earlier sweep
	judging atomic.Bool // a goroutine has the fields below
	nextAsk time.Time
	worker  string // that last answered for it, or claimed it
	silence
}

// A loss is a dispatch whose worker is dead.
type loss struct {
	dispatch int
	worker   string
}

// why is the lost attempt's error. The attempt names no Worker, since that would say
// that the worker has made its last report.
func (l loss) why() string {
	if l.worker == "" {
		return "its worker died"
	}
	return fmt.Sprintf("its worker died (%.200s stopped answering)", l.worker)
}

// silence measures how long a dispatch's holder has given no sign of life. It counts
// only this process's monotonic time, and only while the bus works.
type silence struct {
	claimed  bool
	claimSeq uint64
	ran      time.Duration
	link     *bus.Link
	last     time.Time // of the latest question that went unanswered
	length   time.Duration
}

// heard notes a sign of life from a holder that has had the dispatch for so long.
func (s *silence) heard(ranMs int64) {
	s.claimed, s.ran, s.link = true, max(s.ran, time.Duration(ranMs)*time.Millisecond), nil
}

// unanswered notes a question that got no answer, and reports whether the holder is dead.
func (s *silence) unanswered(now time.Time, link *bus.Link, claim *queue.Claim) (dead bool) {
	if claim != nil && claim.Seq != s.claimSeq {
		s.claimSeq = claim.Seq
		s.heard(claim.RanMs)
	}
	if link != s.link {
		s.link, s.length = link, 0
	} else {
		s.length += min(now.Sub(s.last), 2*sweepInterval) // Any more was our own pause.
	}
	s.last = now
	return s.claimed && s.length >= patience(s.ran)
}

// trackFlights brings the flights in line with the state.
func (t *threadRunner) trackFlights() {
	flights := map[int]*flight{}
	for _, dispatch := range t.state.InFlight() {
		if flights[dispatch] = t.flights[dispatch]; flights[dispatch] == nil {
			signal, _ := t.state.Signal(t.m.bus.Prefix(), dispatch)
			flights[dispatch] = &flight{m: t.m, thread: t.id, dispatch: dispatch, signal: signal}
		}
	}
	t.flights = flights
}

// sweep has the dispatch looked into, unless it is new or still waits for a worker. That
// is done apart from the thread's passes, which a silent worker would hold up.
func (f *flight) sweep(s *sweep) {
	seen := f.seen
	if f.seen = true; !seen || s.queued[f.signal] > 0 || !f.judging.CompareAndSwap(false, true) {
		return
	}
	m := f.m
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.toJudge = append(m.toJudge, f); m.judges < threadsAtOnce {
		m.judges++
		go m.judgeInTurn()
	}
}

// judgeInTurn takes flights until none is left. A goroutine for each would take more
// memory than their threads do.
func (m *Moderator) judgeInTurn() {
	for {
		m.mu.Lock()
		if len(m.toJudge) == 0 {
			m.toJudge, m.judges = nil, m.judges-1
			m.mu.Unlock()
			return
		}
		f := m.toJudge[0]
		m.toJudge = m.toJudge[1:]
		m.mu.Unlock()
		if !time.Now().Before(f.nextAsk) && f.judge(m.work) != nil {
			f.link = nil
		}
		f.judging.Store(false)
	}
}

// judge finds out what has become of a dispatch, and gives its thread the work that follows,
// if any. It looks in the order in which a dispatch moves, so it misses none: from its signal
// to a claim, to a result, and to the log, which the pass then reads.
func (f *flight) judge(ctx context.Context) error {
	q, link := f.m.queue, f.m.bus.Link()
	holder, err := q.Holder(ctx, f.thread, f.dispatch)
	if err != nil || holder != nil && holder.Pool != "" { // One that waits for a pool is still in the queue.
		return err
	}
	var signalled bool
	var claim *queue.Claim
	if holder != nil {
		f.heard(holder.RanMs)
		f.worker = holder.Worker
		f.nextAsk = time.Now().Add(patience(f.ran)/5 - sweepInterval)
	} else if signalled, err = q.Signalled(ctx, f.signal); err == nil {
		claim, err = q.Claimed(ctx, f.thread, f.dispatch)
	}
	if err != nil {
		return err
	} else if claim != nil {
		f.worker = claim.Worker
	}
	switch result, err := q.Result(ctx, f.thread, f.dispatch); {
	case err != nil:
		return err
	case result != nil: // It may be with a moderator that died.
		f.m.schedule(f.thread, func(w *work) {
			w.refresh, w.reports = true, append(w.reports, report{dispatch: f.dispatch, result: *result})
		})
	case holder != nil, signalled && claim == nil:
	case f.unanswered(time.Now(), link, claim):
		f.m.schedule(f.thread, func(w *work) { w.refresh, w.lost = true, append(w.lost, loss{f.dispatch, f.worker}) })
	case !f.claimed && time.Since(link.Since) > reconnectTime:
		// A transcript shows that the role began, also after an outage that its claim did not outlast.
		if f.claimed, err = f.m.store.HasTranscript(ctx, f.thread, f.dispatch); f.claimed || err != nil {
			return err
		}
		f.m.schedule(f.thread, func(w *work) { w.refresh, w.unsignalled = true, append(w.unsignalled, f.dispatch) })
	}
	return nil
}
