package moderator

import (
	"context"

	"github.com/rondo/rondo/schemas"
)

// withdrawOverBudget takes back a script's dispatches that still wait for a worker
// once its budget is spent, so that only agents that are running can overshoot.
// They become queued calls again, which the state machine refuses.
func (t *attended) withdrawOverBudget(ctx context.Context) error {
	m, state := t.m, t.state
	// A run has a slot for each dispatch, so none of its signals waits.
	if state.Kind != schemas.KindScript || !state.Active() || !state.OverBudget() || state.Route.Private() {
		return nil
	}
	places := map[int]uint64{}
	for _, dispatch := range state.InFlight() {
		subject, _ := state.Signal(m.bus.Prefix(), dispatch)
		signal, err := m.bus.Last(ctx, m.bus.Prefix().QueueStream(), subject)
		if err != nil {
			return err
		}
		if signal != nil {
			places[dispatch] = signal.Seq
		}
	}
	if len(places) == 0 {
		return nil
	}
	consumer, err := m.bus.ConsumerInfo(ctx, schemas.RoleConsumer(state.Route.Queue, schemas.AgentRole))
	if err != nil || consumer == nil {
		return err
	}
	var untaken []int
	var reports []report
	for _, dispatch := range state.InFlight() {
		if places[dispatch] <= consumer.Delivered.Stream {
			continue
		}
		// The signal may be a copy of one that the queue lost while its role ran.
		if holder, err := m.store.Holder(ctx, t.id, dispatch); err != nil {
			return err
		} else if holder == nil {
			untaken = append(untaken, dispatch)
			reports = append(reports, report{dispatch: dispatch, result: schemas.Result{
				Attempt: schemas.Attempt{Outcome: schemas.OutcomeStopped, Error: "the budget was spent before a worker took it"},
			}})
		}
	}
	if len(reports) == 0 {
		return nil
	}
	if err := t.advanceFully(ctx, reports); err != nil {
		return err
	}
	return m.store.Recall(ctx, t.id, untaken) // A worker that took one just now stops it.
}
