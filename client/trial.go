package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"

	"github.com/oklog/ulid/v2"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// trialID is the same in each run of a backtest, so that the next finds what a killed one began.
func (b *Backtest) trialID(p *pastStep) string {
	var id ulid.ULID
	_ = id.SetTime(uint64(b.stored.CreatedAt)) // It is a time of this era.
	sum := sha256.Sum256([]byte(b.ID + p.key()))
	copy(id[6:], sum[:])
	return id.String()
}

// try runs one step and stores its result. A step that cannot be run has the reason as its result.
func (b *Backtest) try(ctx context.Context, p *pastStep, limits Limits) (BacktestResult, error) {
	results := b.c.backtestResults(b.ID, p.thread)
	if done, err := results.Get(ctx, p.key()); done != nil || err != nil { // Another run has ended since the plan.
		return *cmp.Or(done, new(BacktestResult)), err
	}
	result, id := BacktestResult{ID: p.thread, Round: p.round, Step: p.step}, b.trialID(p)
	result.Recorded.Meta = json.RawMessage("{}")
	var now *schemas.Decision
	log, parent, err := b.c.wholeLog(ctx, p.thread)
	if err == nil {
		result.Recorded, err = p.answer(ctx, log)
	}
	if err == nil {
		err = b.startTrial(ctx, id, p, &fork{ForkOptions: ForkOptions{Limits: limits}, log: log, parent: parent, now: b.c.now()})
	}
	if err == nil {
		result.Now, now, err = b.awaitTrial(ctx, id)
	}
	if errors.Is(err, ErrRefused) || errors.Is(err, ErrNotFound) {
		result.Now = BacktestAnswer{Meta: json.RawMessage("{}"), Error: err.Error()}
	} else if err != nil {
		return result, err
	}
	if result.Now.Error = text.Ends(result.Now.Error, 4<<10); now == nil {
		result.Now.Next = "error: " + result.Now.Error
	}
	result.Differs = now == nil || now.To != p.decision.To // The wording of a failure takes a thread nowhere else.
	if err := results.Put(ctx, p.key(), result); err != nil {
		return result, err
	}
	return result, b.tidy(ctx, id, p)
}

// tidy removes a trial whose result is stored, and that too if its thread was removed meanwhile.
func (b *Backtest) tidy(ctx context.Context, id string, p *pastStep) error {
	state, err := b.c.store.Load(ctx, p.thread)
	if errors.Is(err, ErrNotFound) || err == nil && state.Deleted {
		_, err = b.c.backtestResults(b.ID, p.thread).Delete(ctx, p.key())
	}
	if err = cmp.Or(err, b.c.removeTrial(ctx, id)); err == nil {
		_, err = b.c.store.Dependents(p.thread).Delete(ctx, id)
	}
	return err
}

// startTrial sets a trial going, which it makes unless an earlier run has.
func (b *Backtest) startTrial(ctx context.Context, id string, p *pastStep, f *fork) (err error) {
	f.At, f.With, f.trial = new(p.round-1), &b.opts.With, true
	if f.Route = schemas.SharedRoute(schemas.KindFile, f.With.Name); b.opts.Routes != nil {
		if f.Route, err = b.opts.Routes(p.workspace); err != nil {
			return err
		}
	}
	state, err := b.c.store.Load(ctx, id)
	switch {
	case errors.Is(err, ErrNotFound):
		err = b.makeTrial(ctx, id, p, f)
	case err != nil:
	case state.Partial || state.Deleted:
		err = cmp.Or(b.c.removeTrial(ctx, id), b.makeTrial(ctx, id, p, f))
	case state.Status == schemas.Failed: // That is its result.
		return nil
	}
	if err == nil {
		err = b.c.Resume(ctx, id, ResumeOptions{Route: f.Route, Limits: Limits{MaxCost: f.Limits.MaxCost}})
	}
	if errors.Is(err, ErrRunning) {
		return pausedTrial("a step of an earlier run is still running elsewhere")
	}
	return err
}

func (b *Backtest) makeTrial(ctx context.Context, id string, p *pastStep, f *fork) error {
	f.parent.Limits = Limits{} // Its budget and deadline were for the whole thread.
	stubs, err := p.stubs(ctx, f.log)
	if err = cmp.Or(err, p.suits(b.opts.With, b.opts.Role), f.plan(ctx)); err == nil {
		err = b.c.planFiles(ctx, f)
	}
	if err == nil {
		err = b.c.store.Dependents(p.thread).Put(ctx, id, struct{}{})
	}
	if err != nil {
		return err
	}
	f.start.Backtest, f.start.Only, f.start.Stubs, f.start.Finally = b.ID, p.top, stubs, ""
	f.notes, f.sent = f.notes[:min(p.notes, len(f.notes))], nil
	tx := thread.New(id).Begin(b.c.now())
	f.create(tx)
	return b.c.copy(ctx, f.log, &tx.Summary, schemas.Record{Time: tx.Now(), Events: tx.Events()}, map[string]bool{})
}

func (b *Backtest) awaitTrial(ctx context.Context, id string) (answer BacktestAnswer, decision *schemas.Decision, err error) {
	t, err := b.c.Wait(ctx, id)
	if err != nil {
		return answer, nil, err
	} else if !t.Status.Finished() {
		return answer, nil, pausedTrial("a step is " + string(t.Status) + text.Why(string(t.Reason), t.Error))
	}
	log, _, err := b.c.store.ReadLog(ctx, id)
	if err != nil {
		return answer, nil, err
	}
	p := new(pastStep)
	if steps := pastSteps(log, b.opts.Role); len(steps) > 0 {
		p = steps[0]
	}
	answer, err = p.answer(ctx, log)
	if p.decision == nil {
		answer.Error = cmp.Or(t.Error, "it was "+string(t.Status))
	} else if caught := t.Messages[len(t.Messages)-1]; p.message == nil {
		answer.Error = caught.Content
	}
	return answer, p.decision, err
}
