package thread

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// ErrRefused is matched by the error for a request that does not suit the
// thread as it stands. Nothing was changed.
var ErrRefused = errors.New("refused")

type refusal string

func (r refusal) Error() string        { return string(r) }
func (r refusal) Is(target error) bool { return target == ErrRefused }

// Refuse returns an error with the given text that matches ErrRefused.
func Refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// AsRefusal makes a refusal of err, unless that is nil.
func AsRefusal(err error) error {
	if err == nil {
		return nil
	}
	return refusal(err.Error())
}

// Defaults of a thread's Limits.
const (
	defaultMaxRounds   = 20
	defaultMaxAgents   = 1000
	DefaultConcurrency = 8
)

// Create begins the log of a new State. Limits that are zero get their defaults.
func (tx *Tx) Create(start schemas.Start, prompt string, limits schemas.Limits, route schemas.Route) {
	limits = override(schemas.Limits{MaxRounds: defaultMaxRounds}, limits)
	if !start.Kind.Moderated() {
		limits = override(schemas.Limits{MaxAgents: defaultMaxAgents, Concurrency: DefaultConcurrency}, limits)
	}
	limits = tx.withDeadline(limits)
	tx.emit(schemas.Event{
		Type: schemas.ThreadStarted, Start: &start, Limits: &limits, Route: &route,
		Message: &schemas.Message{
			Role: schemas.START, Content: schemas.Inline(text.Valid(prompt)), Meta: schemas.Inline(startMeta(limits)), Timestamp: tx.now,
		},
	})
}

func startMeta(limits schemas.Limits) string {
	return fmt.Sprintf(`{"maxRounds":%d}`, limits.MaxRounds)
}

func override(old, with schemas.Limits) schemas.Limits {
	if with.DeadlineMs != 0 || with.DeadlineAt != 0 {
		old.DeadlineMs, old.DeadlineAt = with.DeadlineMs, with.DeadlineAt
	}
	return schemas.Limits{
		MaxRounds:   cmp.Or(with.MaxRounds, old.MaxRounds),
		MaxAgents:   cmp.Or(with.MaxAgents, old.MaxAgents),
		Concurrency: cmp.Or(with.Concurrency, old.Concurrency),
		Budget:      cmp.Or(with.Budget, old.Budget),
		MaxCost:     cmp.Or(with.MaxCost, old.MaxCost),
		Attempts:    cmp.Or(with.Attempts, old.Attempts),
		TimeoutMs:   cmp.Or(with.TimeoutMs, old.TimeoutMs),
		DeadlineMs:  old.DeadlineMs,
		DeadlineAt:  old.DeadlineAt,
	}
}

// Resume sets the thread running on route, with the limits that are not zero
// in place of its own. Every open step gets its attempts afresh. A completed
// or deleted thread stays as it is.
func (tx *Tx) Resume(limits schemas.Limits, route schemas.Route) {
	if tx.Status == schemas.Completed || tx.Absent() {
		return
	}
	tx.Copied = false // As it will be once this is stamped, so that Advance can follow at once.
	limits = tx.withDeadline(tx.LimitsWith(limits))
	tx.emit(schemas.Event{Type: schemas.ThreadResumed, Limits: &limits, Route: &route})
}

// Cancel stops the thread and closes every dispatch. A finished thread stays as
// it is, and one that is Ending finishes without the rest of that.
func (tx *Tx) Cancel() {
	if !tx.Status.Finished() && !tx.Absent() {
		tx.Stop(schemas.Stop{Status: schemas.Cancelled})
	}
}

// Interrupt pauses a running thread because the process that runs it is
// leaving. A dispatch that a worker elsewhere holds stays open, so that its
// result is there for the next resume.
func (tx *Tx) Interrupt() {
	if tx.Active() {
		tx.stop(schemas.Stop{Status: schemas.Paused, Reason: schemas.ReasonInterrupted},
			func(st *step) bool { return st.queue == tx.Route.Queue })
	}
}

// CancelStep ends one of a script's calls, which the script sees as null.
func (tx *Tx) CancelStep(number int) error {
	st := tx.open[number]
	switch {
	case tx.Absent():
		return Refuse("thread %s no longer exists", tx.ID)
	case tx.Kind.Moderated():
		return Refuse("thread %s is not a script, so it cannot go on without a step; cancel the whole thread", tx.ID)
	case number < 1 || number > tx.steps:
		return Refuse("thread %s has no step %d; it has %d", tx.ID, number, tx.steps)
	case st == nil:
		return Refuse("step %d of thread %s has already ended", number, tx.ID)
	case tx.Copied:
		return Refuse("thread %s is a copy that has not run here; resume it first", tx.ID)
	}
	tx.emit(schemas.Event{Type: schemas.StepCancelled, Step: number, Dispatch: st.dispatch})
	if tx.Status == schemas.Waiting {
		tx.Resume(schemas.Limits{}, tx.Route)
	}
	return nil
}

// Asking returns the Questions that can be answered, which during an ending are only those of
// the finally role.
func (s *State) Asking() []int {
	return slices.DeleteFunc(slices.Clone(s.Questions), func(number int) bool { return s.open[number] == nil || s.frozen(s.open[number]) })
}

// Answer gives a person's result to a waiting step. Number may be 0 if only one
// waits. The caller resumes a thread whose status is Waiting.
func (tx *Tx) Answer(number int, content, meta string) error {
	waiting := tx.Asking()
	switch {
	case tx.Absent():
		return Refuse("thread %s no longer exists", tx.ID)
	case len(waiting) == 0 || tx.Status.Finished():
		for _, st := range inOrder(tx.own) {
			if st.is(schemas.RoleEvent) && !tx.frozen(st) && !tx.Status.Finished() {
				return Refuse("thread %s waits for the event %q, and no step waits for an answer; use: rondo send", tx.ID, st.call.Event)
			}
		}
		return Refuse("thread %s is %s, and no step waits for an answer", tx.ID, tx.Status)
	case number == 0 && len(waiting) > 1:
		return Refuse("steps %v of thread %s wait for an answer; say which one with --step", waiting, tx.ID)
	case number == 0:
		number = waiting[0]
	case !slices.Contains(waiting, number):
		return Refuse("step %d of thread %s does not wait for an answer; those that do are %v", number, tx.ID, waiting)
	}
	st := tx.open[number]
	checkedContent, checkedMeta, err := tx.Check(st.call, content, meta)
	if err != nil {
		return Refuse("step %d goes on waiting: %v", number, err)
	}
	tx.finish(st, checkedContent, checkedMeta)
	return nil
}

// Delete appends the tombstone. The caller makes sure that nothing runs the
// thread.
func (tx *Tx) Delete() {
	if !tx.Deleted {
		tx.emit(schemas.Event{Type: schemas.ThreadDeleted})
	}
}

// withDeadline begins a deadline that has a length but no end yet.
func (tx *Tx) withDeadline(l schemas.Limits) schemas.Limits {
	if l.DeadlineMs > 0 && l.DeadlineAt == 0 {
		l.DeadlineAt = tx.now + l.DeadlineMs
	}
	return l
}

// deadline returns when an active thread must pause, or 0. A finally role runs whatever the time.
func (s *State) deadline() int64 {
	if !s.Active() || s.ending != nil {
		return 0
	}
	return s.Limits.DeadlineAt
}
