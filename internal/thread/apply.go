package thread

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rondo/rondo/schemas"
)

// ErrCorrupt is wrapped by the error for a record that cannot follow those
// before it.
var ErrCorrupt = errors.New("the log is corrupt")

// Apply folds the next record of the log into the state.
func (s *State) Apply(rec *schemas.Record) error {
	for i := range rec.Events {
		if err := s.apply(&rec.Events[i]); err != nil {
			return fmt.Errorf("thread %s: %w at %.40q of record %d: %w; read it with rondo events, and delete it with rondo rm",
				s.ID, ErrCorrupt, rec.Events[i].Type, rec.Seq, err)
		}
	}
	s.Stamp(rec)
	return nil
}

func (s *State) apply(e *schemas.Event) error {
	// A tombstone outlives the rest of its log.
	if (s.Start == nil) != (e.Type == schemas.ThreadStarted) && e.Type != schemas.ThreadDeleted {
		return errors.New("a log has one start, at its head")
	}
	if err := checkFields(e); err != nil {
		return err
	}
	var err error
	switch e.Type {
	case schemas.ThreadStarted:
		s.Start = e.Start
	case schemas.ThreadResumed:
		s.stopping = nil
		for _, st := range s.open {
			st.tries, st.deaths, st.busy, st.stops, st.due = 0, 0, 0, 0, 0
			st.fallback, st.firstReset = 0, 0
		}
	case schemas.ThreadStopping:
		s.stopping = e.Stop
		for _, number := range cmp.Or(e.Stop.Rewind, &schemas.Rewind{}).Steps {
			if st := s.refused[number]; st != nil {
				delete(s.refused, number)
				s.open[number] = st
				s.enqueue(st)
			}
		}
	case schemas.ThreadStopped:
		s.stopping = nil
	case schemas.StepOpened:
		err = s.applyOpened(e)
	case schemas.StepDispatched, schemas.StepFinished, schemas.StepRequeued, schemas.StepFailed,
		schemas.StepSkipped, schemas.StepCancelled, schemas.StepRefused:
		err = s.applyStep(e)
	case schemas.StepNoted:
		delete(s.unreported, e.Dispatch)
		if st := s.open[e.Step]; st != nil && e.Attempt != nil {
			st.cutShort(e.Attempt)
		}
	case schemas.ThreadRepinned:
		err = s.applyRepinned(e)
	case schemas.NoteAdded:
		s.notes = append(s.notes, e.Text)
	case schemas.ResultKept:
		s.kept.add(e.Kept)
	case schemas.TimerSet:
		put(&s.timers, e.Timer, e.Due)
	case schemas.TimerCleared, schemas.TimerFired:
		delete(s.timers, e.Timer)
	case schemas.Decided, schemas.ScriptLoaded, schemas.ThreadDeleted, schemas.ScriptUpgraded, schemas.PhaseBegan, schemas.Logged:
	default:
		err = errors.New("there is no such event")
	}
	if err != nil {
		return err
	}
	if e.Message != nil {
		s.Last = e.Message
	}
	if e.Attempt != nil {
		s.spent += e.Attempt.Spent()
	}
	s.addEvent(e)
	return nil
}

// checkFields refuses an event that lacks a field, or that would quietly change the
// chain, the kind or the limits, or leave the thread in a status that nothing knows.
func checkFields(e *schemas.Event) error {
	if e.Type != schemas.ThreadStarted && (e.Start != nil ||
		e.Message != nil && e.Type != schemas.StepFinished ||
		(e.Limits != nil || e.Route != nil) && e.Type != schemas.ThreadResumed) {
		return errors.New("a field does not belong to this event")
	}
	started, stop := e.Type == schemas.ThreadStarted, e.Type == schemas.ThreadStopping || e.Type == schemas.ThreadStopped
	switch {
	case started && e.Start == nil, stop && e.Stop == nil,
		(started || e.Type == schemas.ThreadResumed) && (e.Limits == nil || e.Route == nil),
		(started || e.Type == schemas.StepFinished) && e.Message == nil,
		(e.Type == schemas.StepRequeued || e.Type == schemas.StepFailed) && e.Attempt == nil,
		e.Type == schemas.StepOpened && e.Call == nil, e.Type == schemas.Decided && e.Decision == nil,
		e.Type == schemas.ScriptLoaded && e.Source == nil, e.Type == schemas.ResultKept && e.Kept == nil:
		return errors.New("a field is missing")
	case e.Stop != nil:
		if status := e.Stop.Status; !status.Finished() && status != schemas.Paused && status != schemas.Waiting {
			return fmt.Errorf("a thread cannot stop as %.40q", status)
		}
	}
	return nil
}

func (s *State) applyOpened(e *schemas.Event) error {
	if e.Step != s.steps+1 {
		return fmt.Errorf("step %d follows step %d", e.Step, s.steps)
	}
	st := &step{number: e.Step, round: s.Round, call: e.Call}
	s.kept.match(e.Step, e.Call)
	s.steps++
	s.open[st.number] = st
	if !st.waiting() {
		s.agents++
		s.enqueue(st)
	}
	return nil
}

func (s *State) applyStep(e *schemas.Event) error {
	st := s.open[e.Step]
	if st == nil {
		return fmt.Errorf("step %d is not open", e.Step)
	}
	s.applySession(st, e)
	if e.Type == schemas.StepDispatched {
		if st.dispatch != 0 || st.waiting() || e.Dispatch != s.dispatches+1 {
			return fmt.Errorf("step %d cannot take dispatch %d", e.Step, e.Dispatch)
		}
		s.dequeue(st)
		s.dispatches++
		st.dispatch, st.queue, st.due = e.Dispatch, s.queueFor(st), 0
		s.flights[e.Dispatch] = st
		return nil
	}
	if e.Type == schemas.StepFinished && st.dispatch == 0 && s.unreported[e.Dispatch] == st {
		delete(s.unreported, e.Dispatch) // A late result.
	} else if e.Dispatch != st.dispatch {
		return fmt.Errorf("dispatch %d of step %d is not open", e.Dispatch, e.Step)
	}
	if st.waiting() && e.Type != schemas.StepFinished && e.Type != schemas.StepCancelled {
		return fmt.Errorf("step %d waits for a person", e.Step)
	}
	s.dequeue(st)
	delete(s.flights, st.dispatch)
	st.dispatch, st.due = 0, e.Due
	if e.Attempt != nil {
		st.count(e.Attempt)
	}
	if recalls(e) {
		put(&s.unreported, e.Dispatch, st)
	}

	// A script has been told of a failure and moves on, but the failed step of a
	// moderated thread is the one that a resume tries again.
	if e.Type == schemas.StepRequeued || e.Type == schemas.StepSkipped ||
		e.Type == schemas.StepFailed && s.Kind.Moderated() {
		s.enqueue(st)
		return nil
	}
	delete(s.open, st.number)
	delete(s.kept.ready, st.number)
	if e.Type == schemas.StepRefused {
		put(&s.refused, st.number, st)
	}
	return nil
}

// recalls reports whether an event closes a dispatch before its worker's last report.
func recalls(e *schemas.Event) bool {
	if e.Dispatch == 0 || e.Type == schemas.StepDispatched || e.Type == schemas.StepNoted {
		return false
	}
	a := e.Attempt
	return a == nil || a.StillRunning || a.Worker == "" && (a.Outcome == schemas.OutcomeLost || a.Outcome == schemas.OutcomeStopped)
}

// cutShort keeps what the step's next run must know of one that gave no result.
func (st *step) cutShort(a *schemas.Attempt) {
	st.interrupted, st.draft = a.Error, cmp.Or(a.Draft, st.draft)
}

func (st *step) count(a *schemas.Attempt) {
	st.cutShort(a)
	if a.Fallback {
		st.passOn(a)
		return
	}
	switch a.Outcome {
	case schemas.OutcomeFailed, schemas.OutcomePermanent, schemas.OutcomeInvalid:
		st.failures++
		st.tries++
		st.busy = 0
		st.lastError, st.interrupted, st.draft = a.Error, "", a.Draft
	case schemas.OutcomeLost:
		st.deaths++
	case schemas.OutcomeBusy:
		st.busy++
	case schemas.OutcomeStopped:
		st.stops++
	}
}

func (s *State) enqueue(st *step) {
	at, _ := slices.BinarySearch(s.queue, st.number)
	s.queue = slices.Insert(s.queue, at, st.number)
}

func (s *State) dequeue(st *step) {
	if at, found := slices.BinarySearch(s.queue, st.number); found {
		// Steps leave from near the head, so move the head and not the tail.
		copy(s.queue[1:], s.queue[:at])
		s.queue = s.queue[1:]
	}
}

// put sets a key of a map that most threads never need.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
