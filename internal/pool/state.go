// Package pool bounds how many steps of a pool run at once, over all workers, and holds
// steps back while the pool's provider is out of quota or busy.
//
// A limit is in the registry. All else is one value for each pool in the claim stream,
// which workers change by compare-and-set, and write again if the bus loses it. Times are
// in milliseconds by the bus's clock.
package pool

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

const (
	// A place or a ticket is renewed once a third of its time has passed.
	placeTTL  = 15_000
	ticketTTL = 6_000
	// calledTTL is how long a free place waits for the step whose turn it is.
	calledTTL = 1_000
	// maxLine bounds the stored line. Further threads join it as it shortens.
	maxLine = 1_000
	// How long a hold lasts if the provider named no time.
	busyHold  = time.Second
	quotaHold = 10 * time.Minute
	maxError  = 500
)

// state is who has a pool's places, and who waits for one.
type state struct {
	V    int   `json:"v"`
	Hold *Hold `json:"hold,omitempty"`
	// Places are by the IDs of visits, and are kept only while there is a limit.
	Places map[string]place `json:"places,omitempty"`
	// Line has one ticket for each thread that waits, however many steps it has.
	Line map[string]ticket `json:"line,omitempty"`
}

type place struct {
	Thread string `json:"thread"`
	Until  int64  `json:"until"`
}

type ticket struct {
	Since int64 `json:"since"`
	Until int64 `json:"until"`
	// Called says that a step of the thread is on its way to a worker with a free slot.
	Called bool `json:"called,omitempty"`
}

// A Hold keeps a pool's steps from starting.
type Hold struct {
	// Outcome is quota or busy, and Error what the provider said to a step of Thread.
	Outcome schemas.Outcome `json:"outcome"`
	Error   string          `json:"error"`
	Thread  string          `json:"thread"`
	Since   int64           `json:"since"`
	Until   int64           `json:"until"`
	// Reset says that Until is the provider's own time.
	Reset bool `json:"reset"`
}

// Cause is "busy" or "out of quota".
func (h *Hold) Cause() string {
	if h.Outcome == schemas.OutcomeBusy {
		return "busy"
	}
	return "out of quota"
}

// HoldAfter returns the hold that a thread's attempt calls for, or nil.
func HoldAfter(thread string, a *schemas.Attempt) *Hold {
	h := &Hold{Outcome: a.Outcome, Error: text.Head(a.Error, maxError), Thread: thread, Since: a.EndedAt, Reset: a.RetryAfterMs > 0}
	switch wait := min(a.RetryAfterMs, schemas.MaxResetMs); {
	case a.Outcome == schemas.OutcomeQuota && !h.Reset:
		h.Until = h.Since + quotaHold.Milliseconds()
	case a.Outcome == schemas.OutcomeQuota, a.Outcome == schemas.OutcomeBusy && wait > schemas.MaxBusyMs:
		h.Outcome, h.Until = schemas.OutcomeQuota, h.Since+wait
	case a.Outcome == schemas.OutcomeBusy:
		h.Until = h.Since + max(wait, busyHold.Milliseconds())
	default:
		return nil
	}
	return h
}

// A Step is what a pool must know of a step that wants a place.
type Step struct {
	Thread string
	// ResumedAt lifts a hold that began before it.
	ResumedAt int64
	// HasFallback says that the role has agents in other pools. Such a step is refused
	// while the pool is out of quota, or busy for long.
	HasFallback bool
	// Foreground says that a command waits for the step. It is refused until a quota's reset
	// time, so that the command can say so. With no such time it runs, since whoever
	// started the command may have refilled the account.
	Foreground bool
}

// A Stage is how far a visit has come.
type Stage int

// The stages of a visit.
const (
	asking Stage = iota
	// Admitted steps have a place, or the pool has no limit.
	Admitted
	// Refused steps must not run, because of a hold.
	Refused
	// Waiting steps are in line until they are called.
	Waiting
	called
)

// A visit is one step's dealings with a pool.
type visit struct {
	Step
	id    string
	stage Stage
	left  bool
	// hold is the one that the step met, or that the step leaves behind.
	hold *Hold
}

// expire drops what nobody has renewed. It spares places unless their workers have had
// time to reach the bus.
func (s *state) expire(now int64, places bool) {
	if s.Hold != nil && s.Hold.Until <= now {
		s.Hold = nil
	}
	maps.DeleteFunc(s.Line, func(_ string, t ticket) bool { return t.Until <= now })
	maps.DeleteFunc(s.Places, func(_ string, p place) bool { return places && p.Until <= now })
}

// settle brings the state in line with one worker's visits, and moves those on.
func (s *state) settle(now int64, limit int, visits []visit) {
	if limit == 0 {
		clear(s.Places)
	}
	for i := range visits {
		s.note(now, limit, &visits[i])
	}
	for i := range visits {
		if v := &visits[i]; v.stage == asking && !v.left {
			s.admit(now, limit, v)
		}
	}
	waiting := map[string]*visit{} // the first of each thread
	for i := range visits {
		switch v := &visits[i]; {
		case v.stage != Waiting || v.left:
		case s.refuses(now, v.Step), limit == 0 && !s.holds(v.Step):
			v.stage = called
			delete(s.Line, v.Thread)
		case waiting[v.Thread] == nil:
			waiting[v.Thread] = v
			s.join(now, v.Thread)
		}
	}
	for i := range visits {
		if v := &visits[i]; v.stage == Waiting && v.left && waiting[v.Thread] == nil {
			delete(s.Line, v.Thread)
		}
	}
	for _, thread := range s.next(limit) {
		if t, v := s.Line[thread], waiting[thread]; v != nil && !t.Called && !s.holds(v.Step) {
			v.stage, s.Line[thread] = called, ticket{Since: t.Since, Until: now + calledTTL, Called: true}
		}
	}
}

// note records what a visit has to tell: a resume, a place that it still has, or its end.
func (s *state) note(now int64, limit int, v *visit) {
	switch {
	case v.stage == asking && !v.left && s.Hold != nil && v.ResumedAt > s.Hold.Since:
		s.Hold = nil
	case v.left:
		if t, ok := s.Line[v.Thread]; ok && s.Places[v.id].Thread != "" { // It has had its turn.
			t.Since = now
			s.Line[v.Thread] = t
		}
		delete(s.Places, v.id)
		if v.stage == Admitted && v.hold != nil && (s.Hold == nil || v.hold.Until > s.Hold.Until) {
			s.Hold = v.hold
		}
	case v.stage == Admitted && limit > 0 && s.Places[v.id].Until-now < placeTTL*2/3:
		s.Places[v.id] = place{v.Thread, now + placeTTL}
	}
}

func (s *state) admit(now int64, limit int, v *visit) {
	switch _, placed := s.Places[v.id]; {
	case placed: // By a write whose answer was lost.
		v.stage = Admitted
	case s.refuses(now, v.Step):
		v.stage, v.hold = Refused, s.Hold
	case s.holds(v.Step):
		v.stage, v.hold = Waiting, s.Hold
	case limit == 0:
		v.stage = Admitted
	default:
		s.join(now, v.Thread)
		if v.stage = Waiting; slices.Contains(s.next(limit), v.Thread) {
			v.stage, s.Places[v.id] = Admitted, place{v.Thread, now + placeTTL}
			delete(s.Line, v.Thread)
		}
	}
	if t := s.Line[v.Thread]; t.Called && v.stage == Waiting {
		s.Line[v.Thread] = ticket{Since: t.Since, Until: now + ticketTTL}
	}
}

// join puts a thread in line, or keeps it there.
func (s *state) join(now int64, thread string) {
	t, listed := s.Line[thread]
	if (listed || len(s.Line) < maxLine) && !t.Called && t.Until-now < ticketTTL*2/3 {
		s.Line[thread] = ticket{Since: cmp.Or(t.Since, now), Until: now + ticketTTL}
	}
}

// next returns the threads that the free places are for.
func (s *state) next(limit int) []string {
	if free := limit - len(s.Places); free > 0 {
		return s.order()[:min(free, len(s.Line))]
	}
	return nil
}

// order returns the line: first the threads with the fewest places, and among those, the
// one that has waited longest.
func (s *state) order() []string {
	has := map[string]int{}
	for _, p := range s.Places {
		has[p.Thread]++
	}
	return slices.SortedFunc(maps.Keys(s.Line), func(a, b string) int {
		return cmp.Or(cmp.Compare(has[a], has[b]), cmp.Compare(s.Line[a].Since, s.Line[b].Since), cmp.Compare(a, b))
	})
}

func (s *state) refuses(now int64, st Step) bool {
	if !s.holds(st) {
		return false
	} else if s.Hold.Outcome == schemas.OutcomeBusy {
		return st.HasFallback && s.Hold.Until-now > schemas.LongBusyMs
	}
	return st.HasFallback || st.Foreground
}

func (s *state) holds(st Step) bool {
	h := s.Hold
	return h != nil && (h.Outcome == schemas.OutcomeBusy || h.Reset || !st.Foreground)
}
