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
	// Stopped says how the thread last stopped.
	Stopped *schemas.Stop

	spent int64 // of the budget

	steps, agents, dispatches int // how many there have been

	open       map[int]*step // by number: queued, in flight or waiting
	queue      []int         // the queued steps, in order
	flights    map[int]*step // by dispatch
	unreported map[int]*step // by dispatch: those that were closed before their workers reported
	refused    map[int]*step // by number, in case a Rewind of format 1 takes the refusal back
	timers     map[int]int64 // due times

	own      map[int]*step // by number: the open steps that no worker plays, unless they have failed
	setAside map[int]*step // by number: the members that have failed
	current  *step         // of a moderated thread's round
	anyStale bool          // among its steps
	first    *schemas.Message
	spoken   map[string]spoken // by role
	cache    cache

	sent []*schemas.Sent // that no step has taken
	keys map[string]bool // of all that were sent

	finally string
	ending  *ending

	pinned   map[string]*schemas.Pinned
	pins     int                      // how many times one was pinned
	loaded   []schemas.Event          // the scripts that scripts call, for a child
	children map[int]*child           // by step
	spentBy  map[int]schemas.Spending // by step: of every child that there has been
	// epoch counts resumes and starts of children, and resumed is that of the last resume.
	epoch, resumed int
	grant          schemas.Grant

	kept  keptCalls
	files files

	notes       []string
	callerNotes int // how many of those came from the caller
	noteKeys    map[string]bool
	sessions    map[string]heldSession // by role and item

	stubCalls map[string]int // by role

	repinned map[string]*schemas.Call // by role
	stopping *schemas.Stop
	times    threadTimes
}

type step struct {
	number int
	round  int
	call   *schemas.Call
	times  stepTimes
	// stubCall counts the earlier calls of a stubbed role.
	stubCall int

	group
	files  stepFiles
	parent *step
	tidies bool             // it is the finally role, or a member of that
	result *schemas.Message // of a step that is no round
	// failure is set once its attempts are used up, and retry once a resume has followed.
	failure  *schemas.Attempt
	retry    bool
	stale    bool  // its call must be made again
	deadline int64 // of its timeout or sleep, if no worker plays it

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

func (st *step) waiting() bool { return st.is(schemas.RoleHuman) }

// played reports whether the step goes to a worker.
func (st *step) played() bool { return st.call.Kind.Dispatched() && st.call.Each == nil }

// going reports whether the thread may start more.
func (s *State) going() bool { return s.Active() && s.stopping == nil }

// New returns the state of a thread whose log is empty.
func New(id string) *State {
	return &State{Summary: Summary{ID: id}, open: map[int]*step{}, flights: map[int]*step{}}
}

// Absent reports whether the log is empty or has a tombstone. A client that
// races with a removal can meet either, and must not append after it.
func (s *State) Absent() bool { return s.Start == nil || s.Deleted }

// Busy reports whether a step is queued or in flight, or a child is running.
func (s *State) Busy() bool {
	return len(s.queue)+len(s.flights)+len(s.files.held) > 0 || s.childrenRunning()
}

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
	if s.Kind.Moderated() && s.Start != nil {
		needs = unfetched(s.FactBlobs())
	}
	for _, st := range s.own {
		needs = append(needs, unfetched(st.needs())...)
		if at := s.oldest(st.call.Event); at >= 0 {
			need(&s.sent[at].Meta)
		}
	}
	if s.anyStale {
		for _, st := range s.open {
			need(&st.call.Item)
		}
	}
	for _, st := range s.flights {
		need(&st.call.Schema)
	}
	for _, st := range s.unreported {
		if s.open[st.number] != nil {
			need(&st.call.Schema)
		}
	}
	return needs
}

// needs returns the Blobs that are read of a step that no worker plays.
func (st *step) needs() []*schemas.Blob {
	if isGroup(st.call) {
		return append(st.groupNeeds(), &st.call.Item)
	}
	return []*schemas.Blob{&st.call.Schema}
}

func unfetched(blobs []*schemas.Blob) []*schemas.Blob {
	return slices.DeleteFunc(blobs, func(b *schemas.Blob) bool { return !b.Stored() || b.Text != "" })
}

// Due returns when Tx.Advance next has work that no report will bring, or 0.
func (s *State) Due() int64 {
	if !s.going() {
		return sooner(s.wakeAt(), s.deadline())
	}
	soonest, _ := s.nextDeadline()
	soonest = sooner(soonest, s.deadline())
	for _, number := range s.window() {
		soonest = sooner(soonest, s.open[number].due)
	}
	for _, due := range s.timers {
		soonest = sooner(soonest, due)
	}
	return sooner(soonest, s.graceEnd())
}

// wakeAt returns when a moderator resumes a stopped thread, or 0. Whether a pause ends
// by itself on a private route is up to the process that runs it.
func (s *State) wakeAt() int64 {
	if s.Copied || s.Deleted || s.Status == schemas.Paused && s.Route.Private() {
		return 0
	}
	return s.WakeAt
}

// window returns the queued steps that there is room for. A step that is
// backing off keeps its place, so a rate limit slows a whole fan-out down.
func (s *State) window() []int {
	room := s.Limits.Concurrency - len(s.flights)
	if s.awaitsGrant() {
		room = 0
	} else if s.Limits.Concurrency == 0 { // Each group has a bound of its own.
		room = len(s.queue)
	}
	return s.queue[:max(0, min(room, len(s.queue)))]
}

// OverBudget reports whether the tokens or the cost have reached their limit.
func (s *State) OverBudget() bool {
	return s.grant.Exhausted || s.Limits.Budget > 0 && s.spent >= s.Limits.Budget ||
		s.Limits.MaxCost > 0 && s.Usage.CostUSD >= s.Limits.MaxCost
}
