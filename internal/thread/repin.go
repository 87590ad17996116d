package thread

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/rondo/rondo/schemas"
)

// Repin moves a thread to a mended workflow file. With a source, that becomes its pinned
// file, and inputs, if there are any, its inputs. Each of calls is what its role is asked from
// now on, also in a step that is open.
func (tx *Tx) Repin(source *schemas.Source, inputs *schemas.Blob, calls []schemas.Call) error {
	switch {
	case tx.Absent():
		return Refuse("thread %s no longer exists", tx.ID)
	case tx.Status == schemas.Completed:
		return Refuse("thread %s has completed; to run it again from a mended file: rondo fork %[1]s --with FILE", tx.ID)
	}
	if st := tx.unfitStep(calls); st != nil {
		return Refuse("step %d (%s) of thread %s is open, so its role cannot change between a person and a worker, or to another kind that no worker plays; "+
			"use: rondo fork %[3]s --with FILE", st.number, st.call.Role, tx.ID)
	}
	if source != nil || len(calls) > 0 {
		tx.emit(schemas.Event{Type: schemas.ThreadRepinned, Source: source, Inputs: inputs, Calls: calls})
	}
	return nil
}

// unfitStep returns an open step that cannot take its role's new call.
func (s *State) unfitStep(calls []schemas.Call) *step {
	for _, st := range s.open {
		for _, call := range calls {
			if call.Role == st.call.Role && !st.fits(st.inPlace(call)) {
				return st
			}
		}
	}
	return nil
}

// inPlace returns what the step would be asked if its role's call were this one.
func (st *step) inPlace(call schemas.Call) *schemas.Call {
	if st.parent != nil && st.parent.call.Each != nil {
		call.Each = nil
	}
	return new(placed(call, st.call))
}

// fits reports whether the step can go on with another call.
func (st *step) fits(call *schemas.Call) bool {
	return (call.Each == nil) == (st.call.Each == nil) && (call.Kind == st.call.Kind || call.Kind.Dispatched() && st.call.Kind.Dispatched())
}

// repin gives a step its role's mended call. What depends on the facts waits for a moderator.
// A group keeps its members and its list.
func (s *State) repin(st *step, newFile bool) {
	mended := s.repinned[st.call.Role]
	switch {
	case isGroup(st.call):
	case mended == nil || mended.Template || len(mended.Reads) > 0 || mended.Kind == schemas.RoleWorkflow || !st.fits(st.inPlace(*mended)):
		st.stale = st.stale || mended != nil || newFile
		s.anyStale = s.anyStale || st.stale
	default:
		st.call = st.inPlace(*mended)
	}
}

// OpenCall returns what a step asks now, or nil unless it is open.
func (s *State) OpenCall(number int) *schemas.Call {
	if st := s.open[number]; st != nil {
		return st.call
	}
	return nil
}

// Pinned returns what a role is asked, given what the pinned file asks of it.
func (s *State) Pinned(call schemas.Call) schemas.Call {
	if mended := s.repinned[call.Role]; mended != nil {
		return *mended
	}
	return call
}

// Repinned returns the calls that stand in for those of the pinned file.
func (s *State) Repinned() []schemas.Call {
	var calls []schemas.Call
	for _, role := range slices.Sorted(maps.Keys(s.repinned)) {
		calls = append(calls, *s.repinned[role])
	}
	return calls
}

// OpenRoles returns the roles of the steps that are queued, in flight or waiting.
func (s *State) OpenRoles() []string {
	var roles []string
	for _, st := range s.open {
		roles = append(roles, st.call.Role)
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

func (s *State) applyRepinned(e *schemas.Event) error {
	if s.unfitStep(e.Calls) != nil {
		return errors.New("an open step cannot change between a person and a worker")
	}
	if e.Source != nil {
		s.Start = new(*s.Start)
		s.Start.Source, s.Start.Args, s.repinned = *e.Source, *cmp.Or(e.Inputs, &s.Start.Args), nil
	}
	for i := range e.Calls {
		put(&s.repinned, e.Calls[i].Role, &e.Calls[i])
	}
	for _, st := range s.open {
		s.repin(st, e.Source != nil)
	}
	for _, st := range s.setAside {
		s.repin(st, e.Source != nil)
	}
	s.cache = cache{}
	return nil
}
