package workflowtest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// playOne lets one stand-in play, in the thread or in one of its children. It reports false
// if none has anything to do.
func (t *Thread) playOne(ctx context.Context) (played bool, err error) {
	if flights := t.state.InFlight(); len(flights) > 0 {
		return true, t.work(ctx, flights[0])
	}
	for _, step := range t.state.Children() {
		if played, err := t.children[step].playOne(ctx); played || err != nil {
			return played, err
		}
	}
	for _, step := range t.waits {
		if !t.live() || !t.state.Unfinished(step) || t.state.Ending() && step <= t.frozen {
			continue
		}
		if err := t.answer(ctx, step); !errors.Is(err, errNoReplies) && !errors.Is(err, ErrTimeout) {
			return true, err
		}
	}
	return false, nil
}

// answer does the part of a person, or of whoever sends an event.
func (t *Thread) answer(ctx context.Context, number int) error {
	call, s := t.calls[number], t.state
	play := t.runner.handlers[address{s.Workflow, call.Role}]
	if play == nil {
		return errNoReplies
	}
	result, err := play(workflow.WithStep(ctx, t.step(number)), t.chain(nil))
	tx := t.begin()
	if err == nil && call.Kind == schemas.RoleEvent {
		err = tx.Send(schemas.Sent{Name: call.Event, Content: schemas.Inline(result.Content), Meta: schemas.Inline(string(result.Meta))}, nil)
	} else if err == nil {
		err = tx.Answer(number, result.Content, string(result.Meta))
	}
	if err != nil {
		return fmt.Errorf("the answer to step %d (%s): %w", number, call.Role, err)
	}
	if tx.Status == schemas.Waiting {
		tx.Resume(schemas.Limits{}, tx.Route)
	}
	t.record(tx)
	return nil
}

func (t *Thread) step(number int) workflow.Step {
	call, s := t.calls[number], t.state
	if t.inputs == nil {
		t.inputs = json.RawMessage(cmp.Or(s.Start.Args.Text, "{}"))
	}
	step := workflow.Step{
		Thread: s.ID, Workflow: s.Workflow, Role: call.Role, Number: number, Attempt: 1, Round: s.Round, MaxRounds: s.Limits.MaxRounds,
		Inputs: t.inputs, Index: call.Index,
	}
	if !call.Item.IsZero() {
		step.Item = json.RawMessage(call.Item.Text)
	}
	return step
}

// work does a worker's part. After an error the dispatch is still open, so a
// resume runs it again.
func (t *Thread) work(ctx context.Context, dispatch int) error {
	_, sig := t.state.Signal(schemas.DefaultPrefix, dispatch)
	play := t.runner.handlers[address{sig.Workflow, sig.Role}]
	if play == nil {
		return fmt.Errorf("step %d (%s): nothing plays this role; use Handle or Reply", sig.Step, sig.Role)
	}
	output, step := &text.Tail{Limit: schemas.MaxOutput}, t.step(sig.Step)
	step.Attempt, step.LastError, step.Interrupted, step.Output = sig.Attempt, sig.LastError, sig.Interrupted, output
	roleCtx, cancel := context.WithCancel(workflow.WithStep(ctx, step))
	defer cancel()
	timeout := time.Duration(sig.TimeoutMs) * time.Millisecond
	if timeout > 0 {
		roleCtx, cancel = context.WithTimeout(roleCtx, timeout)
		defer cancel()
	}
	result, err := play(roleCtx, t.chain(sig.Sees))
	attempt := schemas.Attempt{Usage: result.Usage, Output: output.String()}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errNoReplies):
		return fmt.Errorf("step %d (%s): %w", sig.Step, sig.Role, err)
	case roleCtx.Err() != nil || errors.Is(err, ErrTimeout):
		err, attempt.Failure = fmt.Errorf("%w after %s", ErrTimeout, timeout), schemas.FailureTimeout
	}
	if err != nil {
		attempt.Outcome, attempt.Error = schemas.OutcomeFailed, err.Error()
		if marked, ok := errors.AsType[*workflow.Error](err); ok {
			attempt.Outcome, attempt.RetryAfterMs = cmp.Or(marked.Outcome, attempt.Outcome), marked.RetryAfter.Milliseconds()
		}
	}
	tx := t.begin()
	defer t.record(tx)
	return tx.Report(ctx, dispatch, &schemas.Result{Content: schemas.Inline(result.Content), Meta: schemas.Inline(string(result.Meta)), Attempt: attempt})
}

// chain returns a copy, so that a role cannot change what the test asserts on. With sees, it
// has only the newest message of each of those roles.
func (t *Thread) chain(sees []string) (chain []workflow.Message) {
	seen := map[string]bool{}
	for _, m := range slices.Backward(t.Messages) {
		if sees == nil || slices.Contains(sees, m.Role) && !seen[m.Role] {
			seen[m.Role], m.Meta = true, bytes.Clone(m.Meta)
			chain = append(chain, m)
		}
	}
	slices.Reverse(chain)
	return chain
}
