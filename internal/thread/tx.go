package thread

import (
	"cmp"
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
	ended  []*step // of each event that has an attempt
}

// Begin starts a change at the time now, in milliseconds since the Unix epoch by the
// bus's clock.
func (s *State) Begin(now int64) *Tx { return &Tx{State: s, now: now} }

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

// Attempts yields each attempt among the events, with its role.
func (tx *Tx) Attempts(yield func(string, *schemas.Attempt) bool) {
	ended := tx.ended
	for _, e := range tx.events {
		if e.Attempt != nil {
			if !yield(ended[0].call.Role, e.Attempt) {
				return
			}
			ended = ended[1:]
		}
	}
}

func (tx *Tx) emit(e schemas.Event) {
	if tx.events == nil {
		tx.events = make([]schemas.Event, 0, 4) // Those of an ordinary round.
	}
	if e.Attempt != nil {
		tx.ended = append(tx.ended, cmp.Or(tx.flights[e.Dispatch], tx.unreported[e.Dispatch]))
	}
	tx.events = append(tx.events, e)
	if err := tx.apply(&tx.events[len(tx.events)-1]); err != nil {
		panic(fmt.Sprintf("thread %s: made a %s event that does not apply: %v", tx.ID, e.Type, err))
	}
	switch {
	case e.Type == schemas.StepDispatched:
		tx.issued = append(tx.issued, e.Dispatch)
	case recalls(&e):
		tx.closed = append(tx.closed, e.Dispatch)
	}
}
