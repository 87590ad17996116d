package client

import (
	"context"
	"errors"

	"github.com/rondo/rondo/internal/family"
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

// Tell adds a note, which the roles that are dispatched from now on get, also those of the
// thread's children. It is no message, takes no round, and does not set a stopped thread going.
func (c *Client) Tell(ctx context.Context, id, note string) error {
	return c.TellOnce(ctx, id, note, "")
}

// TellOnce is Tell that is safe to retry: a second note with the same key does nothing.
func (c *Client) TellOnce(ctx context.Context, id, note, key string) error {
	var state *thread.State
	err := c.change(ctx, id, func(tx *thread.Tx) error {
		state = tx.State
		return tx.Tell(note, key)
	})
	if err != nil {
		return err
	}
	// No moderator would pass it on while the thread is stopped, and an answer can set a child going.
	steer := func(caller *thread.State) bool {
		_, err = family.New(c.bus, c.store, c.queue).Steer(ctx, caller)
		return err == nil
	}
	if steer(state) {
		_, unread := c.eachDescendant(ctx, state, steer)
		err = errors.Join(err, unread)
	}
	if err != nil {
		c.bus.Logger().Warn("the note is recorded, but the thread's children may be slow to get it", "thread", id, "error", err)
	}
	return nil
}
