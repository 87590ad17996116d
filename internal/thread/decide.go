package thread

import (
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// A Decider says what a running thread does next, through the methods of Tx in
// this file. It is asked after every change, and may have nothing to say. Its
// error means that it could not be asked, and that the Tx must be dropped; a
// fault of the workflow is a Stop.
type Decider interface {
	Decide(tx *Tx) error
}

// Open asks for a call as the next step. It reports false, and does nothing, if
// that would pass the thread's MaxAgents. Drain dispatches nothing more, so a
// Decider that pauses for that reason first waits until the thread is not Busy.
func (tx *Tx) Open(call schemas.Call) bool {
	if call.Kind.Dispatched() && !tx.Kind.Moderated() && tx.agents >= tx.Limits.MaxAgents {
		return false
	}
	tx.emit(schemas.Event{Type: schemas.StepOpened, Step: tx.steps + 1, Call: &call})
	return true
}

// OpenInvalid opens a step whose call cannot be made, and fails it.
func (tx *Tx) OpenInvalid(call schemas.Call, why error) {
	if tx.Open(call) {
		tx.fail(tx.open[tx.steps], &schemas.Attempt{Outcome: schemas.OutcomeInvalid, Error: why.Error()})
		tx.again = tx.again || !tx.Kind.Moderated() // A script has yet to be told.
	}
}

// Stop stops the thread and closes every dispatch. A finished status waits for the thread's
// children to be cancelled, and for its finally role.
func (tx *Tx) Stop(how schemas.Stop) { tx.stop(how, func(*step) bool { return true }) }

func (tx *Tx) stop(how schemas.Stop, withdraw func(*step) bool) {
	for _, dispatch := range tx.InFlight() {
		if withdraw(tx.flights[dispatch]) {
			tx.Withdraw(dispatch)
		}
	}
	how.Error, how.Rewind = text.Ends(how.Error, schemas.MaxOutput), nil // A log of format 1 may still be draining with one.
	if how.Status == schemas.Waiting || how.Due != 0 {
		how.Due = sooner(how.Due, tx.deadline())
	}
	if how.Status.Finished() {
		tx.end(how)
	} else {
		tx.emit(schemas.Event{Type: schemas.ThreadStopped, Stop: &how})
	}
}

// Draining reports whether the thread stops once its running roles have reported.
func (s *State) Draining() bool { return s.stopping != nil }

// Drain stops the thread once the roles that are running have reported. Until
// then nothing more is dispatched, and the Decider is not asked.
func (tx *Tx) Drain(how schemas.Stop) {
	if tx.stopping == nil && tx.Status == schemas.Running {
		how.Error = text.Ends(how.Error, schemas.MaxOutput)
		tx.emit(schemas.Event{Type: schemas.ThreadStopping, Stop: &how})
	}
}

// Log records one line of a script's log.
func (tx *Tx) Log(line string) {
	tx.emit(schemas.Event{Type: schemas.Logged, Text: text.Head(line, schemas.MaxInline)})
}

// Phase records that a script has reached a phase for the first time.
func (tx *Tx) Phase(title string) {
	tx.emit(schemas.Event{Type: schemas.PhaseBegan, Text: text.Head(title, schemas.MaxOutput)})
}

// SetTimer records a script's timer, to fire after delay milliseconds.
func (tx *Tx) SetTimer(timer int, delay int64) {
	tx.emit(schemas.Event{Type: schemas.TimerSet, Timer: timer, Due: tx.now + delay})
}

// ClearTimer records that a script no longer wants a timer.
func (tx *Tx) ClearTimer(timer int) {
	tx.emit(schemas.Event{Type: schemas.TimerCleared, Timer: timer})
}

// Load records the script that a workflow() call with this reference gets.
func (tx *Tx) Load(reference string, source schemas.Source) {
	tx.emit(schemas.Event{Type: schemas.ScriptLoaded, Text: reference, Source: &source})
}

// WithdrawQuestions ends the steps that wait for a person or an event, once a script has returned.
func (tx *Tx) WithdrawQuestions() {
	for _, st := range inOrder(tx.own) {
		if st.waiting() || st.is(schemas.RoleEvent) {
			tx.emit(schemas.Event{Type: schemas.StepCancelled, Step: st.number, Text: "the script has returned"})
		}
	}
}

// Upgrade records that a script which began in log format 1 leaves its rules.
func (tx *Tx) Upgrade() { tx.emit(schemas.Event{Type: schemas.ScriptUpgraded}) }
