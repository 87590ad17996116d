package thread

import (
	"cmp"
	"slices"

	"github.com/rondo/rondo/schemas"
)

// Signal returns the signal of an open dispatch, and its subject.
func (s *State) Signal(prefix schemas.Prefix, dispatch int) (subject string, signal *schemas.Signal) {
	st := s.flights[dispatch]
	signal = &schemas.Signal{
		Thread: s.ID, Workflow: s.Workflow, Role: st.call.Role,
		Step: st.number, Dispatch: dispatch, Attempt: st.failures + 1,
		Round: st.round, MaxRounds: s.Limits.MaxRounds,
		Reply: prefix.Result(s.Route.Inbox, s.ID, dispatch), Seq: s.Seq,
		Prompt: st.call.Prompt, Schema: st.call.Schema, Options: st.call.Options,
		LastError: st.lastError, Interrupted: st.interrupted, Draft: st.draft,
		TimeoutMs: st.call.TimeoutMs, Runs: st.call.Runs, CostLimited: s.Limits.MaxCost > 0, ResumedAt: s.times.resumedAt,
		Sees: st.call.Sees, Notes: s.notes, Fallback: st.fallback, Session: st.session,
	}
	if s.Kind.Moderated() {
		signal.Last, signal.Inputs, signal.Item, signal.Index, signal.Values = s.Last, cmp.Or(st.call.Inputs, s.Start.Args), st.call.Item, st.call.Index, st.call.Values
		if signal.Values.IsZero() && st.parent != nil && st.parent.call.Each != nil {
			signal.Values = st.parent.call.Values
		}
	} else {
		signal.TimeoutMs = s.Limits.TimeoutMs
	}
	if signal.Files = s.signalFiles(st); st.files.held != nil { // Any worker of the role may merge, whatever its file says.
		_, signal.Role = s.taker(st)
		signal.Runs = ""
	}
	return prefix.Signal(st.queue, schemas.Escape(signal.Role), s.ID, dispatch), signal
}

// Flights returns how many dispatches are open.
func (s *State) Flights() int { return len(s.flights) }

// Stranded returns the open dispatches that went to a queue which the thread has
// since left, in order. No worker will take them from there.
func (s *State) Stranded() (dispatches []int) {
	for dispatch, st := range s.flights {
		if st.queue != s.queueFor(st) {
			dispatches = append(dispatches, dispatch)
		}
	}
	slices.Sort(dispatches)
	return dispatches
}

func (s *State) queueFor(st *step) string {
	queue, _ := s.taker(st)
	return queue
}

// Queue returns the queue that an open dispatch went to.
func (s *State) Queue(dispatch int) string { return s.flights[dispatch].queue }
