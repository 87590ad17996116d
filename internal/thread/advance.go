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
// That happens only for a script, which is shown nothing but recorded events.
// A lost compare-and-set then cannot leave its VM ahead of the log, and a result
// is safe even if it makes the script hang.
func (tx *Tx) Advance(d Decider) (again bool, err error) {
	if tx.Active() && tx.stopping == nil {
		tx.fireTimers()
		if !tx.Kind.Moderated() && len(tx.events) > 0 {
			return true, nil
		}
		if err := d.Decide(tx); err != nil {
			return false, err
		}
		// A script must be shown these too before the thread is taken to be idle.
		if slices.ContainsFunc(tx.events, func(e schemas.Event) bool { return e.Type == schemas.ScriptLoaded }) {
			return true, nil
		}
	}
	if tx.Active() && tx.stopping == nil {
		if tx.useKept() {
			return true, nil
		}
		tx.dispatch()
	}
	switch {
	case !tx.Active() || len(tx.flights) > 0:
	case tx.stopping != nil:
		tx.Stop(*tx.stopping)
	case len(tx.open) > 0 && len(tx.queue)+len(tx.timers) == 0:
		tx.Stop(schemas.Stop{Status: schemas.Waiting})
	}
	return false, nil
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
	if len(tx.queue) > 0 && tx.OverBudget() {
		pause := schemas.Stop{Status: schemas.Paused, Reason: schemas.ReasonBudget}
		if len(tx.flights) > 0 {
			tx.Drain(pause)
		} else {
			tx.Stop(pause)
		}
		return
	}
	for _, number := range slices.Clone(tx.window()) {
		if tx.open[number].due <= tx.now {
			tx.emit(schemas.Event{Type: schemas.StepDispatched, Step: number, Dispatch: tx.dispatches + 1})
		}
	}
}
