package mcp

import (
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/internal/roles"
)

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
