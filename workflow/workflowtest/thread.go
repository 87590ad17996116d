package workflowtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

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
	// Path lists the role of each round, in order. A group or a caught failure is one round.
	Path []string
	// Messages is the chain, from the prompt on, and Result its last content.
	Messages []workflow.Message
	Result   string
	// Output is that of a workflow that has one, once it has completed.
	Output json.RawMessage
	// Children are the threads that it has called, in order.
	Children []*Thread
	// Decisions are the moderator's answers, with their reasons.
	Decisions []schemas.Decision
	// Attempts are the calls of the roles that a worker would play, with those that failed.
	Attempts []Attempt
	Usage    workflow.Usage
	// Waited is the virtual time that went on back-off, sleeps and timeouts.
	Waited time.Duration

	runner   *Runner
	state    *thread.State
	inputs   json.RawMessage // shared by its steps
	now      *int64          // shared with its children
	began    int64
	calls    map[int]*schemas.Call // by step
	children map[int]*Thread       // by step
	// waits are the open steps that a person or an event could end, and frozen is the last
	// step that was opened before the thread's ending began.
	waits  []int
	frozen int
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
	return r.RunWith(ctx, prompt, nil)
}

// RunWith is [Runner.Run] with inputs, which [workflow.Typed.Args] makes. It is an error if
// they do not fit the workflow.
func (r *Runner) RunWith(ctx context.Context, prompt string, args json.RawMessage) (*Thread, error) {
	r.threads++
	t := r.newThread(fmt.Sprintf("%026d", r.threads), new(epoch))
	args, err := r.def.Inputs(args)
	if err = cmp.Or(err, schemas.CheckSize("the prompt", len(prompt))); err != nil {
		return t, err
	}
	tx := t.begin()
	start := schemas.Start{Workflow: r.def.Name(), Kind: schemas.KindGo, Args: schemas.Inline(string(args))}
	tx.Create(start, prompt, r.Limits, schemas.SharedRoute(start.Kind, start.Workflow))
	return t, t.drive(ctx, tx)
}

func (r *Runner) newThread(id string, now *int64) *Thread {
	return &Thread{runner: r, state: thread.New(id), now: now, began: *now, calls: map[int]*schemas.Call{}, children: map[int]*Thread{}}
}

// Resume continues a thread that has not completed, with the Runner's present
// stand-ins and limits. Its error is like that of [Runner.Run]. A child goes on when its
// caller is resumed.
func (t *Thread) Resume(ctx context.Context) error {
	tx := t.begin()
	tx.Resume(t.runner.Limits, t.state.Route)
	return t.drive(ctx, tx)
}

// Cancel cancels a thread that has not finished, with its children, and runs the finally
// roles. Its error is like that of [Runner.Run].
func (t *Thread) Cancel(ctx context.Context) error {
	tx := t.begin()
	tx.Cancel()
	return t.drive(ctx, tx)
}

func (t *Thread) begin() *thread.Tx { return t.state.Begin(*t.now) }

// drive records a change, and then runs the thread and its children until it stops.
func (t *Thread) drive(ctx context.Context, tx *thread.Tx) (err error) {
	t.record(tx)
	for {
		for moved := true; moved; {
			if moved, err = t.moderate(); err != nil {
				return err
			}
		}
		if !t.live() {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if played, err := t.playOne(ctx); err != nil {
			return err
		} else if !played {
			due := t.due()
			if due <= *t.now {
				return nil
			}
			*t.now = due
		}
	}
}

func (t *Thread) live() bool { return t.Status == schemas.Running || t.Status == schemas.Waiting }

// moderate does a moderator's part once, for the thread and its children. It reports whether
// that changed anything.
func (t *Thread) moderate() (moved bool, err error) {
	tx := t.begin()
	for _, step := range t.state.Children() {
		tx.See(step, t.children[step].state)
	}
	if moved, err = tx.Advance(thread.Moderated(t.runner.def.Workflow(t.state.Workflow))); err != nil {
		return false, err
	}
	moved = t.record(tx) || moved
	for _, step := range t.state.Children() {
		child := t.children[step]
		steering := child.begin()
		t.state.Steer(step, steering)
		steered := child.record(steering)
		went, err := child.moderate()
		if err != nil {
			return false, err
		}
		moved = moved || steered || went
	}
	return moved, nil
}

// due returns the next time at which the thread or one of its children moves by itself, or 0.
func (t *Thread) due() int64 {
	soonest := t.state.Due()
	for _, step := range t.state.Children() {
		if due := t.children[step].due(); due > *t.now && (soonest <= *t.now || due < soonest) {
			soonest = due
		}
	}
	return soonest
}

// record stands in for the log. It reports whether the change has any events.
func (t *Thread) record(tx *thread.Tx) bool {
	s := t.state
	if len(tx.Events()) == 0 {
		return false
	}
	s.Stamp(&schemas.Record{Seq: s.Seq + 1, Time: tx.Now(), Events: tx.Events()})
	for _, e := range tx.Events() {
		if e.Decision != nil {
			t.Decisions = append(t.Decisions, *e.Decision)
		}
		if e.Call != nil {
			t.calls[e.Step] = e.Call
		}
		if a := e.Attempt; a != nil && e.Dispatch != 0 {
			t.Attempts = append(t.Attempts, Attempt{Role: t.calls[e.Step].Role, Step: e.Step, Outcome: a.Outcome, Error: a.Error, Output: a.Output})
		}
		if m := e.Message; m != nil {
			meta := json.RawMessage(cmp.Or(m.Meta.Text, "{}"))
			t.Messages = append(t.Messages, workflow.Message{Role: m.Role, Content: m.Content.Text, Meta: meta, Timestamp: m.Timestamp, Failure: m.Failure})
			if t.Result = m.Content.Text; e.Type != schemas.ThreadStarted {
				t.Path = append(t.Path, m.Role)
			}
		}
		t.follow(&e)
	}
	t.Status, t.Reason, t.Error, t.Usage = s.Status, s.Reason, s.Error, s.Usage
	if t.Status == schemas.Completed && !s.Stopped.Output.IsZero() {
		t.Output = json.RawMessage(s.Stopped.Output.Text)
	}
	t.Waited = time.Duration(*t.now-t.began) * time.Millisecond
	return true
}

// follow keeps track of the thread's waits and children.
func (t *Thread) follow(e *schemas.Event) {
	switch e.Type {
	case schemas.StepOpened, schemas.StepReopened:
		if call := t.calls[e.Step]; call.Each == nil && (call.Kind == schemas.RoleHuman || call.Kind == schemas.RoleEvent) {
			t.waits = append(t.waits, e.Step)
		}
	case schemas.StepFinished, schemas.MemberFinished, schemas.StepFailed:
		t.waits = slices.DeleteFunc(t.waits, func(step int) bool { return step == e.Step })
	case schemas.ThreadEnding:
		t.frozen = len(t.calls)
	case schemas.ChildStarted:
		if t.children[e.Step] == nil {
			t.children[e.Step] = t.runner.newThread(thread.ChildID(t.state.ID, e.Step), t.now)
			t.Children = append(t.Children, t.children[e.Step])
		}
	default:
	}
}
