package thread

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/oklog/ulid/v2"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// A step of the kind workflow is served by a child thread, with a log of its own. No write
// spans both logs. Steer brings the child in line with its caller, and See records in the
// caller what has become of the child. Either may be repeated at any time, so after a crash
// the next moderator only does both again.

// A child is a child thread that has been started, and has not been seen to finish.
type child struct {
	step   *step
	began  int  // the epoch at which it was started
	wanted bool // its step waits for it
	// stop is how it was last seen to have stopped, or nil if it is taken to be running.
	stop *schemas.Stop
}

// ChildID returns the ID of the thread that serves a step. It has its caller's time.
func ChildID(caller string, step int) string {
	id, _ := ulid.Parse(caller) // Only a test has another ID.
	sum := sha256.Sum256([]byte(caller + "/" + strconv.Itoa(step)))
	copy(id[6:], sum[:])
	return id.String()
}

// Pin keeps a workflow that the thread, or one of its children, may start as a child.
func (tx *Tx) Pin(p schemas.Pinned) {
	if old := tx.pinned[p.Key]; old == nil || old.Start.Source.Text.Hash() != p.Start.Source.Text.Hash() || !reflect.DeepEqual(old.Mended, p.Mended) {
		p.Mended = slices.Clone(p.Mended) // The store changes the Blobs of an event.
		tx.emit(schemas.Event{Type: schemas.WorkflowPinned, Pinned: &p})
	}
}

// Workflows returns the pinned workflows, in the order of their keys.
func (s *State) Workflows() (all []schemas.Pinned) {
	for _, key := range slices.Sorted(maps.Keys(s.pinned)) {
		all = append(all, *s.pinned[key])
	}
	return all
}

// Children returns, in order, the steps whose children have not been seen to finish.
func (s *State) Children() []int {
	if len(s.children) == 0 || s.Copied || s.Deleted {
		return nil
	}
	return slices.Sorted(maps.Keys(s.children))
}

// Called returns, in order, the steps for which a child has ever been started.
func (s *State) Called() []int { return slices.Sorted(maps.Keys(s.spentBy)) }

// HasCalled reports whether a child has ever been started for the step.
func (s *State) HasCalled(number int) bool {
	_, ok := s.spentBy[number]
	return ok
}

// Unfinished reports whether the step has no result, and a resume would go on with it.
func (s *State) Unfinished(number int) bool {
	return s.open[number] != nil || s.setAside[number] != nil
}

// CallerInbox returns the inbox of the moderator that holds this thread's caller, if it has one.
func (s *State) CallerInbox() string {
	switch {
	case s.CalledBy == "":
		return ""
	case s.Route.Private():
		return s.Route.Inbox
	}
	return s.grant.Inbox
}

func (tx *Tx) startChild(st *step) {
	var why string
	switch {
	case tx.pinned[st.call.Workflow] == nil:
		why = fmt.Sprintf("the workflow %q was not pinned when the thread started", st.call.Workflow)
	case tx.Start.Caller != nil && tx.Start.Caller.Depth >= schemas.MaxNesting:
		why = fmt.Sprintf("its child would be over the limit of %d for the depth of child threads; let the workflow repeat by a route", schemas.MaxNesting)
	default:
		tx.emit(schemas.Event{Type: schemas.ChildStarted, Step: st.number, Text: ChildID(tx.ID, st.number)})
		tx.again = tx.again || len(tx.queue) > 0 && tx.Limits.Concurrency > 0 // It has left its place in the window.
		return
	}
	tx.again = true
	tx.fail(st, &schemas.Attempt{Outcome: schemas.OutcomePermanent, Error: why})
}

// Spending returns what the thread and its children have consumed.
func (s *State) Spending() schemas.Spending { return schemas.Spending{Usage: s.Usage, Budget: s.spent} }

func (s *State) limited() bool { return s.Limits.Budget > 0 || s.Limits.MaxCost > 0 }

// awaitsGrant reports whether a child must start nothing until its caller has counted what it has
// spent. So children that share a limit overshoot it only by the roles that are running.
func (s *State) awaitsGrant() bool {
	return s.CalledBy != "" && s.limited() && s.ending == nil && s.grant.Counted != s.Spending()
}

// childrenRunning reports whether any child is taken to be running.
func (s *State) childrenRunning() bool {
	for _, c := range s.children {
		if c.stop == nil {
			return true
		}
	}
	return false
}

// pausedByChild returns the pause that a thread takes over from its children, if any.
func (s *State) pausedByChild() (pause *schemas.Stop) {
	for _, number := range s.Children() {
		switch c := s.children[number]; {
		case c.stop == nil || c.stop.Status != schemas.Paused:
		case pause == nil:
			pause = new(*c.stop)
			if pause.Reason != schemas.ReasonBudget || pause.Error != "" { // That limit is the caller's too.
				pause.Error = c.step.failureText("is paused", &schemas.Attempt{
					Error: "its thread " + ChildID(s.ID, number) + " is paused" + text.Why(string(pause.Reason), pause.Error),
				})
			}
		default:
			pause.Due = sooner(pause.Due, c.stop.Due)
		}
	}
	return pause
}

func (s *State) applyChildStarted(e *schemas.Event) error {
	st := s.own[e.Step]
	if st == nil || !st.is(schemas.RoleWorkflow) || s.pinned[st.call.Workflow] == nil {
		return fmt.Errorf("step %d cannot start a child", e.Step)
	}
	s.dequeue(st)
	s.epoch++
	st.due = 0
	put(&s.children, e.Step, &child{step: st, began: s.epoch, wanted: true})
	put(&s.spentBy, e.Step, s.spentBy[e.Step])
	return nil
}
