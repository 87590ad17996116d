package thread

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// is reports whether the step itself is of a kind, and not an each of steps that are.
func (st *step) is(kind schemas.RoleKind) bool { return st.call.Kind == kind && st.call.Each == nil }

// serveWaits moves the steps on that no worker plays: it sets their times, ends those whose
// time has come, and gives them the events that they wait for.
func (tx *Tx) serveWaits() {
	for _, st := range inOrder(tx.own) {
		if tx.own[st.number] == nil || tx.frozen(st) || st.stale {
			continue
		}
		if st.deadline == 0 && st.is(schemas.RoleSleep) {
			tx.emit(schemas.Event{Type: schemas.StepTimed, Step: st.number, Due: max(tx.now+st.call.SleepMs, 1)})
		} else if st.deadline == 0 && st.call.TimeoutMs > 0 && st.call.Each == nil {
			tx.emit(schemas.Event{Type: schemas.StepTimed, Step: st.number, Due: tx.now + st.call.TimeoutMs})
		}
		// An event that is kept came in time, since Send ends the waits that are due first.
		if st.is(schemas.RoleEvent) {
			tx.take(st)
		}
	}
	tx.Expire()
}

// Expire ends the steps whose time has come, and returns them.
func (tx *Tx) Expire() (steps []int) {
	for _, st := range inOrder(tx.own) {
		switch {
		case st.deadline == 0 || st.deadline > tx.now || tx.own[st.number] == nil || tx.frozen(st) || st.over(),
			st.is(schemas.RoleEvent) && tx.oldest(st.call.Event) >= 0:
			continue
		case st.is(schemas.RoleSleep):
			tx.finish(st, schemas.Blob{}, schemas.Blob{})
		default:
			tx.fail(st, &schemas.Attempt{
				Outcome: schemas.OutcomeFailed, Failure: schemas.FailureTimeout,
				Error: fmt.Sprintf("timed out after %s%s", time.Duration(st.call.TimeoutMs)*time.Millisecond, st.awaited()),
			})
		}
		steps = append(steps, st.number)
	}
	return steps
}

func (st *step) awaited() string {
	switch {
	case st.waiting():
		return " with no answer"
	case st.is(schemas.RoleEvent):
		return fmt.Sprintf(" with no event %q", st.call.Event)
	}
	return ""
}

// oldest returns the index of the oldest kept event of a name, or -1.
func (s *State) oldest(name string) int {
	return slices.IndexFunc(s.sent, func(sent *schemas.Sent) bool { return sent.Name == name })
}

// take gives a step the oldest event of its name that fits its schema.
func (tx *Tx) take(st *step) {
	for name := st.call.Event; tx.oldest(name) >= 0; {
		sent := tx.sent[tx.oldest(name)]
		if len(unfetched([]*schemas.Blob{&sent.Meta, &st.call.Schema})) > 0 {
			tx.again = true
			return
		}
		r := schemas.Result{Content: sent.Content, Meta: sent.Meta}
		err := tx.checkResult(context.Background(), st.call, &r)
		if err == nil {
			e := tx.finished(st, r.Content, r.Meta)
			e.Text = name
			tx.emit(e)
			return
		}
		tx.Log(fmt.Sprintf("[warn] step %d (%s) dropped an event %q: %v", st.number, st.call.Role, name, err))
		tx.emit(schemas.Event{Type: schemas.EventDropped, Text: name})
	}
}

// Awaits reports whether an open step waits for an event of this name.
func (s *State) Awaits(name string) bool { return s.awaiting(name) != nil }

func (s *State) awaiting(name string) *step {
	for _, st := range inOrder(s.own) {
		if st.is(schemas.RoleEvent) && st.call.Event == name && !s.frozen(st) {
			return st
		}
	}
	return nil
}

// HasKey reports whether the thread has been sent an event with this key.
func (s *State) HasKey(key string) bool { return s.keys[key] }

// Send keeps an event until a step takes it. Its meta must fit the step that waits for it,
// or if none does, one of calls, if there are any. An event whose key the thread has seen does
// nothing. The caller resumes a thread whose status is Waiting.
func (tx *Tx) Send(sent schemas.Sent, calls []schemas.Call) (err error) {
	sent.Name, sent.Key = text.Valid(sent.Name), text.Valid(sent.Key)
	switch {
	case tx.Absent():
		return Refuse("thread %s no longer exists", tx.ID)
	case tx.keys[sent.Key]:
		return nil
	case sent.Name == "" || len(sent.Name) > maxLine || len(sent.Key) > maxLine:
		return Refuse("an event needs a name, and its name and its key are each limited to %d bytes", maxLine)
	case tx.Status == schemas.Completed:
		return Refuse("thread %s has completed, so no step would take the event", tx.ID)
	case tx.Copied && tx.Status == schemas.Running: // Any record but a copied one would set it going.
		return Refuse("thread %s is a copy that has not run here; resume it first", tx.ID)
	case len(tx.sent) >= schemas.MaxKeptEvents && (!tx.Awaits(sent.Name) || tx.oldest(sent.Name) >= 0):
		return Refuse("thread %s keeps 1,000 events that no step has taken, which is the limit; send this one once it has taken some", tx.ID)
	}
	if st := tx.awaiting(sent.Name); st != nil && tx.oldest(sent.Name) < 0 {
		calls = []schemas.Call{*st.call}
	} else if len(calls) == 0 && st != nil {
		calls = []schemas.Call{*st.call}
	} else if len(calls) == 0 { // A script's step may ask for any JSON value.
		calls = []schemas.Call{{Schema: schemas.Inline("{}")}}
	}
	content, meta := sent.Content.Text, sent.Meta.Text
	for _, call := range calls {
		call.Each = nil
		if sent.Content, sent.Meta, err = tx.Check(&call, content, meta); err == nil {
			tx.emit(schemas.Event{Type: schemas.EventSent, Sent: &sent})
			return nil
		}
	}
	return Refuse("the event %q was not sent: %v", sent.Name, err)
}

// InheritEvent gives a fork an event that its parent had been sent and had not yet taken.
func (tx *Tx) InheritEvent(sent schemas.Sent) {
	tx.emit(schemas.Event{Type: schemas.EventSent, Sent: &sent})
}

func (s *State) applySent(sent *schemas.Sent) {
	if s.sent = append(s.sent, sent); sent.Key != "" {
		put(&s.keys, sent.Key, true)
	}
}

// applyTaken removes the oldest kept event of a name.
func (s *State) applyTaken(name string) error {
	at := s.oldest(name)
	if at < 0 {
		return fmt.Errorf("no event %.40q is kept", name)
	}
	s.sent = slices.Delete(s.sent, at, at+1)
	return nil
}

// nextDeadline returns the soonest time of a step that no worker plays, or 0, and
// whether any of those steps sleeps.
func (s *State) nextDeadline() (soonest int64, sleeping bool) {
	for _, st := range s.own {
		if !s.frozen(st) {
			soonest, sleeping = sooner(soonest, st.deadline), sleeping || st.is(schemas.RoleSleep)
		}
	}
	return soonest, sleeping
}

// sooner returns the earlier of two times, of which 0 is none.
func sooner(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
