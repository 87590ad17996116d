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
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// A Thread is how one run stands.
type Thread struct {
	Status schemas.Status
	// Reason says why the thread is paused, and Error why it failed.
	Reason schemas.Reason
	Error  string
	// Path lists the role of each result, in order.
	Path []string
	// Messages is the chain, from the prompt on, and Result its last content.
	Messages []workflow.Message
	Result   string
	// Decisions are the moderator's answers, with their reasons.
	Decisions []schemas.Decision
	// Attempts are the calls of roles other than people, with those that failed.
	Attempts []Attempt
	Usage    workflow.Usage
	// Waited is the virtual time that went on back-off.
	Waited time.Duration

	runner *Runner
	state  *thread.State
	now    int64
	open   workflow.Step // the newest step; a moderated thread has one at a time
}

// An Attempt is one call of a role.
type Attempt struct {
	Role string
	Step int
	// Outcome is schemas.OutcomeDone if the call gave the step's result.
	Outcome schemas.Outcome
	Error   string
	// Output is the end of what the role wrote to its step's Output.
	Output string
}

// The virtual clock starts where that of testing/synctest does.
var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

// Run starts a thread and returns it once it stops. A thread that fails is not
// an error. The error says that the test could not go on: ctx ended, a role had
// no stand-in or no replies left, or a person's answer was refused.
func (r *Runner) Run(ctx context.Context, prompt string) (*Thread, error) {
	r.threads++
	t := &Thread{runner: r, state: thread.New(fmt.Sprintf("%026d", r.threads)), now: epoch}
	if err := schemas.CheckSize("the prompt", len(prompt)); err != nil {
		return t, err
	}
	tx := t.state.Begin(t.now)
	start := schemas.Start{Workflow: r.def.Name(), Kind: schemas.KindGo}
	tx.Create(start, prompt, r.Limits, schemas.SharedRoute(start.Kind, start.Workflow))
	return t, t.drive(ctx, tx)
}

// Resume continues a thread that has not completed, with the Runner's present
// stand-ins and limits. Its error is like that of [Runner.Run].
func (t *Thread) Resume(ctx context.Context) error {
	tx := t.state.Begin(t.now)
	tx.Resume(t.runner.Limits, t.state.Route)
	return t.drive(ctx, tx)
}

func (t *Thread) drive(ctx context.Context, tx *thread.Tx) error {
	for {
		// A moderated thread never asks to be advanced twice.
		if _, err := tx.Advance(thread.Moderated(t.runner.def)); err != nil {
			return err
		}
		t.record(tx)
		if t.Status != schemas.Running && t.Status != schemas.Waiting {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if due := t.state.Due(); due > t.now {
			t.now = due
		}
		tx = t.state.Begin(t.now)
		var err error
		if t.Status == schemas.Waiting {
			if err = t.answer(ctx, tx); errors.Is(err, errNoReplies) {
				return nil
			}
		} else if flights := t.state.InFlight(); len(flights) > 0 {
			err = t.work(ctx, tx, flights[0])
		}
		if err != nil {
			return err
		}
	}
}

func (t *Thread) answer(ctx context.Context, tx *thread.Tx) error {
	play := t.runner.handlers[t.open.Role]
	if play == nil {
		return errNoReplies
	}
	step := t.open
	step.MaxRounds = tx.Limits.MaxRounds
	result, err := play(workflow.WithStep(ctx, step), t.chain())
	if err == nil {
		err = tx.Answer(step.Number, result.Content, string(result.Meta))
	}
	if err != nil {
		return fmt.Errorf("the answer to step %d (%s): %w", step.Number, step.Role, err)
	}
	tx.Resume(schemas.Limits{}, tx.Route)
	return nil
}

// work does a worker's part. After an error the dispatch is still open, so a
// resume runs it again.
func (t *Thread) work(ctx context.Context, tx *thread.Tx, dispatch int) error {
	_, sig := tx.Signal(schemas.DefaultPrefix, dispatch)
	play := t.runner.handlers[sig.Role]
	if play == nil {
		return fmt.Errorf("step %d (%s): nothing plays this role; use Handle or Reply", sig.Step, sig.Role)
	}
	output := &text.Tail{Limit: schemas.MaxOutput}
	roleCtx, cancel := context.WithCancel(workflow.WithStep(ctx, workflow.Step{
		Thread: sig.Thread, Workflow: sig.Workflow, Role: sig.Role, Number: sig.Step, Attempt: sig.Attempt,
		Round: sig.Round, MaxRounds: sig.MaxRounds, LastError: sig.LastError, Interrupted: sig.Interrupted, Output: output,
	}))
	defer cancel()
	timeout := time.Duration(sig.TimeoutMs) * time.Millisecond
	if timeout > 0 {
		roleCtx, cancel = context.WithTimeout(roleCtx, timeout)
		defer cancel()
	}
	result, err := play(roleCtx, t.chain())
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errNoReplies):
		return fmt.Errorf("step %d (%s): %w", sig.Step, sig.Role, err)
	case roleCtx.Err() != nil:
		err = fmt.Errorf("timed out after %s", timeout)
	}
	attempt := schemas.Attempt{Usage: result.Usage, Output: output.String()}
	if err != nil {
		attempt.Outcome, attempt.Error = schemas.OutcomeFailed, err.Error()
		if marked, ok := errors.AsType[*workflow.Error](err); ok {
			attempt.Outcome, attempt.RetryAfterMs = cmp.Or(marked.Outcome, attempt.Outcome), marked.RetryAfter.Milliseconds()
		}
	}
	return tx.Report(ctx, dispatch, &schemas.Result{Content: schemas.Inline(result.Content), Meta: schemas.Inline(string(result.Meta)), Attempt: attempt})
}

// chain returns a copy, so that a role cannot change what the test asserts on.
func (t *Thread) chain() []workflow.Message {
	chain := slices.Clone(t.Messages)
	for i := range chain {
		chain[i].Meta = bytes.Clone(chain[i].Meta)
	}
	return chain
}

// record stands in for the log.
func (t *Thread) record(tx *thread.Tx) {
	s := t.state
	s.Stamp(&schemas.Record{Seq: s.Seq + 1, Time: tx.Now(), Events: tx.Events()})
	for _, e := range tx.Events() {
		if e.Decision != nil {
			t.Decisions = append(t.Decisions, *e.Decision)
		}
		if e.Call != nil {
			t.open = workflow.Step{Thread: s.ID, Workflow: s.Workflow, Role: e.Call.Role, Number: e.Step, Attempt: 1, Round: len(t.Path)}
		}
		if a := e.Attempt; a != nil {
			t.Attempts = append(t.Attempts, Attempt{Role: t.open.Role, Step: e.Step, Outcome: a.Outcome, Error: a.Error, Output: a.Output})
		}
		if m := e.Message; m != nil {
			meta := json.RawMessage(cmp.Or(m.Meta.Text, "{}"))
			t.Messages = append(t.Messages, workflow.Message{Role: m.Role, Content: m.Content.Text, Meta: meta, Timestamp: m.Timestamp})
			t.Result = m.Content.Text
		}
		if e.Type == schemas.StepFinished {
			t.Path = append(t.Path, e.Message.Role)
		}
	}
	t.Status, t.Reason, t.Error, t.Usage = s.Status, s.Reason, s.Error, s.Usage
	t.Waited = time.Duration(t.now-epoch) * time.Millisecond
}
