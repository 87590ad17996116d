package workflowtest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/workflowtest"
)

type (
	nothing = struct{}
	Size    struct{ N int }
	Pair    struct {
		Work Size    `json:"work"`
		Nap  nothing `json:"nap"`
	}
)

type Batch struct {
	workflow.Of[Batch]
	Items workflow.Each[Batch, int, Pair] `role:"items,concurrency=2,tolerate=1"`
	Work  workflow.Role[Batch, Size]      `role:"work,timeout=1h"`
	Nap   workflow.Role[Batch, nothing]   `role:"nap,sleep=10m"`
	Owner workflow.Role[Batch, nothing]   `role:"owner,human"`
}

type Outer struct {
	workflow.Of[Outer]
	Call workflow.Role[Outer, nothing] `role:"call"`
	Tidy workflow.Role[Outer, nothing] `role:"tidy"`
}

var (
	batch = workflow.Declare[Batch]("batch")
	outer = workflow.Declare[Outer]("outer")

	overThree = batch.Items.Over(func(workflow.Turn) []int { return []int{1, 2, 3} })
	workOf    = workflow.Member(batch.Work, func(p *Pair) *Size { return &p.Work })
	napOf     = workflow.Member(batch.Nap, func(p *Pair) *nothing { return &p.Nap })
)

// batched ends at once if any item has a result, unless a failure is caught.
func batched(t *testing.T) *workflow.Definition {
	def, err := batch.Moderate(func(sig workflow.Signal[Batch], _, _ int) workflow.Next[Batch] {
		if batch.Items.Runs(sig.Turn)+batch.Owner.Runs(sig.Turn) > 0 {
			return batch.End
		}
		return batch.Items
	}, overThree, batch.Items.One.All(workOf, napOf), batch.Items.Catch(workflow.Timeout, batch.Owner))
	if err != nil {
		t.Fatal(err)
	}
	return def
}

func failing(from int, with error) func(context.Context, []workflow.Message) (workflow.Result[Size], error) {
	return func(ctx context.Context, _ []workflow.Message) (workflow.Result[Size], error) {
		item, err := batch.Items.ItemFrom(ctx)
		if item >= from {
			err = with
		}
		return workflow.Result[Size]{Meta: Size{item}}, err
	}
}

func TestItemsSleepAndFail(t *testing.T) {
	runner := workflowtest.New(batched(t))
	workflowtest.Handle(runner, batch.Work, failing(2, errors.New("no")))
	thread, err := runner.Run(t.Context(), "")
	if err != nil || thread.Status != schemas.Failed || thread.Waited != 20*time.Minute {
		t.Fatalf("a failure that no rule catches: %+v, %v", thread, err)
	}
	workflowtest.Handle(runner, batch.Work, failing(3, errors.New("no")))
	if err := thread.Resume(t.Context()); err != nil || len(thread.Attempts) != 5 {
		t.Fatalf("a resume must run only the two that failed: %+v, %v", thread, err)
	}
	meta, err := batch.Items.Meta(thread.Messages[1])
	if err != nil || fmt.Sprint(meta.Results[1].Work.N, meta.Results[2], meta.Failed) != "2 <nil> [2]" {
		t.Errorf("got %s, %v", thread.Messages[1].Meta, err)
	}
}

func TestAChildThatWaitsIsAnsweredOrCancelled(t *testing.T) {
	def, err := outer.Routes(outer.Start.Then(outer.Call), outer.Call.Then(outer.End), outer.Finally(outer.Tidy),
		workflow.Child(outer.Call, batch, batched(t), nil), outer.Call.Prompt(func(workflow.Turn) string { return "its own" }))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []schemas.Status{schemas.Completed, schemas.Cancelled} {
		runner := workflowtest.New(def)
		workflowtest.Handle(runner, batch.Work, failing(1, workflowtest.ErrTimeout))
		workflowtest.Reply(runner, outer.Tidy, workflow.Result[nothing]{})
		thread, err := runner.Run(t.Context(), "the caller's")
		if err != nil || thread.Status != schemas.Waiting {
			t.Fatalf("got %+v, %v", thread, err)
		}
		child := thread.Children[0]
		if _, err := batch.Items.Meta(child.Messages[1]); err == nil || child.Messages[0].Content != "its own" || child.Messages[1].Failure != workflow.Timeout {
			t.Errorf("the child has %+v", child.Messages)
		}
		if workflowtest.Reply(runner, batch.Owner, workflow.Result[nothing]{}); want == schemas.Completed {
			err = thread.Resume(t.Context())
		} else {
			err = thread.Cancel(t.Context())
		}
		if err != nil || thread.Status != want || child.Status != want || len(thread.Attempts) != 1 {
			t.Errorf("want %s after one run of tidy, got %+v, %+v, %v", want, thread, child, err)
		}
	}
}

func TestWrongRules(t *testing.T) {
	pair, routes := batch.Items.One.All(workOf, napOf), []workflow.Rule[Batch]{
		batch.Start.Then(batch.Items), batch.Items.Then(batch.Owner), batch.Owner.Then(batch.End),
	}
	for want, rules := range map[string][]workflow.Rule[Batch]{
		"give it one with Over":         {pair},
		"no member fills the field Nap": {overThree, batch.Items.One.All(workOf)},
		`"work" is a member twice`:      {overThree, batch.Items.One.All(workOf, workOf)},
		`the member "owner" needs`:      {overThree, batch.Items.One.All(workOf, workflow.Member(batch.Owner, func(p *Pair) *nothing { return &p.Nap }))},
		"of the kind all already":       {overThree, pair, pair},
		"use the Each itself":           {overThree, pair, batch.Owner.Catch(workflow.Failed, batch.Items.One)},
		"put this one first":            {overThree, pair, batch.Owner.Catch(workflow.Failed, batch.End), batch.Owner.Catch(workflow.Timeout, batch.End)},
		"catch is never taken":          {overThree, pair, batch.Work.Catch(workflow.Failed, batch.End)},
		`"work" has no route`:           {overThree, pair, batch.Owner.Catch(workflow.Failed, batch.Work)},
		"no message of its own":         {overThree, pair, batch.Work.Sees(batch.Nap)},
		"and the definition":            {overThree, pair, workflow.Child(batch.Work, nil, nil, func(workflow.Turn) Size { return Size{} })},
	} {
		if _, err := batch.Routes(append(rules, routes...)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
