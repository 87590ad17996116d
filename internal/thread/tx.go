package thread

import (
	"fmt"
	"slices"

	"github.com/rondo/rondo/schemas"
)

// A Tx is one change to a thread. Each of its events is applied to the State as
// it is made.
type Tx struct {
	*State
	now    int64
	events []schemas.Event
	issued []int
	closed []int
}

// Begin starts a change at the time now, in milliseconds since the Unix epoch.
func (s *State) Begin(now int64) *Tx {
	// Clocks differ between machines, but a thread's time never goes back.
	return &Tx{State: s, now: max(now, s.Updated)}
}

// Now returns the time of the change.
func (tx *Tx) Now() int64 { return tx.now }

// Events returns what must be appended to the log.
func (tx *Tx) Events() []schemas.Event { return tx.events }

// Issued returns the dispatches to signal once the events are in the log. One
// that the same change went on to close is not among them.
func (tx *Tx) Issued() []int {
	return slices.DeleteFunc(slices.Clone(tx.issued), func(dispatch int) bool { return tx.flights[dispatch] == nil })
}

// Recalled returns the dispatches that were closed before their workers
// reported. Once the events are in the log, those workers should be told.
func (tx *Tx) Recalled() []int { return tx.closed }

func (tx *Tx) emit(e schemas.Event) {
	if tx.events == nil {
		tx.events = make([]schemas.Event, 0, 4) // Those of an ordinary round.
	}
	tx.events = append(tx.events, e)
	if err := tx.apply(&tx.events[len(tx.events)-1]); err != nil {
		panic(fmt.Sprintf("thread %s: made a %s event that does not apply: %v", tx.ID, e.Type, err))
	}
	switch {
	case e.Type == schemas.StepDispatched:
		tx.issued = append(tx.issued, e.Dispatch)
	case e.Dispatch != 0 && e.Attempt == nil:
		tx.closed = append(tx.closed, e.Dispatch)
	}
}
