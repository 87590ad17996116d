package thread

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// ResultBlobs returns the Blobs of a child whose text See reads.
func (s *State) ResultBlobs() []*schemas.Blob {
	if s.Status != schemas.Completed {
		return nil
	}
	return unfetched([]*schemas.Blob{&s.Stopped.Result, &s.Stopped.Output})
}

// See records what is new in the child of a step: what it has spent, that it has stopped,
// and its result or failure. The stored Blobs in those events are the child's.
func (tx *Tx) See(number int, state *State) {
	before, called := tx.spentBy[number]
	if !called || tx.Copied || tx.Deleted || state.Start == nil && !state.Deleted {
		return
	}
	seen := schemas.Child{Spending: before}
	if now := state.Spending(); now.Budget >= before.Budget && now.Usage.InputTokens >= before.Usage.InputTokens && now.Usage.CostUSD >= before.Usage.CostUSD {
		seen.Spending, seen.Added = now, now.Usage.Plus(schemas.Usage{
			InputTokens: -before.Usage.InputTokens, OutputTokens: -before.Usage.OutputTokens, CostUSD: -before.Usage.CostUSD,
		})
	}
	c, changed := tx.children[number], seen.Spending != before
	if c != nil {
		seen.Stop = tx.childStop(c, state)
		if (seen.Stop == nil) != (c.stop == nil) || seen.Stop != nil && *seen.Stop != *c.stop {
			if changed = true; tx.Status == schemas.Waiting {
				tx.Resume(schemas.Limits{}, tx.Route)
			}
		}
		// The step ends first: a record that is cut in two may lose the rest, which is then made again.
		if seen.Stop != nil && seen.Stop.Status.Finished() {
			tx.settleChild(c, state, seen.Stop)
		}
	}
	if changed {
		tx.emit(schemas.Event{Type: schemas.ChildSeen, Step: number, Child: &seen})
	}
}

// childStop returns how a child has stopped, or nil if it is running or is about to be resumed.
func (s *State) childStop(c *child, state *State) *schemas.Stop {
	switch {
	case state.Deleted || state.Partial || state.CalledBy != s.ID:
		return &schemas.Stop{Status: schemas.Failed, Error: "its log is not whole; remove it with rondo rm, and resume"}
	case state.Reason == schemas.ReasonDamaged, state.Status == schemas.Completed:
	case state.Status == schemas.Running,
		state.Status.Finished() && c.wanted && state.grant.Epoch < c.began,
		state.Status == schemas.Paused && s.going() && s.outdated(c, state),
		!state.Status.Finished() && !c.wanted && state.ending == nil:
		return nil
	}
	return &schemas.Stop{Status: state.Status, Reason: state.Reason, Error: state.Error, Due: state.WakeAt}
}

// settleChild gives a step what its child has come to.
func (tx *Tx) settleChild(c *child, state *State, how *schemas.Stop) {
	st := c.step
	for timed := st; timed != nil; timed = timed.parent {
		if timed.deadline != 0 && timed.deadline < state.Updated {
			tx.Expire()
		}
	}
	switch {
	case tx.open[st.number] == nil || st.failure != nil || st.files.held != nil:
	case how.Status == schemas.Completed:
		tx.childDone(st, state)
	case !c.wanted:
	case how.Status == schemas.Cancelled:
		tx.fail(st, &schemas.Attempt{Outcome: schemas.OutcomePermanent, Error: fmt.Sprintf("its thread %s was cancelled", state.ID)})
	default:
		a := &schemas.Attempt{Outcome: schemas.OutcomeFailed, Error: text.Ends(fmt.Sprintf("in thread %s: %s", state.ID, how.Error), schemas.MaxOutput)}
		if failed := state.current; failed != nil && failed.failure != nil {
			a.Failure = failed.failure.Failure
		}
		tx.retryOrFail(st, a)
	}
}

// childDone gives a step the result of its child: the last message's content with the output
// as its meta, or a script's return value as text and, if that is an object, as meta.
func (tx *Tx) childDone(st *step, state *State) {
	r := schemas.Result{Content: state.Last.Content, Meta: schemas.Inline(state.Stopped.Output.Text)}
	if value := state.Stopped.Result.Text; !state.Kind.Moderated() {
		r.Content = schemas.Inline(value)
		if strings.HasPrefix(value, "{") {
			r.Meta = r.Content
		} else if strings.HasPrefix(value, `"`) {
			_ = json.Unmarshal([]byte(value), &r.Content.Text) // The script's engine wrote it.
		}
	}
	if err := tx.checkResult(context.Background(), st.call, &r); err != nil {
		tx.fail(st, &schemas.Attempt{Outcome: schemas.OutcomePermanent, Error: fmt.Sprintf("the result of thread %s: %v", state.ID, err)})
		return
	}
	tx.finishOrHold(st, r.Content, r.Meta, 0, nil, state.work())
}

func (s *State) applyChildSeen(e *schemas.Event) error {
	if !s.HasCalled(e.Step) {
		return fmt.Errorf("step %d has no child", e.Step)
	}
	s.spent += e.Child.Spending.Budget - s.spentBy[e.Step].Budget
	s.spentBy[e.Step] = e.Child.Spending
	if c := s.children[e.Step]; c != nil {
		if c.stop = e.Child.Stop; c.stop != nil && c.stop.Status.Finished() {
			delete(s.children, e.Step)
		}
	}
	return nil
}
