package thread

import (
	"slices"

	"github.com/rondo/rondo/schemas"
)

// mergerOf returns the role whose workers can merge the work of a step.
func (s *State) mergerOf(st *step) *schemas.ChildChange {
	if held := st.files.held; held != nil && held.Change.Child != nil {
		return held.Change.Child
	}
	return &schemas.ChildChange{Queue: schemas.SharedRoute(s.Kind, s.Workflow).Queue, Role: st.call.Role}
}

// taker returns the queue and the role whose workers are to take a step's dispatch.
func (s *State) taker(st *step) (queue, role string) {
	switch held := st.files.held; {
	case held != nil && s.Route.Private(): // Its process merges for any role.
		return s.Route.Queue, st.call.Role
	case held != nil && held.Change.Child != nil:
		return held.Change.Child.Queue, held.Change.Child.Role
	case st.call.Kind == schemas.RoleRemote:
		return schemas.Escape(s.Workflow), st.call.Role
	}
	return s.Route.Queue, st.call.Role
}

// Held returns the steps whose results wait for a merge, in the order in which those came.
func (s *State) Held() (steps []int) {
	for _, st := range s.files.held {
		steps = append(steps, st.number)
	}
	return steps
}

// nextHeld returns the held step that is to finish first, or nil.
func (s *State) nextHeld() *step {
	for _, st := range s.files.held {
		if !s.frozen(st) {
			return st
		}
	}
	return nil
}

// reportFiles takes in the report of a dispatch that ran no role, and reports whether it was one.
func (tx *Tx) reportFiles(st *step, dispatch int, r *schemas.Result, a *schemas.Attempt) bool {
	held := st.files.held
	switch {
	case a.Outcome != schemas.OutcomeDone || r.Base == nil && !r.Merged && held == nil:
		return false
	case st.dispatch != dispatch: // Another copy of the role, or a merge into files that may have changed since.
		a.RefusedContent, a.RefusedMeta = refusedPart(r.Content), refusedPart(r.Meta)
		tx.emit(schemas.Event{Type: schemas.StepNoted, Step: st.number, Dispatch: dispatch, Attempt: a})
	case r.Base != nil && st.files.finding && storedPacks(r.Base.Blobs()):
		e := schemas.Event{Type: schemas.FilesFound, Step: st.number, Dispatch: dispatch}
		if !tx.files.found {
			e.Base = r.Base
		}
		tx.emit(e)
	case r.Merged && held != nil && (a.Change == nil || a.Change.From == tx.files.name):
		change := a.Change
		a.Change, a.Session = nil, st.files.session
		tx.finishWith(st, held.Content, held.Meta, dispatch, a, change)
		tx.finishHeld()
	default:
		a.Outcome, a.Error = schemas.OutcomeMisconfigured, "its worker did not do what the signal asked of the thread's files; "+
			"upgrade that worker, or serve the role only with workers that use workspaces"
		tx.retryOrFail(st, a)
	}
	return true
}

// finishOrHold gives a step its result with its change, or holds both for a merge.
func (tx *Tx) finishOrHold(st *step, content, meta schemas.Blob, dispatch int, a *schemas.Attempt, c *schemas.Change) {
	if a != nil {
		a.Change = nil
	}
	// Only the finally role passes results that are held, since those wait for a resume.
	behind := slices.ContainsFunc(tx.files.held, func(other *step) bool { return other.tidies || !st.tidies })
	if c == nil || c.Branch != "" || !behind && !tx.files.needsMerge(c) {
		tx.finishWith(st, content, meta, dispatch, a, c)
		return
	}
	tx.emit(schemas.Event{
		Type: schemas.StepHeld, Step: st.number, Dispatch: dispatch, Attempt: a, Kept: &schemas.Kept{Content: content, Meta: meta, Change: c},
	})
}

func (tx *Tx) finishWith(st *step, content, meta schemas.Blob, dispatch int, a *schemas.Attempt, c *schemas.Change) {
	e := tx.finished(st, content, meta)
	e.Dispatch, e.Attempt, e.Change = dispatch, a, c
	tx.emit(e)
}

// finishHeld finishes the results that were held only so as not to pass an earlier one.
func (tx *Tx) finishHeld() {
	for st := tx.nextHeld(); st != nil; st = tx.nextHeld() {
		held := st.files.held
		if st.dispatch != 0 || tx.files.needsMerge(held.Change) {
			return
		}
		tx.finishWith(st, held.Content, held.Meta, 0, nil, held.Change)
	}
}

// dispatchMerge issues the next merge. It costs nothing, so no limit holds it back.
func (tx *Tx) dispatchMerge() {
	if st := tx.nextHeld(); st != nil && st.dispatch == 0 {
		tx.emit(schemas.Event{Type: schemas.StepDispatched, Step: st.number, Dispatch: tx.dispatches + 1})
	}
}

// keepLoser puts the result that lost a conflict into the attempt, where a failed attempt has its own.
func (st *step) keepLoser(a *schemas.Attempt) {
	if held := st.files.held; held != nil && a.Outcome.UsesAttempt() {
		a.RefusedContent, a.RefusedMeta = held.Content, held.Meta
		if held.Change.Child == nil {
			a.Change = held.Change
		} else { // Another attempt would only find the child completed.
			a.Outcome = schemas.OutcomePermanent
		}
	}
}
