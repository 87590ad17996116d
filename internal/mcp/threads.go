package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/tui"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const defaultListed, maxListed = 20, 100

// withID returns the schema of a tool that takes a thread's ID, and these properties.
func withID(properties string) json.RawMessage {
	return json.RawMessage(`{"type": "object", "required": ["id"], "additionalProperties": false, "properties": {
		"id": {"type": "string", "description": "The thread's ID."}, ` + properties + `}}`)
}

var listTool = &sdk.Tool{
	Name: "list_threads", Title: "List threads", Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true},
	Description: "Lists threads, newest first. A thread is one run of a workflow.",
	InputSchema: json.RawMessage(`{"type": "object", "additionalProperties": false, "properties": {
		"status": {"type": "string", "enum": ["running", "waiting", "paused", "completed", "failed", "cancelled"]},
		"workflow": {"type": "string", "description": "Only those of the workflow with this name."},
		"before": {"type": "string", "description": "The last ID of the previous page."},
		"limit": {"type": "integer", "minimum": 1, "maximum": 100, "description": "How many at most; 20 by default."}}}`),
}

type listed struct {
	ID       string         `json:"id"`
	Workflow string         `json:"workflow"`
	Status   schemas.Status `json:"status"`
	Reason   schemas.Reason `json:"reason"`
	Usage    workflow.Usage `json:"usage"`
	// Dir is the folder that this machine remembers for the thread.
	Dir       string `json:"dir,omitempty"`
	CreatedAt int64  `json:"createdAt"`
}

func (s *server) list(c *call) (*sdk.CallToolResult, error) {
	in := c.arguments
	limit := min(cmp.Or(max(in.Limit, 0), defaultListed), maxListed)
	found, err := c.client.List(c.ctx, client.Filter{Status: in.Status, Workflow: in.Workflow, Before: in.Before, Limit: limit})
	if err != nil {
		return nil, err
	}
	rows := make([]listed, len(found))
	for i, t := range found {
		remembered, _ := s.Setups.Load(t.ID, t.Parent) // Resuming it would say what is wrong.
		rows[i] = listed{t.ID, text.Head(t.Workflow, 100), t.Status, t.Reason, t.Usage, remembered.Dir, t.CreatedAt}
	}
	return fit(func(room int) *sdk.CallToolResult {
		var table strings.Builder
		shown := min(len(found), 1+room*maxListed/(maxResult/2))
		tui.List(&table, found[:shown])
		said, structured := cmp.Or(text.Head(table.String(), room), "There are no such threads."), map[string]any{"threads": rows[:shown]}
		if shown < len(found) {
			structured["before"] = found[shown-1].ID
			said += fmt.Sprintf("\nFor more, call again with {\"before\": %q}.", found[shown-1].ID)
		}
		return result(said, structured)
	}), nil
}

var showTool = &sdk.Tool{
	Name: "show_thread", Title: "Show a thread", Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true},
	Description: "Shows where a thread stands, what its steps did, and why it went that way.",
	InputSchema: withID(`
		"step": {"type": "integer", "minimum": 1, "description": "Show this step in full, with each attempt's error and output."},
		"transcript": {"type": "boolean", "description": "With step, give all that its role said and did, a page from offset on."},
		"offset": {"type": "integer", "minimum": 0, "description": "Give only the result of the thread or step, a page from this byte on."}`),
}

func (s *server) show(c *call) (*sdk.CallToolResult, error) {
	t, in := c.thread, c.arguments
	var shown strings.Builder
	whole := t.Result.Text
	if in.Step == 0 {
		tui.Thread(&shown, t)
	} else {
		step, err := c.client.Step(c.ctx, t.ID, in.Step)
		if err != nil {
			return nil, err
		}
		tui.Step(&shown, step)
		if whole = ""; step.Result != nil {
			whole = cmp.Or(step.Result.Content, string(step.Result.Meta))
		}
	}
	if in.Transcript {
		shown.Reset()
		if err := c.client.ReadTranscript(c.ctx, t.ID, in.Step, false, (&tui.Transcript{Out: &shown}).Print); err != nil {
			return nil, err
		}
		whole, in.Offset = shown.String(), cmp.Or(in.Offset, new(0))
	}
	if in.Offset != nil && (*in.Offset < 0 || *in.Offset > len(whole)) {
		return nil, fmt.Errorf("offset %d is outside the result, which has %d bytes", *in.Offset, len(whole))
	}
	return fit(func(room int) *sdk.CallToolResult {
		switch details := text.Ends(shown.String(), room); {
		case in.Offset != nil:
			return pageResult(t.ID, whole, *in.Offset, room)
		case in.Step != 0:
			return result(details, map[string]any{"id": t.ID, "status": t.Status, "step": in.Step, "details": details})
		default:
			return result(details, struct {
				outcome
				Details string `json:"details"`
			}{outcomeOf(t, room), details})
		}
	}), nil
}

func pageResult(id, whole string, offset, size int) *sdk.CallToolResult {
	part, end := page(whole, offset, size)
	structured := map[string]any{"id": id, "text": part, "bytes": len(whole)}
	if end < len(whole) {
		structured["nextOffset"] = end
		part += fmt.Sprintf("\n\n[Of %d bytes. The next offset is %d.]", len(whole), end)
	}
	return result(part, structured)
}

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
