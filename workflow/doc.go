// Package workflow is the typed way to write a workflow in Go. It does no I/O.
//
// One struct ties each role's name to the type of its meta:
//
//	type Review struct {
//		workflow.Of[Review]
//		Coder    workflow.Role[Review, Code]    `role:"coder,attempts=3"`
//		Reviewer workflow.Role[Review, Verdict] `role:"reviewer"`
//	}
//
//	var Flow = workflow.Declare[Review]("review")
//
// A wrong meta type, a misspelt role and a role of another workflow are then
// compile errors. [Of.Routes] or [Of.Moderate] adds the moderator, and gives
// the [Definition] that a moderator service hosts. A worker needs only the
// [Role] that it plays.
//
// [Typed] adds inputs and an output. [Each], [Role.All] and [Child] run roles at once
// and call other workflows; those and the other rules stand among the routes.
package workflow
