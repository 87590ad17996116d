package thread

import (
	"encoding/json"
	"fmt"
	"slices"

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
	if call.Kind != schemas.RoleHuman && !tx.Kind.Moderated() && tx.agents >= tx.Limits.MaxAgents {
		return false
	}
	tx.emit(schemas.Event{Type: schemas.StepOpened, Step: tx.steps + 1, Call: &call})
	return true
}

// Stop stops the thread now, and closes every dispatch.
func (tx *Tx) Stop(how schemas.Stop) { tx.stop(how, func(*step) bool { return true }) }

func (tx *Tx) stop(how schemas.Stop, withdraw func(*step) bool) {
	for _, dispatch := range tx.InFlight() {
		if withdraw(tx.flights[dispatch]) {
			tx.Withdraw(dispatch)
		}
	}
	how.Error, how.Rewind = text.Ends(how.Error, schemas.MaxOutput), nil // A log of format 1 may still be draining with one.
	tx.emit(schemas.Event{Type: schemas.ThreadStopped, Stop: &how})
}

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

// WithdrawQuestions ends the steps that wait for a person, once a script has returned.
func (tx *Tx) WithdrawQuestions() {
	for _, number := range tx.Questions {
		tx.emit(schemas.Event{Type: schemas.StepCancelled, Step: number, Text: "the script has returned"})
	}
}

// Upgrade records that a script which began in log format 1 leaves its rules.
func (tx *Tx) Upgrade() { tx.emit(schemas.Event{Type: schemas.ScriptUpgraded}) }

// Moderated returns the Decider that asks m whenever no step is open.
func Moderated(m Moderator) Decider { return moderated{m} }

type moderated struct{ Moderator }

func (m moderated) Decide(tx *Tx) error {
	if len(tx.open) > 0 {
		return nil
	}
	decision, err := Ask(m.Moderator, tx.Last, tx.Round, tx.Limits)
	if err != nil {
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: err.Error()})
		return nil
	}
	tx.emit(schemas.Event{Type: schemas.Decided, Decision: &decision})
	switch {
	case decision.Fail != "":
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: decision.Fail})
	case decision.To == schemas.END:
		tx.Stop(schemas.Stop{Status: schemas.Completed})
	case tx.Round >= tx.Limits.MaxRounds:
		// No step opens, so a resume asks again with the new limit, and the
		// thread goes as it would have gone with that limit from the start.
		tx.Stop(schemas.Stop{Status: schemas.Paused, Reason: schemas.ReasonMaxRounds})
	default:
		call, _ := m.Call(decision.To)
		tx.Open(tx.Pinned(call))
	}
	return nil
}

// Ask puts one round to a moderator, given the newest message with its meta
// fetched. A panic, or a role that the workflow lacks, is an error.
func Ask(m Moderator, last *schemas.Message, round int, limits schemas.Limits) (decision schemas.Decision, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the moderator panicked in round %d, after %q: %v", round, last.Role, p)
		}
	}()
	meta := last.Meta.Text
	switch {
	case round == 0:
		meta = startMeta(limits)
	case meta == "":
		meta = "{}"
	}
	if decision, err = m.Decide(&schemas.Facts{Role: last.Role, Meta: json.RawMessage(meta), Round: round, MaxRounds: limits.MaxRounds, Memo: map[string]any{}}); err != nil {
		return decision, fmt.Errorf("the moderator failed in round %d, after %q: %w", round, last.Role, err)
	}
	if decision = boundDecision(decision); decision.Fail != "" || decision.To == schemas.END {
		return decision, nil
	}
	if len(decision.To) > schemas.MaxOutput {
		return decision, fmt.Errorf("the name of role %.40q is %w of %d bytes", decision.To, schemas.ErrLimit, schemas.MaxOutput)
	}
	if _, ok := m.Call(decision.To); !ok {
		return decision, fmt.Errorf("in round %d the moderator chose %q, which is not a role of this workflow", round, decision.To)
	}
	return decision, nil
}

// boundDecision cuts a decision's account of itself down to what a record can hold.
func boundDecision(d schemas.Decision) schemas.Decision {
	const mostRejected = 64
	d.Fail, d.Condition = text.Head(d.Fail, schemas.MaxOutput), text.Head(d.Condition, schemas.MaxOutput)
	d.Rejected = slices.Clone(d.Rejected[:min(len(d.Rejected), mostRejected)])
	for i, condition := range d.Rejected {
		d.Rejected[i] = text.Head(condition, maxLine)
	}
	if len(d.Values) > schemas.MaxInline {
		d.Values = ""
	}
	size := 0
	for _, e := range d.Graph {
		size += len(e.From) + len(e.To) + len(e.Fail) + len(e.Condition)
	}
	if size > schemas.MaxInline {
		d.Graph = nil
	}
	return d
}
