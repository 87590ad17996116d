package mcp

import (
	"context"
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
)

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
