package script

import (
	"slices"

	"github.com/rondo/rondo/internal/decide/script/internal/vm"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// takeBack pauses a script that died of a refusal, in such a way that a resume
// finds it just before that refusal. Everything up to there is in the log or tx.
func (p *player) takeBack(tx *thread.Tx, refusal *vm.Refusal) {
	void := p.outputs[min(refusal.Outputs, len(p.outputs)):]
	// A resume with a higher budget can come between a refusal and the death.
	// What was then paid for is waited for, and kept.
	if slices.ContainsFunc(void, func(out output) bool {
		return out.kind == schemas.StepOpened && p.steps[out.id].open && p.steps[out.id].call.Kind == schemas.RoleAgent
	}) {
		return
	}
	for _, out := range void {
		p.undo(tx, out, refusal)
	}

	rewind := &schemas.Rewind{Refusal: refusal.Number, Outputs: refusal.Outputs}
	for _, in := range p.inputs[refusal.Inputs:] {
		if in.Kind == vm.Refused && in.ID <= refusal.Steps {
			rewind.Steps = append(rewind.Steps, in.ID)
		}
	}
	slices.Sort(rewind.Steps)
	rewind.Steps = slices.Compact(rewind.Steps)
	tx.Drain(schemas.Stop{Status: schemas.Paused, Reason: schemas.ReasonBudget, Rewind: rewind})
	if !p.now.OverBudget() { // The resume that it needs has come already.
		tx.Resume(schemas.Limits{}, tx.Route)
	}
}

// undo takes away the effect of a recorded output that is about to be void.
func (p *player) undo(tx *thread.Tx, out output, refusal *vm.Refusal) {
	switch out.kind {
	case schemas.StepOpened:
		if st := p.steps[out.id]; st.open {
			_ = tx.CancelStep(out.id) // It refuses only a step that is not open.
		} else if st.result != nil {
			tx.Offer(schemas.Kept{Key: thread.CallKey(&st.call), Content: st.result.Content, Meta: st.result.Meta})
		}
	case schemas.TimerSet:
		if out.id > refusal.Timers {
			tx.ClearTimer(out.id)
		}
	case schemas.TimerCleared:
		if out.id <= refusal.Timers {
			set := slices.IndexFunc(p.outputs, func(o output) bool { return o.kind == schemas.TimerSet && o.id == out.id })
			tx.SetTimer(out.id, max(0, p.outputs[set].due-tx.Now()))
		}
	}
}
