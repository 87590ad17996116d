package moderator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// pass brings one thread as far as it can go: it takes in results, decides, appends,
// publishes the signals, and acks. If we die before the signals are out, a sweep finds
// that the bus has no trace of their dispatches, and publishes them.
func (t *threadRunner) pass(ctx context.Context, w *work) error {
	if err := t.refresh(ctx, w); err != nil {
		return err
	}
	if t.state.Route.Inbox != t.m.inbox {
		return t.redirect(ctx, w)
	}
	if err := t.readChildren(ctx, w); err != nil {
		return err
	}
	reports := w.reports
	if w.resumed {
		left, err := t.waitingResults(ctx)
		if err != nil {
			return err
		}
		reports = append(left, reports...)
	}
	err := t.change(ctx, func(tx *thread.Tx) error {
		withdrawn := startsNoMore(tx) && !w.refresh // By the pass that brought that about.
		for _, r := range reports {
			if err := t.report(ctx, tx, r); err != nil {
				return err
			}
		}
		for _, l := range w.lost {
			if err := t.abandon(ctx, tx, l.dispatch, schemas.OutcomeLost, l.why()); err != nil {
				return err
			}
		}
		for _, dispatch := range tx.Stranded() {
			if err := t.abandon(ctx, tx, dispatch, schemas.OutcomeStopped, "the process that ran it was interrupted"); err != nil {
				return err
			}
		}
		if withdrawn || !tx.Active() || tx.Ending() || !startsNoMore(tx) {
			return nil
		}
		return t.withdrawUnclaimed(ctx, tx)
	})
	if err == nil {
		err = t.tellCaller(ctx)
	}
	if err != nil {
		return err
	}
	for _, r := range reports {
		if r.msg == nil {
			err = errors.Join(err, t.m.queue.Remove(ctx, t.m.bus.Prefix().Result("*", t.id, r.dispatch)))
		}
	}
	w.ack()
	t.oweReceipts(reports)
	open := slices.DeleteFunc(slices.Clone(w.unsignalled), func(dispatch int) bool { return t.state.Role(dispatch) == "" })
	return errors.Join(err, t.m.pacer.Signal(ctx, t.state, open))
}

// abandon closes a dispatch whose worker is gone, and keeps as much of its transcript as was stored.
func (t *threadRunner) abandon(ctx context.Context, tx *thread.Tx, dispatch int, outcome schemas.Outcome, why string) error {
	transcript, err := t.m.store.ListedTranscript(ctx, t.id, dispatch)
	if err == nil {
		tx.Abandon(dispatch, outcome, why, transcript...)
	}
	return err
}

// refresh reads the log, if the cache may be behind it in a way that a compare-and-set
// would not catch, or would catch only at the price of reading it all again.
func (t *threadRunner) refresh(ctx context.Context, w *work) error {
	if t.state != nil && !w.refresh && !slices.ContainsFunc(w.reports, func(r report) bool { return !t.state.Expects(r.dispatch) }) {
		return nil
	}
	if t.state == nil {
		t.state, t.decider = thread.New(t.id), t.m.deciders.For(t.id)
	}
	until := w.until // A replica that has a nudge's record may lack a later one that other work is about.
	if len(w.reports) > 1 || len(w.lost)+len(w.unsignalled) > 0 {
		until = 0
	}
	err := t.m.store.ReadTo(ctx, t.id, t.state.Seq, until, func(rec *schemas.Record) error {
		if err := t.state.Apply(rec); err != nil {
			return err
		}
		t.decider.Observe(rec)
		w.resumed = w.resumed || slices.ContainsFunc(rec.Events, func(e schemas.Event) bool { return e.Type == schemas.ThreadResumed })
		return nil
	})
	if err == nil && t.state.Absent() {
		return fmt.Errorf("%w: %s", store.ErrNotFound, t.id)
	}
	return err
}

// waitingResults finds the results that no delivery may bring, since they wait in the inbox of
// a run that has ended.
func (t *threadRunner) waitingResults(ctx context.Context) (reports []report, err error) {
	awaited := slices.Concat(t.state.InFlight(), t.state.Unreported())
	if len(awaited) == 0 {
		return nil, nil
	}
	waiting, err := t.m.queue.Results(ctx, t.id)
	if err != nil {
		return nil, err
	}
	for _, dispatch := range slices.DeleteFunc(awaited, func(dispatch int) bool { return !waiting[dispatch] }) {
		result, err := t.m.queue.Result(ctx, t.id, dispatch)
		if err != nil {
			return nil, err
		} else if result != nil {
			reports = append(reports, report{dispatch: dispatch, result: *result})
		}
	}
	return reports, nil
}

// report fetches a result's content and gives it to tx. A result whose content
// cannot be had is a failed attempt.
func (t *threadRunner) report(ctx context.Context, tx *thread.Tx, r report) error {
	if !tx.Expects(r.dispatch) {
		return nil
	}
	result := &r.result
	err := t.m.store.Fill(ctx, t.id, &result.Content, &result.Meta)
	if errors.Is(err, store.ErrContent) || errors.Is(err, schemas.ErrLimit) {
		result.Content, result.Meta = schemas.Blob{}, schemas.Blob{}
		result.Attempt.Outcome, result.Attempt.Error = schemas.OutcomeFailed, err.Error()
	} else if err != nil {
		return err
	}
	return tx.Report(t.m.checks, r.dispatch, result)
}

func startsNoMore(tx *thread.Tx) bool { return tx.OverBudget() || tx.Draining() }

// withdrawUnclaimed takes back the dispatches that still wait for a worker or a pool, so that
// only roles that are running can overshoot a budget, or put off a pause.
func (t *threadRunner) withdrawUnclaimed(ctx context.Context, tx *thread.Tx) error {
	for _, dispatch := range tx.InFlight() {
		if claim, err := t.m.queue.Claimed(ctx, t.id, dispatch); err != nil {
			return err
		} else if claim == nil {
			tx.Withdraw(dispatch)
		}
	}
	return nil
}

// change applies edit to the thread, and then advances it for as long as that records more.
func (t *threadRunner) change(ctx context.Context, edit func(*thread.Tx) error) error {
	m, state := t.m, t.state
	for again := true; again; edit = nil {
		err := m.store.Fill(ctx, t.id, state.Needs()...)
		tx := state.Begin(m.bus.Now().UnixMilli())
		if err == nil && edit != nil {
			err = edit(tx)
		}
		if err == nil && state.Calls {
			err = t.family().See(ctx, tx)
		}
		if err == nil {
			again, err = tx.Advance(decide.In(ctx, t.decider))
		}
		if err == nil {
			err = t.commit(ctx, tx)
		}
		if err == nil && len(state.Children()) > 0 {
			var steered bool
			steered, err = t.family().Steer(ctx, state)
			again = again || steered || len(tx.Events()) > 0
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// commit appends a change to the log, and only then tells the workers.
func (t *threadRunner) commit(ctx context.Context, tx *thread.Tx) error {
	written, err := t.m.store.Append(ctx, tx)
	if err != nil {
		return err
	}
	for _, rec := range written {
		t.decider.Observe(rec)
	}
	t.logEvents(ctx, tx)
	if err := t.m.pacer.Signal(ctx, tx.State, tx.Issued()); err != nil {
		return err
	}
	return t.m.queue.Recall(ctx, t.id, tx.Recalled())
}

// fail stops a thread that cannot go on because stored content is gone.
func (t *threadRunner) fail(ctx context.Context, w *work, cause error) error {
	if err := t.refresh(ctx, w); err != nil {
		return err
	}
	tx := t.state.Begin(t.m.bus.Now().UnixMilli())
	for tx.Active() { // The second time ends an ending, which could not get past that either.
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: cause.Error()})
	}
	return t.commit(ctx, tx)
}

// logEvents reports what was recorded to the log and to OnAttempt.
func (t *threadRunner) logEvents(ctx context.Context, tx *thread.Tx) {
	m := t.m
	if m.opts.OnAttempt != nil {
		for _, a := range tx.Attempts() {
			m.opts.OnAttempt(tx.Workflow, a.Role, a.Attempt)
		}
	}
	for _, e := range tx.Events() {
		switch {
		case m.private || !m.log.Enabled(ctx, slog.LevelInfo): // Its owner is watching.
		case e.Type == schemas.ThreadStopped:
			m.log.Info("thread stopped", "thread", t.id, "workflow", tx.Workflow, "status", tx.Status,
				"reason", tx.Reason, "round", tx.Round, "error", tx.Error)
		case e.Type == schemas.StepRequeued || e.Type == schemas.StepFailed:
			m.log.Info("step gave no result", "thread", t.id, "workflow", tx.Workflow, "step", e.Step,
				"outcome", e.Attempt.Outcome, "worker", e.Attempt.Worker, "error", e.Attempt.Error)
		}
	}
}

// redirect hands on the results of a thread that has moved to another inbox.
func (t *threadRunner) redirect(ctx context.Context, w *work) error {
	for _, r := range w.reports {
		if r.msg != nil && t.state.Expects(r.dispatch) {
			if err := t.m.bus.Put(ctx, t.m.bus.Prefix().Result(t.state.Route.Inbox, t.id, r.dispatch), r.msg.Data); err != nil {
				return err
			}
		}
	}
	w.ack()
	return nil
}
