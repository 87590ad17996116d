// Package workflowtest runs a Go workflow in memory, for its tests.
//
// A thread goes through the state machine that a moderator uses, so meta is
// validated, and attempts, back-off and limits work as they do on the bus. The
// thread's clock is virtual, so a back-off, a sleep and the timeout of a wait take no
// time. Only a stand-in's own timeout runs on the real clock; see [ErrTimeout].
package workflowtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// A Runner holds a workflow and the stand-ins for its roles. It runs them one at
// a time on the caller's goroutine, so a role's panic is the test's. It is not
// safe for concurrent use.
type Runner struct {
	// Limits bound the threads that are run or resumed from now on. A zero
	// field leaves the default, or on a resume the thread's own.
	Limits schemas.Limits

	def      *workflow.Definition
	handlers map[address]handler
	threads  int
}

type address struct{ workflow, role string }

// ErrTimeout is what a stand-in returns to time out at once. For a person or an event it
// means that nothing comes.
var ErrTimeout = errors.New("timed out")

type handler func(context.Context, []workflow.Message) (workflow.Result[json.RawMessage], error)

var errNoReplies = errors.New("it has no replies left; give it more with Reply")

// New returns a Runner with no stand-ins. Only the roles that a thread reaches
// need one.
func New(def *workflow.Definition) *Runner {
	return &Runner{def: def, handlers: map[address]handler{}}
}

// Handle lets fn play a role, in place of whatever did before. It has the
// signature that a worker takes, and [workflow.StepFrom] works on its context.
// For a person's role fn gives the answer, and for an event's role the event. If nothing
// plays such a role it times out, or with no timeout leaves the thread waiting.
//
// Handle panics if the role is not one of the Runner's workflow or of its children,
// or if it is a group, a child or a sleep.
func Handle[W, M any](r *Runner, role workflow.Role[W, M], fn func(context.Context, []workflow.Message) (workflow.Result[M], error)) {
	def := r.def.Workflow(role.Workflow())
	if def == nil || !slices.Contains(def.Roles(), role.Name()) {
		panic(fmt.Sprintf("workflowtest: role %q of workflow %q is not a role of %q", role.Name(), role.Workflow(), r.def.Name()))
	}
	if call, _ := def.Call(role.Name()); !call.Kind.Dispatched() && call.Kind != schemas.RoleHuman && call.Kind != schemas.RoleEvent {
		panic(fmt.Sprintf("workflowtest: role %q is of the kind %s, which takes no stand-in", role.Name(), call.Kind))
	}
	r.handlers[address{role.Workflow(), role.Name()}] = func(ctx context.Context, chain []workflow.Message) (workflow.Result[json.RawMessage], error) {
		typed, err := fn(ctx, chain)
		result := workflow.Result[json.RawMessage]{Content: typed.Content, Usage: typed.Usage}
		if err != nil {
			return result, err
		}
		if result.Meta, err = json.Marshal(&typed.Meta); err != nil {
			return result, fmt.Errorf("its meta cannot be written as JSON: %w", err)
		}
		return result, nil
	}
}

// Reply lets a role give these results, one for each call, in place of whatever
// played it before. A call past the last is an error of [Runner.Run], except
// that a person or an event is then as if nothing played it.
func Reply[W, M any](r *Runner, role workflow.Role[W, M], results ...workflow.Result[M]) {
	Handle(r, role, func(context.Context, []workflow.Message) (next workflow.Result[M], err error) {
		if len(results) == 0 {
			return next, errNoReplies
		}
		next, results = results[0], results[1:]
		return next, nil
	})
}
