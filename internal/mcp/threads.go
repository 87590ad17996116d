package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/tui"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const defaultListed, maxListed = 20, 100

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
