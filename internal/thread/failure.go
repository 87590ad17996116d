package thread

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// fail ends a step that has no worker's report to end it, and its members that are open.
func (tx *Tx) fail(st *step, a *schemas.Attempt) {
	for _, member := range st.members {
		if tx.open[member.number] != nil {
			tx.fail(member, &schemas.Attempt{Outcome: a.Outcome, Failure: a.Failure, Error: "its group " + a.Error})
		}
	}
	tx.Withdraw(st.dispatch)
	a.Error = text.Ends(a.Error, schemas.MaxOutput)
	tx.emit(schemas.Event{Type: schemas.StepFailed, Step: st.number, Attempt: a})
}

// FailureOf returns the kind of an attempt that failed.
func FailureOf(a *schemas.Attempt) schemas.Failure { return cmp.Or(a.Failure, schemas.FailureOther) }

// whyFailed is the error of a step that has used up its attempts.
func (st *step) whyFailed() string {
	if st.failures > 1 && st.played() {
		return st.failureText(fmt.Sprintf("failed after %d attempts", st.failures), st.failure)
	}
	return st.failureText("failed", st.failure)
}

// reopen tries a step again that failed before a resume.
func (tx *Tx) reopen(st *step) {
	e := schemas.Event{Type: schemas.StepReopened, Step: st.number}
	if st.waiting() {
		e.Text = string(schemas.RoleHuman)
	}
	tx.emit(e)
}

// applyFailed keeps a failed step of a moderated thread, which a resume tries again. A member
// is set aside, so that many failures slow no pass down.
func (s *State) applyFailed(st *step, e *schemas.Event) {
	st.failure, st.deadline = e.Attempt, 0
	if e.Dispatch == 0 && e.Attempt.Outcome == schemas.OutcomeInvalid && len(st.members) == 0 {
		st.stale = true
	}
	delete(s.own, st.number)
	if g := st.parent; g != nil {
		delete(s.open, st.number)
		put(&s.setAside, st.number, st)
		g.active--
		g.failed++
	}
}

// applyRetry has a resume give every failed step another go.
func (s *State) applyRetry() {
	for _, st := range inOrder(s.setAside) {
		if g := st.parent; !st.retry {
			at, _ := slices.BinarySearchFunc(g.retries, st, func(a, b *step) int { return a.number - b.number })
			st.retry, g.retries = true, slices.Insert(g.retries, at, st)
			g.failed--
		}
	}
	switch st := s.current; {
	case st == nil || st.failure == nil:
	case st.played(): // No event says so, as in log format 1.
		s.revive(st)
	default:
		st.retry = true
	}
}

func (s *State) applyReopened(e *schemas.Event) error {
	st := cmp.Or(s.setAside[e.Step], s.open[e.Step])
	if st == nil || !st.retry || st.parent != nil && (st.parent.retries[0] != st || s.own[st.parent.number] == nil) {
		return fmt.Errorf("step %d is not the next to be tried again", e.Step)
	}
	if g := st.parent; g != nil {
		delete(s.setAside, st.number)
		g.retries = g.retries[1:]
		g.active++
	}
	st.afresh()
	s.revive(st)
	return nil
}

func (s *State) revive(st *step) {
	st.failure, st.retry = nil, false
	s.anyStale = s.anyStale || st.stale
	s.admit(st)
}

// An agent stays busy if it is busy this often in a row, or asks for a long wait.
const staysBusy = 3

// maxFallbacks ends the tries of a worker that always has another agent.
const maxFallbacks = 32

// fallBack passes a step to its role's next agent, if its worker has one and the attempt
// calls for that. Fallback stays set in the attempt only if it does.
func (tx *Tx) fallBack(st *step, a *schemas.Attempt) bool {
	if st.fallback >= maxFallbacks || a.Outcome == schemas.OutcomeBusy && st.busy+1 < staysBusy && a.RetryAfterMs <= schemas.LongBusyMs {
		a.Fallback = false
	}
	if a.Fallback {
		tx.emit(schemas.Event{Type: schemas.StepRequeued, Step: st.number, Dispatch: st.dispatch, Attempt: a})
		return true
	}
	// A resume begins with the first agent, so the wait is over when any agent's is.
	if wait := max(st.firstReset-tx.now, 1); a.Outcome == schemas.OutcomeQuota && st.firstReset != 0 && (a.RetryAfterMs == 0 || wait < a.RetryAfterMs) {
		a.RetryAfterMs = wait
	}
	return false
}

// passOn notes that an attempt's agent has left the step to the next one.
func (st *step) passOn(a *schemas.Attempt) {
	st.fallback++
	st.busy = 0
	if reset := a.EndedAt + a.RetryAfterMs; a.RetryAfterMs > 0 && (st.firstReset == 0 || reset < st.firstReset) {
		st.firstReset = reset
	}
}
