package thread

import (
	"github.com/rondo/rondo/schemas"
)

// stopGrace is how long, in milliseconds, the finally role waits for roles that were told to stop.
const stopGrace = 5000

// An ending is a thread on its way to a finished status. Its children are cancelled, and
// then its finally role runs. Its other steps stay as they are, for a resume.
type ending struct {
	stop *schemas.Stop
	// until is when the wait for the roles that were stopped is over.
	until int64
	step  *step // of the finally role, once it is opened
}

// Ending reports whether the thread finishes once its children have stopped and its
// finally role has run.
func (s *State) Ending() bool { return s.ending != nil }

// frozen reports whether the step must wait for the end of an ending.
func (s *State) frozen(st *step) bool { return s.ending != nil && !st.tidies }

// end finishes the thread, or begins its ending. A second end cuts an ending short.
func (tx *Tx) end(how schemas.Stop) {
	switch {
	case tx.ending != nil:
		if tx.finally != "" {
			tx.Log("[warn] finally (" + tx.finally + ") did not finish: " + whyStopped(&how))
		}
		tx.emit(schemas.Event{Type: schemas.ThreadStopped, Stop: new(*tx.ending.stop)})
	case tx.Copied || tx.finally == "" && len(tx.children) == 0:
		tx.emit(schemas.Event{Type: schemas.ThreadStopped, Stop: &how})
	default:
		if tx.Status != schemas.Running {
			tx.Resume(schemas.Limits{}, tx.Route)
		}
		e := schemas.Event{Type: schemas.ThreadEnding, Stop: &how}
		if tx.finally != "" && len(tx.Recalled()) > 0 {
			e.Due = tx.now + stopGrace
		}
		tx.emit(e)
	}
}

func whyStopped(how *schemas.Stop) string {
	if how.Error != "" {
		return how.Error
	}
	return "it was " + string(how.Status)
}

// graceEnd returns when the finally role stops waiting for the roles that were stopped, or 0
// if it does not wait.
func (s *State) graceEnd() int64 {
	if s.ending == nil || s.ending.step != nil || len(s.unreported) == 0 || len(s.children) > 0 {
		return 0
	}
	return s.ending.until
}

func (m moderated) openFinally(tx *Tx) {
	if tx.finally != "" && tx.ending.step == nil && len(tx.children) == 0 && tx.graceEnd() <= tx.now {
		m.open(tx, schemas.Call{Role: tx.finally, Finally: true})
	}
}

// Conclude finishes a thread whose ending has nothing left to wait for. A finally role that
// fails changes nothing of how the thread ends.
func (tx *Tx) Conclude() {
	if tx.ending == nil || !tx.Active() || len(tx.children)+len(tx.flights) > 0 {
		return
	}
	switch st := tx.ending.step; {
	case st == nil && tx.finally != "", st != nil && st.result == nil && st.failure == nil:
		return
	case st != nil && st.failure != nil:
		tx.Log("[warn] finally: " + st.whyFailed())
	}
	tx.emit(schemas.Event{Type: schemas.ThreadStopped, Stop: new(*tx.ending.stop)})
}

func (s *State) applyEnding(e *schemas.Event) {
	s.stopping, s.ending, s.queue = nil, &ending{stop: e.Stop, until: e.Due}, nil
	for _, c := range s.children {
		c.wanted, c.stop = false, nil
	}
}

// applyEnded drops the finally role's steps, and queues the others again.
func (s *State) applyEnded() {
	if s.ending == nil {
		return
	} else if s.ending.step != nil {
		s.drop(s.ending.step)
	}
	s.ending, s.queue = nil, nil
	for _, st := range s.open {
		if st.failure == nil && st.dispatch == 0 {
			s.admit(st)
		}
	}
}
