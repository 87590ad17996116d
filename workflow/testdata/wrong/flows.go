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

type (
	Task    struct{ Title string }
	Version struct{ Version string }
	Reviews struct {
		Security Verdict `json:"security"`
		Coder    Code    `json:"coder"`
	}
)

type Release struct {
	workflow.Typed[Release, Version, Verdict]
	Build    workflow.Each[Release, Task, Code] `role:"build"`
	Security workflow.Role[Release, Verdict]    `role:"security"`
	Reviews  workflow.Role[Release, Reviews]    `role:"reviews"`
}

type Fix struct {
	workflow.Typed[Fix, Task, Code]
	Coder workflow.Role[Fix, Code] `role:"coder"`
}

var (
	release = workflow.Declare[Release]("release")
	fix     = workflow.Declare[Fix]("fix")
	fixDef  *workflow.Definition
)

func task(workflow.Turn) Task         { return Task{} }
func version(workflow.Turn) Version   { return Version{} }
func tasks(workflow.Turn) []Task      { return nil }
func titles(workflow.Turn) []string   { return nil }
func security(r *Reviews) *Verdict    { return &r.Security }
func coder(r *Reviews) *Code          { return &r.Coder }
func elsewhere(v *Verdict) *Verdict   { return v }
func passed(Code, workflow.Turn) bool { return true }
func verdict(t workflow.Turn) Verdict { return Verdict{} }

func rightRules() {
	release.Routes(
		release.Build.Over(tasks),
		workflow.Child(release.Build.One, fix, fixDef, task),
		release.Reviews.All(workflow.Member(release.Security, security)),
		release.Output(verdict),
		release.Finally(release.Build),
	)
}

func wrongInputs(turn workflow.Turn) {
	release.Args(Task{})                                    // want cannot use Task{} .* as Version value
	_ = release.Inputs(turn).Versoin                        // want type Version has no field or method Versoin
	workflow.Child(release.Build.One, fix, fixDef, version) // want of version does not match .*func\(workflow.Turn\) Task
	workflow.Child(release.Build.One, review, fixDef, task) // want of review does not match
}

func wrongOutput() {
	release.Output(version)                             // want cannot use version .* as func\(workflow.Turn\) Verdict
	workflow.Child(release.Security, fix, fixDef, task) // want of fix does not match .*Callable\[Task, Verdict\]
}

func wrongItem(turn workflow.Turn) {
	release.Build.Over(titles) // want cannot use titles .* as func\(workflow.Turn\) \[\]Task
	item, _ := release.Build.Item(turn)
	_ = item.Files                                        // want type Task has no field or method Files
	workflowtest.Handle(runner, release.Build.One, judge) // want of judge does not match .*Result\[Code\]
	release.Build.If(passed, release.End)                 // want cannot use passed .* as func\(workflow.Results\[Code\], workflow.Turn\) bool
}

func wrongMember() {
	workflow.Member(release.Security, coder)                          // want of coder does not match
	release.Reviews.All(workflow.Member(release.Security, elsewhere)) // want as workflow.Membership\[Release, Reviews\]
	release.Reviews.All(workflow.Member(fix.Coder, coder))            // want as workflow.Membership\[Release, Reviews\]
}

func anotherWorkflowsRoleInARule() {
	release.Finally(fix.Coder)                          // want Role\[Fix, Code\] does not implement workflow.AnyRole\[Release\]
	release.Security.Sees(fix.Coder)                    // want Role\[Fix, Code\] does not implement workflow.AnyRole\[Release\]
	release.Security.Catch(workflow.Timeout, fix.Coder) // want Role\[Fix, Code\] does not implement workflow.Next\[Release\]
}
