package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/roles"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/schemas"
)

var answerTool = &sdk.Tool{
	Name: "answer_thread", Title: "Answer a waiting step",
	Description: "Pass only what the user said: never answer in their place. " +
		"Gives the user's answer to a step that waits for a person, and goes on with the thread as workflow does.",
	InputSchema: withID(`
		"content": {"type": "string", "description": "The answer's text."},
		"meta": {"type": ["object", "array", "string", "number", "boolean", "null"], "items": {},
			"description": "The JSON value that the step's schema asks for, if it has one."},
		"step": {"type": "integer", "minimum": 1, "description": "Needed when several steps wait."}`),
}

func (s *server) answer(c *call) (*sdk.CallToolResult, error) {
	t, in := c.thread, c.arguments
	schema := schemaOf(t, func(step *client.Step) bool { return step.Asks() && (in.Step == 0 || in.Step == step.Number) })
	answer := client.Answer{Step: in.Step, Content: in.Content, Meta: metaFor(schema, in.Meta)}
	return s.run(c, func(ctx context.Context, r runner.Runner) (*runner.Run, error) { return r.Answer(ctx, t, answer) })
}

var forkTool = &sdk.Tool{
	Name: "fork_thread", Title: "Fork a script's thread",
	Description: "Runs a script's thread again as a new one, with the same args, as workflow does. Each agent() call whose prompt " +
		"and options are unchanged gets its recorded result at no cost. Use it to fix a script, or to retry only the agents that failed.",
	InputSchema: withID(`"script": {"type": "string", "description": "The whole corrected source. Without it the script stays the same."}`),
}

func (s *server) fork(c *call) (*sdk.CallToolResult, error) {
	t, in := c.thread, c.arguments
	switch {
	case t.Kind != schemas.KindScript || onServices(t):
		// The agents of the services are not bound by this server's access.
		return nil, fmt.Errorf("thread %s is not that of a script run here; the user can fork it with: rondo fork %[1]s", t.ID)
	case t.Status == schemas.Running:
		return nil, fmt.Errorf("thread %s is running, and a fork would pay again for its open steps; wait for it, or cancel it", t.ID)
	case t.Status == schemas.Paused && t.Reason != schemas.ReasonInterrupted && t.Reason != schemas.ReasonQuota:
		// A fork's kept results count against no limit.
		return nil, errors.New(ending(t) + "\n" + next(t))
	}
	opts := client.ForkOptions{Limits: lowered(t.Limits, s.Limits)}
	if in.Script != "" {
		w, err := parse(in.Script)
		if err != nil {
			return nil, err
		}
		opts.With = &w
	}
	return s.run(c, func(ctx context.Context, r runner.Runner) (*runner.Run, error) { return r.Fork(ctx, t, opts) })
}

// lowered returns the lower of each two limits.
func lowered(a, b client.Limits) client.Limits {
	return client.Limits{
		MaxRounds: lower(a.MaxRounds, b.MaxRounds), MaxAgents: lower(a.MaxAgents, b.MaxAgents), Concurrency: lower(a.Concurrency, b.Concurrency),
		Budget: lower(a.Budget, b.Budget), MaxCost: lower(a.MaxCost, b.MaxCost),
		Attempts: lower(a.Attempts, b.Attempts), TimeoutMs: lower(a.TimeoutMs, b.TimeoutMs), DeadlineMs: lower(a.DeadlineMs, b.DeadlineMs),
	}
}

// lower takes zero for no limit.
func lower[N int | int64 | float64](a, b N) N { return min(cmp.Or(a, b), cmp.Or(b, a)) }

var cancelTool = &sdk.Tool{
	Name: "cancel_thread", Title: "Cancel a thread", Annotations: &sdk.ToolAnnotations{IdempotentHint: true},
	Description: "Stops a thread and its running agents. Finished steps are kept, and the thread can be resumed.",
	InputSchema: withID(`"step": {"type": "integer", "minimum": 1, "description": "Cancel only this call of a script, which gives it null."}`),
}

func (s *server) cancel(c *call) (_ *sdk.CallToolResult, err error) {
	t, in := c.thread, c.arguments
	if in.Step != 0 {
		err = c.client.CancelStep(c.ctx, t.ID, in.Step)
	} else {
		err = c.client.Cancel(c.ctx, t.ID)
	}
	if err == nil {
		t, err = c.client.Get(c.ctx, t.ID)
	}
	if err != nil {
		return nil, err
	}
	res := report(t)
	res.IsError = false // The call did its job.
	return res, nil
}

var sendTool = &sdk.Tool{
	Name: "send_event", Title: "Send an event to a thread",
	Description: "Send only an event that has happened: never make one up to get a thread past a wait. " +
		"Gives a thread the event that one of its roles waits for, and goes on with the thread as workflow does.",
	InputSchema: withID(`
		"name": {"type": "string", "description": "The event's name."},
		"content": {"type": "string", "description": "The event's text."},
		"meta": {"type": ["object", "array", "string", "number", "boolean", "null"], "items": {},
			"description": "The JSON value that the waiting step's schema asks for, if it has one."},
		"key": {"type": "string", "description": "A second event with the same key does nothing."}`),
}

func (s *server) send(c *call) (*sdk.CallToolResult, error) {
	t, in := c.thread, c.arguments
	schema := schemaOf(t, func(step *client.Step) bool { return step.AwaitsEvent() && step.Event == in.Name })
	event := client.Event{Name: in.Name, Content: in.Content, Meta: metaFor(schema, in.Meta), Key: in.Key}
	return s.run(c, func(ctx context.Context, r runner.Runner) (*runner.Run, error) { return r.Send(ctx, t, event) })
}

// schemaOf returns the schema of the first step that matches, in t or in a child that waits.
func schemaOf(t *client.Thread, match func(*client.Step) bool) json.RawMessage {
	for _, step := range t.Waits {
		if match(step) {
			return step.Schema
		}
	}
	return nil
}

var tellTool = &sdk.Tool{
	Name: "tell_thread", Title: "Add a note to a thread",
	Description: "Pass only what the user said. Adds the user's note to a thread that has not completed. " +
		"The agents that start from now on get it in their prompt. It does not resume the thread.",
	InputSchema: withID(`"text": {"type": "string", "description": "The note."},
		"key": {"type": "string", "description": "A second note with the same key does nothing."}`),
}

func (s *server) tell(c *call) (*sdk.CallToolResult, error) {
	t := c.thread
	if err := s.checkPlace(t); err != nil {
		return nil, err
	}
	if remembered, _ := s.Setups.Load(t.ID, t.Parent); s.Setup.Access == roles.Read && remembered.Access != roles.Read {
		return nil, fmt.Errorf("the agents of thread %s may do more than read, and this server has --access read; the user can run: rondo tell %[1]s TEXT", t.ID)
	}
	if err := c.client.TellOnce(c.ctx, t.ID, c.arguments.Text, c.arguments.Key); err != nil {
		return nil, err
	}
	return result(fmt.Sprintf("The note is added. Thread %s is %s.", t.ID, t.Status), map[string]any{"id": t.ID, "status": t.Status}), nil
}
