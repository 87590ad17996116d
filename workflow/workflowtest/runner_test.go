package workflowtest_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/workflowtest"
)

type work = workflow.Result[struct{}]

var yes, no = workflow.Result[Verdict]{Content: "yes", Meta: Verdict{Approved: true}}, workflow.Result[Verdict]{Content: "no"}

// release returns a Runner whose owner approves at once.
func release(coder func(context.Context, workflow.Step) (work, error)) *workflowtest.Runner {
	r := workflowtest.New(definition())
	workflowtest.Handle(r, Flow.Coder, func(ctx context.Context, _ []workflow.Message) (work, error) {
		return coder(ctx, workflow.StepFrom(ctx))
	})
	workflowtest.Reply(r, Flow.Owner, yes)
	return r
}

func run(t *testing.T, r *workflowtest.Runner) *workflowtest.Thread {
	t.Helper()
	thread, err := r.Run(t.Context(), "go")
	if err != nil {
		t.Fatal(err)
	}
	return thread
}

func TestWhatARolesErrorLeadsTo(t *testing.T) {
	oops := errors.New("oops")
	for _, c := range []struct {
		err   error
		calls int
		want  string
	}{
		{oops, 3, "failed//step 1 (coder) failed after 3 attempts: oops"},
		{&workflow.Error{Err: oops}, 3, "failed//step 1 (coder) failed after 3 attempts: oops"},
		{fmt.Errorf("wrapped: %w", workflow.Permanent(oops)), 1, "failed//step 1 (coder) failed: wrapped: oops"},
		{workflow.Misconfigured(oops), 1, "failed//step 1 (coder) is not set up: oops"},
		{workflow.Quota(nil), 1, "paused/quota/step 1 (coder) reached a usage limit: quota"},
		{workflow.Busy(oops, time.Minute), 12, "paused/quota/step 1 (coder) reached a usage limit: oops"},
	} {
		r := release(func(context.Context, workflow.Step) (work, error) {
			return work{Usage: workflow.Usage{OutputTokens: 1}}, c.err
		})
		thread := run(t, r)
		if got := fmt.Sprintf("%s/%s/%s", thread.Status, thread.Reason, thread.Error); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
		if len(thread.Attempts) != c.calls || thread.Usage.OutputTokens != int64(c.calls) {
			t.Errorf("%v: %d calls used %+v, want %d", c.err, len(thread.Attempts), thread.Usage, c.calls)
		}
		workflowtest.Reply(r, Flow.Coder, work{})
		if err := thread.Resume(t.Context()); err != nil || thread.Status != schemas.Completed || thread.Result != "yes" {
			t.Errorf("%v: after a resume: %+v, %v", c.err, thread, err)
		}
	}
}

func TestARoleLearnsItsStepAndBackOffIsVirtual(t *testing.T) {
	var last workflow.Step
	errs := []error{workflow.Busy(nil, 50*time.Minute), errors.New("oops"), nil}
	thread := run(t, release(func(_ context.Context, step workflow.Step) (work, error) {
		fmt.Fprint(step.Output, "attempt ", step.Attempt)
		last, last.Output = step, nil
		err := errs[0]
		errs = errs[1:]
		return work{}, err
	}))
	if want := (workflow.Step{Thread: last.Thread, Workflow: "release", Role: "coder", Number: 1, Attempt: 2, MaxRounds: 20, LastError: "oops", Inputs: []byte("{}")}); !reflect.DeepEqual(last, want) || last.Thread == "" {
		t.Errorf("got %+v, want %+v", last, want)
	}
	want := []workflowtest.Attempt{
		{Role: "coder", Step: 1, Outcome: schemas.OutcomeBusy, Error: "busy", Output: "attempt 1"},
		{Role: "coder", Step: 1, Outcome: schemas.OutcomeFailed, Error: "oops", Output: "attempt 1"},
		{Role: "coder", Step: 1, Output: "attempt 2"},
	}
	if !reflect.DeepEqual(thread.Attempts, want) || thread.Waited < 50*time.Minute {
		t.Errorf("got %+v after %s", thread.Attempts, thread.Waited)
	}
}

func TestARoleLearnsThatItWasCutShort(t *testing.T) {
	var told []string
	run(t, release(func(_ context.Context, step workflow.Step) (work, error) {
		if told = append(told, step.Interrupted); len(told) == 1 {
			return work{}, workflow.Busy(errors.New("rate limit"), 0)
		}
		return work{}, nil
	}))
	if want := []string{"", "rate limit"}; !reflect.DeepEqual(told, want) {
		t.Errorf("got %q, want %q", told, want)
	}
}

func TestTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		thread := run(t, release(func(ctx context.Context, _ workflow.Step) (work, error) {
			<-ctx.Done()
			return work{}, ctx.Err()
		}))
		if want := "step 1 (coder) failed after 3 attempts: timed out after 10m0s"; thread.Error != want {
			t.Errorf("got %q, want %q", thread.Error, want)
		}
	})
}

func TestALimitPausesAndLosesNothing(t *testing.T) {
	r := release(func(context.Context, workflow.Step) (work, error) { return work{}, nil })
	workflowtest.Reply(r, Flow.Owner, no, yes)
	r.Limits.MaxRounds = 3
	thread := run(t, r)
	if thread.Reason != schemas.ReasonMaxRounds || len(thread.Path) != 3 || thread.Decisions[2].Rejected[0] != "approved" {
		t.Fatalf("got %+v", thread)
	}
	r.Limits.MaxRounds = 4
	if err := thread.Resume(t.Context()); err != nil || thread.Status != schemas.Completed || len(thread.Attempts) != 2 {
		t.Errorf("got %+v, %v", thread, err)
	}
}

func TestATestThatCannotGoOnSaysWhy(t *testing.T) {
	expect := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
	}
	r := workflowtest.New(definition())
	thread, err := r.Run(t.Context(), "go")
	expect(err, "step 1 (coder): nothing plays this role")

	workflowtest.Reply(r, Flow.Coder, work{})
	workflowtest.Handle(r, Flow.Owner, func(context.Context, []workflow.Message) (workflow.Result[Verdict], error) {
		return no, errors.New("away")
	})
	expect(thread.Resume(t.Context()), "the answer to step 2 (owner): away")

	workflowtest.Reply(r, Flow.Owner, no)
	expect(thread.Resume(t.Context()), "step 3 (coder): it has no replies left")

	ctx, cancel := context.WithCancel(t.Context())
	workflowtest.Handle(r, Flow.Coder, func(ctx context.Context, _ []workflow.Message) (work, error) {
		cancel()
		return work{}, ctx.Err()
	})
	expect(thread.Resume(ctx), "context canceled")

	defer func() { expect(fmt.Errorf("%v", recover()), `is not a role of "release"`) }()
	workflowtest.Reply(r, workflow.Declare[Release]("other").Coder)
}
