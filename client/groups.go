package client

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// place says in a new step what kind it is, and where it stands among the groups.
func (h *history) place(st *stepHistory, at int64) {
	call := st.call
	st.Kind, st.Group, st.Count, st.Finally = call.Kind, call.Group, len(call.Members), call.Finally
	if call.Each != nil {
		st.Kind, st.Count = KindEach, call.Each.Count
	} else {
		st.Event = call.Event
	}
	if !call.Item.IsZero() {
		st.Index = &call.Index
	}
	inherited := h.state.Kind.Moderated() && st.round < h.state.Start.ParentRound
	if (st.IsGroup() || !st.Kind.Dispatched()) && st.Kind != schemas.RoleHuman && !inherited {
		st.Attempts, st.StartedAt = 1, at
	}
}

// addValues takes the thread's inputs, output and ending from the events that have them.
func (h *history) addValues(ctx context.Context, e *schemas.Event) (err error) {
	switch {
	case e.Type == schemas.ThreadEnding:
		h.ending = e.Stop.Status
	case e.Start != nil && e.Start.Kind.Moderated():
		h.inputs, err = h.fetchJSON(ctx, e.Start.Args)
	case e.Inputs != nil:
		h.inputs, err = h.fetchJSON(ctx, *e.Inputs)
	case e.Type == schemas.ThreadStopped && e.Stop.Status.Finished():
		h.ending = ""
		h.output, err = h.fetchJSON(ctx, e.Stop.Output)
		for _, st := range h.steps {
			if st.Finally && !st.settled {
				st.settle()
				h.settleMembers(st)
			}
		}
	}
	return err
}

func (h *history) fetchJSON(ctx context.Context, blob schemas.Blob) (json.RawMessage, error) {
	whole, err := h.store.Fetch(ctx, h.state.ID, blob)
	if whole == "" {
		return nil, err
	}
	return json.RawMessage(text.ValidJSON(whole)), err
}

// addToOwnStep takes in the events of members, waits and children.
func (h *history) addToOwnStep(st *stepHistory, e *schemas.Event, at int64) {
	switch e.Type {
	case schemas.MemberFinished:
		st.Status, st.Error, st.result, st.settled = StepDone, "", e.Result, true
		st.Attempts, st.EndedAt = max(st.Attempts, 1), cmp.Or(st.EndedAt, at)
		h.settleMembers(st)
	case schemas.StepCaught:
		st.Status, st.Message, st.settled = StepFailed, len(h.messages)-1, true
		h.settleMembers(st)
	case schemas.StepReopened:
		st.Status, st.Error, st.Due, st.EndedAt = st.resting(), "", 0, 0
	case schemas.StepTimed:
		st.Due = e.Due
	case schemas.StepRevised:
		st.call = e.Call
		h.place(st, st.OpenedAt)
	case schemas.ChildStarted:
		st.Status, st.Child, st.childStop, st.Attempts, st.RetryAt = StepRunning, e.Text, "", st.failures+1, 0
		st.StartedAt, st.EndedAt = at, 0
	case schemas.ChildSeen:
		if st.childStop = ""; e.Child.Stop != nil {
			st.childStop = e.Child.Stop.Status
		}
		h.addUsage(st, e.Child.Added)
	}
}

// addUsage counts what a step has consumed, also in the groups that it is in.
func (h *history) addUsage(st *stepHistory, usage schemas.Usage) {
	for ; st != nil; st = h.step(st.Group) {
		st.Usage = st.Usage.Plus(usage)
	}
}

// settleMembers notes that no resume goes on with the members of a group that has ended.
func (h *history) settleMembers(group *stepHistory) {
	for _, number := range group.members {
		if st := h.step(number); !st.settled {
			st.settle()
			h.settleMembers(st)
		}
	}
}

func (st *stepHistory) settle() {
	if st.settled = true; st.Status != StepFailed {
		st.Status = StepSkipped
	}
}

// statusIn returns the step's status in a thread that has this one. The log shows a group
// or a child as running for as long as its step is open.
func (st *stepHistory) statusIn(thread schemas.Status) StepStatus {
	switch {
	case st.Status != StepRunning:
		return st.Status
	case thread == schemas.Waiting, st.childStop == schemas.Waiting:
		return StepWaiting
	case thread != schemas.Running, st.childStop != "":
		return StepQueued
	}
	return StepRunning
}

// describeMember fills in what a step has as a group, a member or a caller.
func (h *history) describeMember(ctx context.Context, st *stepHistory, t *Thread, d *StepDetail) (err error) {
	for _, number := range st.members {
		d.Members = append(d.Members, t.Steps[number-1])
	}
	if st.Finally {
		d.Decision = nil
	}
	if st.result != nil {
		result, err := h.store.Message(ctx, t.ID, st.result)
		if err != nil {
			return err
		}
		result.Meta = json.RawMessage(text.ValidJSON(string(result.Meta)))
		d.Result = &result
	}
	if d.Item, err = h.fetchJSON(ctx, st.call.Item); err == nil {
		d.Inputs, err = h.fetchJSON(ctx, st.call.Inputs)
	}
	return err
}
