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
		if err := s.apply(&rec.Events[i], rec.Time); err != nil {
			return fmt.Errorf("thread %s: %w at %.40q of record %d: %w; read it with rondo events, and delete it with rondo rm",
				s.ID, ErrCorrupt, rec.Events[i].Type, rec.Seq, err)
		}
	}
	s.Stamp(rec)
	return nil
}

func (s *State) apply(e *schemas.Event, at int64) error {
	// A tombstone outlives the rest of its log.
	if (s.Start == nil) != (e.Type == schemas.ThreadStarted) && e.Type != schemas.ThreadDeleted {
		return errors.New("a log has one start, at its head")
	}
	if err := checkFields(e); err != nil {
		return err
	}
	err := s.applyFiles(e)
	if err != nil {
		return err
	}
	switch e.Type {
	case schemas.ThreadStarted:
		s.Start, s.finally = e.Start, e.Start.Finally
	case schemas.ThreadResumed:
		s.applyResumed()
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
		if s.stopping, s.Stopped = nil, e.Stop; e.Stop.Status.Finished() {
			s.applyEnded()
		}
	case schemas.ThreadEnding:
		s.applyEnding(e)
	case schemas.FinallyNamed:
		s.finally = e.Text
	case schemas.ThreadGranted:
		s.grant, s.cache = *e.Grant, cache{}
	case schemas.WorkflowPinned:
		put(&s.pinned, e.Pinned.Key, e.Pinned)
		s.pins++
	case schemas.ScriptLoaded:
		s.loaded = append(s.loaded, *e)
	case schemas.ChildStarted:
		err = s.applyChildStarted(e)
	case schemas.ChildSeen:
		err = s.applyChildSeen(e)
	case schemas.EventSent:
		s.applySent(e.Sent)
	case schemas.EventDropped:
		err = s.applyTaken(e.Text)
	case schemas.StepReopened:
		err = s.applyReopened(e)
	case schemas.StepTimed, schemas.StepRevised:
		err = s.applyAmended(e)
	case schemas.StepOpened:
		err = s.applyOpened(e)
	case schemas.StepDispatched, schemas.StepFinished, schemas.StepRequeued, schemas.StepFailed,
		schemas.StepSkipped, schemas.StepCancelled, schemas.StepRefused, schemas.MemberFinished, schemas.StepCaught,
		schemas.StepHeld, schemas.FilesFound:
		err = s.applyStep(e)
	case schemas.StepNoted:
		delete(s.unreported, e.Dispatch)
		if st := s.open[e.Step]; st != nil && e.Attempt != nil {
			st.cutShort(e.Attempt)
		}
	case schemas.ThreadRepinned:
		err = s.applyRepinned(e)
	case schemas.NoteAdded:
		s.applyNote(e)
	case schemas.ResultKept:
		s.kept.add(e.Kept)
	case schemas.TimerSet:
		put(&s.timers, e.Timer, e.Due)
	case schemas.TimerCleared, schemas.TimerFired:
		delete(s.timers, e.Timer)
	case schemas.Decided, schemas.ChangeKept, schemas.ThreadDeleted, schemas.ScriptUpgraded, schemas.PhaseBegan, schemas.Logged:
	default:
		err = errors.New("there is no such event")
	}
	if err != nil {
		return err
	}
	if e.Message != nil {
		s.applyMessage(e)
	}
	if e.Attempt != nil {
		s.spent += e.Attempt.Spent()
	}
	s.noteTimes(e, at)
	s.addEvent(e)
	return nil
}

func (s *State) applyResumed() {
	s.epoch++
	s.stopping, s.resumed, s.cache = nil, s.epoch, cache{}
	for _, st := range s.open {
		if st.afresh(); s.Status.Finished() && !st.is(schemas.RoleSleep) {
			st.deadline = 0
		}
	}
	for _, c := range s.children {
		c.stop = nil
	}
	if s.Status.Finished() {
		s.applyRetry()
	}
}

// afresh gives a step all its attempts again.
func (st *step) afresh() {
	st.tries, st.deaths, st.busy, st.stops, st.due = 0, 0, 0, 0, 0
	st.fallback, st.firstReset = 0, 0
}

// checkFields refuses an event that lacks a field, or that would quietly change the
// chain, the kind or the limits, or leave the thread in a status that nothing knows.
func checkFields(e *schemas.Event) error {
	if e.Type != schemas.ThreadStarted && (e.Start != nil ||
		e.Message != nil && e.Type != schemas.StepFinished && e.Type != schemas.StepCaught ||
		e.Child != nil && e.Type != schemas.ChildSeen ||
		(e.Limits != nil && e.Type != schemas.ThreadGranted || e.Route != nil) && e.Type != schemas.ThreadResumed) {
		return errors.New("a field does not belong to this event")
	}
	started, stop := e.Type == schemas.ThreadStarted, e.Type == schemas.ThreadStopping || e.Type == schemas.ThreadStopped || e.Type == schemas.ThreadEnding
	switch {
	case started && e.Start == nil, stop && e.Stop == nil,
		(started || e.Type == schemas.ThreadResumed) && (e.Limits == nil || e.Route == nil),
		(started || e.Type == schemas.StepFinished || e.Type == schemas.StepCaught) && e.Message == nil,
		e.Type == schemas.MemberFinished && e.Result == nil, e.Type == schemas.StepRevised && e.Call == nil,
		e.Type == schemas.EventSent && e.Sent == nil, e.Type == schemas.WorkflowPinned && e.Pinned == nil,
		e.Type == schemas.ChildSeen && e.Child == nil, e.Type == schemas.ThreadGranted && e.Grant == nil,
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
	switch err := s.join(st); {
	case err != nil:
		return err
	case st.parent != nil:
	case e.Call.Finally && (s.ending == nil || s.ending.step != nil):
		return errors.New("no finally role is due")
	case e.Call.Finally:
		st.tidies, s.ending.step = true, st
	case s.Kind.Moderated():
		s.current = st
	}
	st.files.from = s.filesAtOpening(st)
	s.kept.match(st)
	s.countStub(st)
	s.steps++
	if s.admit(st); st.played() {
		s.agents++
	}
	return nil
}

// admit makes a step open, and queues it if it is to be started.
func (s *State) admit(st *step) {
	if s.open[st.number] = st; !st.played() {
		put(&s.own, st.number, st)
	}
	if st.played() || st.is(schemas.RoleWorkflow) {
		s.enqueue(st)
	}
}

// drop forgets a step, with its members.
func (s *State) drop(st *step) {
	for _, member := range st.members {
		s.drop(member)
	}
	s.dequeue(st)
	s.files.release(st)
	st.group = group{}
	delete(s.open, st.number)
	delete(s.own, st.number)
	delete(s.setAside, st.number)
	delete(s.flights, st.dispatch)
	delete(s.kept.ready, st.number)
	if st == s.current {
		s.current, s.anyStale = nil, false
	}
}

func (s *State) applyAmended(e *schemas.Event) error {
	switch st := s.open[e.Step]; {
	case st == nil || e.Type == schemas.StepRevised && (!st.fits(e.Call) || len(st.members) > 0):
		return fmt.Errorf("step %d is not open, or is of another kind", e.Step)
	case e.Type == schemas.StepTimed:
		st.deadline = e.Due
	default:
		st.call, st.stale = e.Call, false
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
		if st.dispatch != 0 || !st.played() && st.files.held == nil || e.Dispatch != s.dispatches+1 {
			return fmt.Errorf("step %d cannot take dispatch %d", e.Step, e.Dispatch)
		}
		s.dequeue(st)
		s.dispatches++
		st.dispatch, st.queue, st.due, st.failure = e.Dispatch, s.queueFor(st), 0, nil
		s.flights[e.Dispatch] = st
		return nil
	}
	finished := e.Type == schemas.StepFinished || e.Type == schemas.MemberFinished
	if (finished || e.Type == schemas.StepHeld) && st.dispatch == 0 && s.unreported[e.Dispatch] == st {
		delete(s.unreported, e.Dispatch) // A late result.
	} else if e.Dispatch != st.dispatch {
		return fmt.Errorf("dispatch %d of step %d is not open", e.Dispatch, e.Step)
	}
	if err := st.mayEnd(e); err != nil {
		return err
	}
	if finished && e.Text != "" {
		if err := s.applyTaken(e.Text); err != nil {
			return err
		}
	}
	if c := s.children[st.number]; c != nil && c.wanted {
		c.wanted, c.stop = false, nil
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
	switch {
	case leavesOpen(e):
		s.enqueue(st)
		return nil
	case e.Type == schemas.StepFailed && s.Kind.Moderated():
		s.applyFailed(st, e)
		return nil
	case e.Type == schemas.MemberFinished:
		if st.result, st.failure = e.Result, nil; st.parent != nil {
			st.parent.active--
		}
	}
	s.drop(st)
	if e.Type == schemas.StepRefused {
		put(&s.refused, st.number, st)
	}
	return nil
}

// leavesOpen reports whether an event ends only a dispatch, after which its step goes on.
func leavesOpen(e *schemas.Event) bool {
	return e.Type == schemas.StepRequeued || e.Type == schemas.StepSkipped || e.Type == schemas.StepHeld || e.Type == schemas.FilesFound
}

// mayEnd refuses an event that cannot end this step, or its dispatch.
func (st *step) mayEnd(e *schemas.Event) error {
	switch again, round := leavesOpen(e), st.parent == nil && !st.tidies; {
	case (again || e.Type == schemas.StepRefused) && !st.played() && !st.is(schemas.RoleWorkflow):
		return fmt.Errorf("step %d waits for a person, or goes to no worker", e.Step)
	case !again && e.Type != schemas.StepFailed && round == (e.Type == schemas.MemberFinished):
		return fmt.Errorf("step %d cannot end in this way", e.Step)
	}
	return nil
}

// recalls reports whether an event closes a dispatch before its worker's last report.
func recalls(e *schemas.Event) bool {
	if e.Dispatch == 0 || e.Type == schemas.StepDispatched || e.Type == schemas.StepNoted || e.Type == schemas.FilesFound {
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
	if at, found := slices.BinarySearch(s.queue, st.number); !found && !s.frozen(st) && st.files.held == nil {
		s.queue = slices.Insert(s.queue, at, st.number)
	}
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
