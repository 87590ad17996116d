package thread

import "github.com/rondo/rondo/schemas"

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
