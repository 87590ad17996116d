package moderator

import (
	"context"
	"slices"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
)

// A recovery is what a look at a thread's open dispatches found.
type recovery struct {
	reports []report // results that no delivery will bring, and stranded dispatches
	litter  []string // subjects to purge once those are recorded
	lost    []int    // dispatches whose signals may not be in the queue
	ripe    int      // as in work
}

// recover accounts for every open dispatch.
func (t *attended) recover(ctx context.Context, w *work) (recovery, error) {
	m, state := t.m, t.state
	found := recovery{ripe: w.ripe}
	for _, dispatch := range state.InFlight() {
		signal, _ := state.Signal(m.bus.Prefix(), dispatch)
		stranded := state.Stranded(dispatch)
		if w.queued[signal] > 0 && !stranded || w.queued[m.bus.Prefix().Result(m.inbox, t.id, dispatch)] > 0 ||
			slices.ContainsFunc(w.reports, func(r report) bool { return r.dispatch == dispatch }) {
			continue
		}
		result, subject, err := m.store.Pending(ctx, t.id, dispatch)
		switch {
		case err != nil:
			return found, err
		case result != nil: // It may be in the inbox of a run that died, or with a moderator that did.
			found.reports = append(found.reports, report{dispatch: dispatch, result: *result})
			found.litter = append(found.litter, subject)
		case stranded:
			found.reports = append(found.reports, report{dispatch: dispatch, result: schemas.Result{
				Attempt: schemas.Attempt{Outcome: schemas.OutcomeStopped, Error: "the process that ran it was interrupted"},
			}})
		default:
			found.lost = append(found.lost, dispatch)
		}
		if stranded {
			found.litter = append(found.litter, signal)
		}
	}
	if len(found.lost) == 0 {
		return found, nil
	}
	// A result moves from the queue into the log, so looking in that order misses none.
	if err := t.catchUp(ctx, 0); err != nil {
		return found, err
	}
	if t.state.Route.Inbox != m.inbox {
		return found, bus.ErrConflict
	}
	return found, nil
}

// finish does the part of a recovery that must follow the append.
func (r *recovery) finish(ctx context.Context, t *attended) error {
	for _, subject := range r.litter {
		if err := t.m.bus.Purge(ctx, t.m.bus.Prefix().QueueStream(), subject, 0); err != nil {
			return err
		}
	}
	open := slices.DeleteFunc(r.lost, func(dispatch int) bool { return t.state.Role(dispatch) == "" })
	// The moderator that issued a dispatch may be about to publish it, unmarked. If we
	// got ahead of it by less than MaxDelay, no worker would know that for a repeat.
	if wait := 2 * schemas.MaxDelay; len(open) > 0 && !t.m.opts.Route.Private() && time.Since(time.UnixMilli(t.state.Updated)) < wait {
		if newest := slices.Max(open); r.ripe == 0 {
			time.AfterFunc(wait, func() {
				t.m.kick(t.id, func(w *work) { w.recover, w.queued, w.ripe = true, nil, max(w.ripe, newest) })
			})
		}
		open = slices.DeleteFunc(open, func(dispatch int) bool { return dispatch > r.ripe })
	}
	return t.m.store.Signal(ctx, t.state, open, true)
}
