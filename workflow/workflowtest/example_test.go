package workflowtest_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/workflowtest"
)

type Verdict struct {
	Approved bool `json:"approved"`
}

type Release struct {
	workflow.Of[Release]
	Coder workflow.Role[Release, struct{}] `role:"coder,attempts=3,timeout=10m"`
	Owner workflow.Role[Release, Verdict]  `role:"owner,human" prompt:"Ship it?"`
}

var Flow = workflow.Declare[Release]("release")

func approved(v Verdict, _ workflow.Turn) bool { return v.Approved }

func definition() *workflow.Definition {
	def, err := Flow.Routes(
		Flow.Start.Then(Flow.Coder),
		Flow.Coder.Then(Flow.Owner),
		Flow.Owner.If(approved, Flow.End).Else(Flow.Coder),
	)
	if err != nil {
		log.Fatal(err)
	}
	return def
}

func Example() {
	runner := workflowtest.New(definition())
	workflowtest.Handle(runner, Flow.Coder, func(ctx context.Context, chain []workflow.Message) (workflow.Result[struct{}], error) {
		if workflow.StepFrom(ctx).Attempt == 1 {
			return workflow.Result[struct{}]{}, errors.New("flaky")
		}
		return workflow.Result[struct{}]{Content: "done: " + chain[len(chain)-1].Content}, nil
	})
	workflowtest.Reply(runner, Flow.Owner,
		workflow.Result[Verdict]{Content: "add a test"},
		workflow.Result[Verdict]{Content: "ship it", Meta: Verdict{Approved: true}},
	)

	thread, err := runner.Run(context.Background(), "add a flag")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(thread.Status, thread.Path)
	fmt.Println(thread.Messages[3].Content)
	// Output:
	// completed [coder owner coder owner]
	// done: add a test
}

func ExampleThread_Resume() {
	runner := workflowtest.New(definition())
	workflowtest.Reply(runner, Flow.Coder, workflow.Result[struct{}]{Content: "done"})
	thread, err := runner.Run(context.Background(), "add a flag")
	fmt.Println(thread.Status, err)

	workflowtest.Reply(runner, Flow.Owner, workflow.Result[Verdict]{Meta: Verdict{Approved: true}})
	err = thread.Resume(context.Background())
	fmt.Println(thread.Status, err)
	// Output:
	// waiting <nil>
	// completed <nil>
}
