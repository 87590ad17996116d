package client

import (
	"context"

	"github.com/rondo/rondo/internal/thread"
)

// A Note is what a person has told a thread.
type Note struct {
	Text string `json:"text"`
	By   string `json:"by,omitempty"`
	Time int64  `json:"time"`
	// Round is how many results there were.
	Round int `json:"round"`
}

// Tell adds a note, which the roles that are dispatched from now on get. It is no message,
// takes no round, and does not set a stopped thread going.
func (c *Client) Tell(ctx context.Context, id, note string) error {
	return c.change(ctx, id, func(tx *thread.Tx) error { return tx.Tell(note) })
}
