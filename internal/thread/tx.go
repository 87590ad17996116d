package thread

import (
	"cmp"
	"fmt"

	"github.com/rondo/rondo/schemas"
)

// A Tx is one change to a thread. Each of its events is applied to the State as
// it is made.
type Tx struct {
	*State
	// Actor is the By of the events that are made from here on.
	Actor    string
	now      int64
	events   []schemas.Event
	attempts []RoleAttempt
	spans    []Span
	again    bool // Advance must be called once more
}

// A RoleAttempt is an attempt, with the role that made it.
type RoleAttempt struct {
	Role    string
	Attempt *schemas.Attempt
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
	return tx.dispatchesOf(func(e *schemas.Event) bool { return e.Type == schemas.StepDispatched && tx.flights[e.Dispatch] != nil })
}

// Recalled returns the dispatches that were closed before their workers
// reported. Once the events are in the log, those workers should be told.
func (tx *Tx) Recalled() []int { return tx.dispatchesOf(recalls) }

func (tx *Tx) dispatchesOf(match func(*schemas.Event) bool) (dispatches []int) {
	for i := range tx.events {
		if match(&tx.events[i]) {
			dispatches = append(dispatches, tx.events[i].Dispatch)
		}
	}
	return dispatches
}

// Attempts returns the attempts among the events.
func (tx *Tx) Attempts() []RoleAttempt { return tx.attempts }

func (tx *Tx) emit(e schemas.Event) {
	if tx.events == nil {
		tx.events = make([]schemas.Event, 0, 4) // Those of an ordinary round.
	}
	if e.Attempt != nil && e.Dispatch != 0 {
		tx.attempts = append(tx.attempts, RoleAttempt{cmp.Or(tx.flights[e.Dispatch], tx.unreported[e.Dispatch]).call.Role, e.Attempt})
	}
	e.By = cmp.Or(e.By, tx.Actor)
	tx.events = append(tx.events, e)
	if err := tx.applyWithSpans(&tx.events[len(tx.events)-1]); err != nil {
		panic(fmt.Sprintf("thread %s: made a %s event that does not apply: %v", tx.ID, e.Type, err))
	}
}
