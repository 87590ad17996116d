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

// errCutShort says that the log may have dispatches that nobody has signalled.
var errCutShort = errors.New("only part of a long change was written")

// pass brings one thread as far as it can go: it takes in results, decides,
// appends, publishes the signals, and only then acks. If we die in between, the
// redelivered result makes the next moderator publish them again.
func (t *attended) pass(ctx context.Context, w *work) error {
	if t.stale(w) {
		err := t.catchUp(ctx, w.until)
		// A replica that has a nudge's record may lack the later one that a result answers.
		if err == nil && w.until != 0 && slices.ContainsFunc(w.reports, func(r report) bool { return !t.state.Knows(r.dispatch) }) {
			err = t.catchUp(ctx, 0)
		}
		if err != nil {
			return err
		}
	}
	if t.state.Route.Inbox != t.m.inbox {
		return t.forward(ctx, w)
	}
	if t.contended && t.fallback == nil {
		t.fallback = t.state.Clone()
	}
	var found recovery
	if w.recover && t.state.Active() {
		var err error
		if found, err = t.recover(ctx, w); err != nil {
			return err
		}
	}
	reports := append(slices.Clip(w.reports), found.reports...)
	if err := t.advanceFully(ctx, reports); err != nil {
		return err
	}
	if err := t.withdrawOverBudget(ctx); err != nil {
		return err
	}
	if err := found.finish(ctx, t); err != nil {
		return err
	}
	w.ack()
	t.receipts.owe(reports)
	return nil
}

// stale reports whether the cache may be behind the log in a way that a
// compare-and-set would not catch, or would catch only at the price of a reload.
func (t *attended) stale(w *work) bool {
	return t.state == nil || w.recover || w.refresh || t.contended && t.state.Kind == schemas.KindScript ||
		slices.ContainsFunc(w.reports, func(r report) bool { return !t.state.Expects(r.dispatch) })
}

func (t *attended) catchUp(ctx context.Context, until uint64) error {
	if t.state == nil {
		t.state = thread.New(t.id)
	}
	if t.decider == nil {
		t.decider = t.m.deciders.For(t.id)
	}
	err := t.m.store.ReadTo(ctx, t.id, t.state.Seq, until, func(rec *schemas.Record) error {
		if err := t.state.Apply(rec); err != nil {
			return err
		}
		t.decider.Observe(rec)
		return nil
	})
	if err == nil && (t.state.Start == nil || t.state.Deleted) {
		return fmt.Errorf("%w: %s", store.ErrNotFound, t.id)
	}
	return err
}

func (t *attended) advanceFully(ctx context.Context, reports []report) (err error) {
	for again := true; again && err == nil; reports = nil {
		again, err = t.advance(ctx, reports)
	}
	return err
}

// advance makes one change to the thread, and reports whether another must follow.
func (t *attended) advance(ctx context.Context, reports []report) (again bool, err error) {
	m, state := t.m, t.state
	if err := m.store.Fill(ctx, t.id, state.Needs()...); err != nil {
		return false, err
	}
	tx := state.Begin(store.Now())
	var roles map[int]string
	if m.opts.OnAttempt != nil {
		roles = make(map[int]string, len(reports))
	}
	for _, r := range reports {
		if role := state.Role(r.dispatch); roles != nil && role != "" {
			roles[r.dispatch] = role
		}
		if err := m.store.Report(ctx, tx, r.dispatch, r.result); err != nil {
			return false, err
		}
	}
	if again, err = tx.Advance(decide.In(ctx, t.decider)); err != nil {
		return false, err
	}
	before := state.Seq
	written, err := m.store.Append(ctx, tx)
	if err != nil && state.Seq != before {
		return false, fmt.Errorf("%w: %w", errCutShort, err)
	} else if err != nil {
		return false, err
	}
	for _, rec := range written {
		t.decider.Observe(rec)
	}
	t.tell(ctx, tx, roles)
	if err := m.store.Signal(ctx, state, tx.Issued(), false); err != nil {
		return false, err
	}
	return again, m.store.Recall(ctx, t.id, tx.Recalled())
}

// tell reports what was recorded to the log and to OnAttempt.
func (t *attended) tell(ctx context.Context, tx *thread.Tx, roles map[int]string) {
	m := t.m
	for _, e := range tx.Events() {
		if role := roles[e.Dispatch]; role != "" && e.Attempt != nil {
			m.opts.OnAttempt(tx.Workflow, role, e.Attempt)
		}
		switch {
		case m.opts.Route.Private() || !m.log.Enabled(ctx, slog.LevelInfo): // Its owner is watching.
		case e.Type == schemas.ThreadStopped:
			m.log.Info("thread stopped", "thread", t.id, "workflow", tx.Workflow, "status", tx.Status,
				"reason", tx.Reason, "round", tx.Round, "error", tx.Error)
		case e.Type == schemas.StepRequeued || e.Type == schemas.StepFailed:
			m.log.Info("step gave no result", "thread", t.id, "workflow", tx.Workflow, "step", e.Step,
				"outcome", e.Attempt.Outcome, "worker", e.Attempt.Worker, "error", e.Attempt.Error)
		}
	}
}

// forward hands on the results of a thread that has moved to another inbox.
func (t *attended) forward(ctx context.Context, w *work) error {
	for _, r := range w.reports {
		if t.state.Expects(r.dispatch) {
			if err := t.m.bus.Put(ctx, t.m.bus.Prefix().Result(t.state.Route.Inbox, t.id, r.dispatch), r.msg.Data); err != nil {
				return err
			}
		}
	}
	w.ack()
	return nil
}
