package roleworkers

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// A Request is everything that a role is given. Its JSON form is what a program
// reads on standard input and what an HTTP role is sent.
type Request struct {
	workflow.Step
	// Prompt is the prompt of a script's call, or of a role in the thread's pinned file.
	Prompt string `json:"prompt"`
	// Messages is the chain, or what the role sees of it. It is empty, not nil, for a script's call.
	Messages []workflow.Message `json:"messages"`
	// Schema is the JSON Schema that the meta must fit, or nil.
	Schema json.RawMessage `json:"schema"`
	// Options is a JSON object: the other options of a script's call, or {}.
	Options json.RawMessage `json:"options"`
	// Env holds NAME=VALUE entries for the role's program or coding agent. A handler that
	// wraps it sets them; they never come from the bus.
	Env []string `json:"-"`
	// Values has the earlier results that the role's file reads, as schemas.Facts in JSON.
	Values json.RawMessage `json:"-"`
	// Draft is what an earlier run of this step left in its Response.
	Draft string `json:"-"`
	// CostLimited says that the thread has a limit on its cost.
	CostLimited bool `json:"-"`
	// Partial says that Messages holds only what the role sees of the chain.
	Partial bool `json:"-"`
	// InCopy says that Dir is in a copy of the thread's files, which has no edits of a run that gave no result.
	InCopy bool `json:"-"`
	// Fallback counts the role's agents that could not answer this step.
	Fallback int `json:"-"`
	// Session is the one that came with the role's last result, if it may go on.
	Session Session `json:"-"`
	// Record, if set, adds to the step's transcript. It is safe for concurrent use. What is
	// written to Output is added too, unless it is written to Live instead.
	Record func(schemas.Entry) `json:"-"`
	Live   io.Writer           `json:"-"`
}

// A Response is a role's result with its meta untyped.
type Response struct {
	Content string
	// Meta is JSON text; nil stands for {}.
	Meta json.RawMessage

	// The rest is kept even if the handler also returns an error, and then
	// Content and Meta are kept as a result that was refused.

	Usage workflow.Usage
	// Logs are lines for the thread's log.
	Logs []string
	// Branch names the git branch that holds the role's work, if it made one.
	Branch string
	// Unpriced names a model that used tokens whose cost is not in Usage.
	Unpriced string
	// Draft, with an error, keeps work that was paid for, for the step's next run.
	Draft string
	// WorkDone says that the draft stands for the edits of this run, which the next does not make
	// again. So in a workspace they are not discarded.
	WorkDone bool
	// Agent is the spec of the agent that played the role. Fallback, with an error, says that
	// the role has another, which should answer.
	Agent    string
	Fallback bool
	// Session, with a result, names a conversation that has had the whole Request.
	Session string
}

// A Session is an agent's own conversation. It has had the first so many Messages and
// Notes of the Request.
type Session struct {
	ID              string
	Messages, Notes int
}

// A Handler plays a role. It must return soon after ctx ends, which happens on
// a timeout, a cancel, or when the worker is stopped. An error uses one of the
// step's attempts unless it is a *workflow.Error.
type Handler interface {
	Handle(ctx context.Context, req *Request) (Response, error)
}

// HandlerFunc lets a function be a Handler.
type HandlerFunc func(ctx context.Context, req *Request) (Response, error)

// Handle calls f.
func (f HandlerFunc) Handle(ctx context.Context, req *Request) (Response, error) { return f(ctx, req) }

// Handle has fn play a role of a Go workflow. It is given what the role sees of the chain,
// and workflow.StepFrom tells it its thread, step and attempt.
func Handle[W, M any](w *Worker, role workflow.Role[W, M], fn func(context.Context, []workflow.Message) (workflow.Result[M], error)) {
	Play(w, role, HandlerFunc(func(ctx context.Context, req *Request) (Response, error) {
		result, err := fn(ctx, req.Messages)
		resp := Response{Content: result.Content, Usage: result.Usage}
		if err != nil {
			return resp, err
		}
		if resp.Meta, err = json.Marshal(&result.Meta); err != nil {
			return resp, fmt.Errorf("its meta cannot be written as JSON: %w", err)
		}
		return resp, nil
	}))
}

// Play has any Handler play a role of a Go workflow, in the pool that the role names, if any.
func Play[W, M any](w *Worker, role workflow.Role[W, M], h Handler) {
	if role.Pool() != "" {
		h = InPool(h, slices.Repeat([]string{role.Pool()}, max(len(PoolsOf(h)), 1))...)
	}
	w.Role(role.Workflow(), role.Name(), h)
}
