// Package wrong holds programs that must not compile. Each line with a "want"
// comment must be an error that matches it, and no other line may be.
package wrong

import (
	"context"

	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/workflowtest"
)

type (
	Code    struct{ Files []string }
	Verdict struct{ Approved bool }
)

type Review struct {
	workflow.Of[Review]
	Coder    workflow.Role[Review, Code]    `role:"coder"`
	Reviewer workflow.Role[Review, Verdict] `role:"reviewer"`
}

// Audit has a role with the same name and meta as one of Review.
type Audit struct {
	workflow.Of[Audit]
	Coder workflow.Role[Audit, Code] `role:"coder"`
}

var (
	review = workflow.Declare[Review]("review")
	audit  = workflow.Declare[Audit]("audit")
	runner *workflowtest.Runner
)

func approved(v Verdict, _ workflow.Turn) bool { return v.Approved }

func judge(context.Context, []workflow.Message) (workflow.Result[Verdict], error) {
	return workflow.Result[Verdict]{}, nil
}

func right() {
	review.Routes(review.Reviewer.If(approved, review.End).Else(review.Coder))
	workflowtest.Handle(runner, review.Reviewer, judge)
}

func wrongMeta(sig workflow.Signal[Review]) {
	review.Coder.If(approved, review.End)            // want cannot use approved .* as func\(Code, workflow.Turn\) bool
	workflowtest.Handle(runner, review.Coder, judge) // want of judge does not match .*Result\[Code\]
	code, _ := review.Coder.From(sig)
	_ = code.Approved // want type Code has no field or method Approved
}

func anotherWorkflowsRole(sig workflow.Signal[Review]) workflow.Next[Review] {
	review.Start.Then(audit.Coder)             // want Role\[Audit, Code\] does not implement workflow.Next\[Review\]
	review.Coder.Then(audit.End)               // want Next\[Audit\] does not implement workflow.Next\[Review\]
	review.Routes(audit.Coder.Then(audit.End)) // want Route\[Audit\]\) as workflow.Route\[Review\]
	audit.Coder.Sent(sig)                      // want Signal\[Review\]\) as workflow.Signal\[Audit\]
	return audit.Coder                         // want Role\[Audit, Code\] does not implement workflow.Next\[Review\]
}

func misspeltRole() workflow.Next[Review] {
	review.Start.Then(review.Codr) // want type Review has no field or method Codr
	return "coder"                 // want string does not implement workflow.Next\[Review\]
}

func unfinished() {
	review.Routes(review.Reviewer.If(approved, review.End)) // want Branch\[Review, Verdict\]\) as workflow.Route\[Review\]
	review.Coder.Then(review.Start)                         // want Start\[Review\] does not implement workflow.Next\[Review\]
	workflow.Declare[Code]("code")                          // want Code does not satisfy
}
