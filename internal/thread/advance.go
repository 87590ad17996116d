package thread

import (
	"cmp"
	"slices"

	"github.com/rondo/rondo/schemas"
)

// Advance moves an active thread on: it fires timers, asks the Decider,
// dispatches the steps that there is room for, and stops the thread if it can
// go no further. It reports whether it must be called again, on a new Tx, once
// this one is in the log.
//
// That happens for a script, which is shown nothing but recorded events.
// A lost compare-and-set then cannot leave its VM ahead of the log, and a result
// is safe even if it makes the script hang. It also happens when the state Needs more.
func (tx *Tx) Advance(d Decider) (again bool, err error) {
	tx.again = false
	if due := tx.wakeAt(); due != 0 && due <= tx.now {
		tx.Resume(schemas.Limits{}, tx.Route)
	}
	if tx.going() {
		if err := tx.decide(d); err != nil || tx.again {
			return tx.again, err
		}
	}
	if deadline := tx.deadline(); deadline != 0 && deadline <= tx.now { // After the decision, so that a last result still completes it.
		tx.Stop(schemas.Stop{Status: schemas.Paused, Reason: schemas.ReasonDeadline})
	}
	if tx.going() {
		if tx.dispatchMerge(); tx.useKept() {
			return true, nil
		}
		if tx.dispatch(); tx.again {
			return true, nil
		}
	}
	tx.Conclude()
	tx.rest()
	return tx.again, nil
}

func (tx *Tx) decide(d Decider) error {
	if tx.Kind.Moderated() {
		return d.Decide(tx)
	}
	tx.fireTimers()
	tx.serveWaits()
	if tx.again = tx.again || len(tx.events) > 0; tx.again || tx.ending != nil {
		return nil
	}
	if err := d.Decide(tx); err != nil {
		return err
	}
	// A script must be shown these too before the thread is taken to be idle.
	decided := len(tx.events)
	if tx.going() {
		tx.serveWaits()
	}
	tx.again = tx.again || len(tx.events) > decided ||
		slices.ContainsFunc(tx.events, func(e schemas.Event) bool { return e.Type == schemas.ScriptLoaded })
	return nil
}

// rest stops a thread that has nothing running and nothing to start.
func (tx *Tx) rest() {
	if !tx.Active() || len(tx.flights) > 0 || tx.childrenRunning() {
		return
	}
	if tx.stopping != nil {
		tx.Stop(*tx.stopping)
		tx.again = tx.going() // Its ending has begun.
		return
	}
	due, sleeping := tx.nextDeadline()
	if sleeping || len(tx.open)+len(tx.children) == 0 || len(tx.queue)+len(tx.timers) > 0 || tx.graceEnd() != 0 {
		return
	}
	how := cmp.Or(tx.pausedByChild(), &schemas.Stop{Status: schemas.Waiting, Due: due})
	tx.Stop(*how)
}

func (tx *Tx) fireTimers() {
	var due []int
	for timer, at := range tx.timers {
		if at <= tx.now {
			due = append(due, timer)
		}
	}
	slices.SortFunc(due, func(a, b int) int { return cmp.Or(cmp.Compare(tx.timers[a], tx.timers[b]), cmp.Compare(a, b)) })
	for _, timer := range due {
		tx.emit(schemas.Event{Type: schemas.TimerFired, Timer: timer})
	}
}

func (tx *Tx) dispatch() {
	if len(tx.queue) > 0 && tx.OverBudget() && tx.ending == nil {
		pause := schemas.Stop{Status: schemas.Paused, Reason: schemas.ReasonBudget}
		if len(tx.flights) > 0 || tx.childrenRunning() {
			tx.Drain(pause)
		} else {
			tx.Stop(pause)
		}
		return
	}
	for _, number := range slices.Clone(tx.window()) {
		switch st := tx.open[number]; {
		case st.due > tx.now, tx.awaitsKept(st):
		case st.is(schemas.RoleWorkflow):
			tx.startChild(st)
		default:
			tx.emit(schemas.Event{Type: schemas.StepDispatched, Step: number, Dispatch: tx.dispatches + 1})
		}
	}
}
