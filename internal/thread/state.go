package thread

import (
	"maps"
	"slices"

	"github.com/rondo/rondo/schemas"
)

// A State is what a moderator must know of a thread. It holds only the steps
// that are not settled, so it does not grow with the conversation.
type State struct {
	Summary
	// Start is nil until the first record is applied.
	Start *schemas.Start
	// Last is the newest message of the chain.
	Last *schemas.Message

	spent int64 // of the budget

	steps, agents, dispatches int // how many there have been

	open       map[int]*step // by number: queued, in flight or waiting
	queue      []int         // the queued steps, in order
	flights    map[int]*step // by dispatch
	unreported map[int]*step // by dispatch: those that were closed before their workers reported
	refused    map[int]*step // by number, in case a Rewind of format 1 takes the refusal back
	timers     map[int]int64 // due times

	kept keptCalls

	notes    []string
	sessions map[string]*schemas.Session // by role

	repinned map[string]*schemas.Call // by role
	stopping *schemas.Stop
}

type step struct {
	number int
	round  int
	call   *schemas.Call

	dispatch int    // 0 unless in flight
	queue    string // that the dispatch went to
	due      int64

	failures  int // ever
	lastError string
	// interrupted and draft are as in schemas.Signal.
	interrupted string
	draft       schemas.Blob
	session     *schemas.Session // of the open dispatch
	// These count since the last resume.
	tries, deaths, busy, stops int
	fallback                   int   // agents that could not answer
	firstReset                 int64 // when the first of those can again, or 0
}

func (st *step) waiting() bool { return st.call.Kind == schemas.RoleHuman }

// New returns the state of a thread whose log is empty.
func New(id string) *State {
	return &State{Summary: Summary{ID: id}, open: map[int]*step{}, flights: map[int]*step{}}
}

// Absent reports whether the log is empty or has a tombstone. A client that
// races with a removal can meet either, and must not append after it.
func (s *State) Absent() bool { return s.Start == nil || s.Deleted }

// Busy reports whether a step is queued or in flight.
func (s *State) Busy() bool { return len(s.queue)+len(s.flights) > 0 }

// Unsettled returns how many steps are queued, in flight or waiting.
func (s *State) Unsettled() int { return len(s.open) }

// Timers returns how many timers are set.
func (s *State) Timers() int { return len(s.timers) }

// Expects reports whether Tx.Report would record a report on the dispatch.
func (s *State) Expects(dispatch int) bool {
	return !s.Copied && !s.Deleted && (s.flights[dispatch] != nil || s.unreported[dispatch] != nil)
}

// InFlight returns the open dispatches, in order.
func (s *State) InFlight() []int { return slices.Sorted(maps.Keys(s.flights)) }

// Unreported returns the dispatches that were closed before their workers reported,
// in order. A result may still come for each.
func (s *State) Unreported() []int { return slices.Sorted(maps.Keys(s.unreported)) }

// Role returns the role of an open dispatch, or "".
func (s *State) Role(dispatch int) string {
	if st := s.flights[dispatch]; st != nil {
		return st.call.Role
	}
	return ""
}

// Needs returns the stored Blobs whose text the caller must fetch before a Tx
// can check a result or ask a moderator.
func (s *State) Needs() []*schemas.Blob {
	var needs []*schemas.Blob
	need := func(b *schemas.Blob) {
		if b.Stored() && b.Text == "" {
			needs = append(needs, b)
		}
	}
	if s.Kind.Moderated() && s.Last != nil && len(s.open) == 0 {
		need(&s.Last.Meta)
	}
	for _, st := range s.flights {
		need(&st.call.Schema)
	}
	for _, st := range s.unreported {
		if s.open[st.number] != nil {
			need(&st.call.Schema)
		}
	}
	for _, number := range s.Questions {
		need(&s.open[number].call.Schema)
	}
	return needs
}

// Due returns when Tx.Advance next has work that no report will bring, or 0.
func (s *State) Due() int64 {
	if !s.Active() || s.stopping != nil {
		return 0
	}
	var soonest int64
	consider := func(due int64) {
		if due != 0 && (soonest == 0 || due < soonest) {
			soonest = due
		}
	}
	for _, number := range s.window() {
		consider(s.open[number].due)
	}
	for _, due := range s.timers {
		consider(due)
	}
	return soonest
}

// window returns the queued steps that there is room for. A step that is
// backing off keeps its place, so a rate limit slows a whole fan-out down.
func (s *State) window() []int {
	room := max(s.Limits.Concurrency, 1) - len(s.flights)
	return s.queue[:max(0, min(room, len(s.queue)))]
}

// OverBudget reports whether the tokens or the cost have reached their limit.
func (s *State) OverBudget() bool {
	return s.Limits.Budget > 0 && s.spent >= s.Limits.Budget ||
		s.Limits.MaxCost > 0 && s.Usage.CostUSD >= s.Limits.MaxCost
}
