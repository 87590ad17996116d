package client

import (
	"context"

	"github.com/rondo/rondo/schemas"
)

// Inbox returns the threads that cannot go on without a person: those with an open question, and
// then those that are paused until somebody resumes them, each newest first. It leaves out a thread
// that somebody interrupted, and a paused child, which its caller stands for.
func (c *Client) Inbox(ctx context.Context) ([]Summary, error) {
	held, err := c.store.Held(ctx)
	if err != nil {
		return nil, err
	}
	var asking, paused []Summary
	for i := range held {
		running, err := c.running(ctx, &held[i], atOnce)
		if err != nil {
			return nil, err
		}
		waitsForQuota := held[i].Reason == schemas.ReasonQuota && held[i].WakeAt != 0 && !held[i].Route.Private() // Only the services go on by themselves.
		switch s := summarize(&held[i], running); {
		case held[i].Backtest != "": // Its backtest reports on it.
		case len(s.Questions) > 0:
			asking = append(asking, s)
		case s.Status == schemas.Paused && s.Reason != schemas.ReasonInterrupted && !waitsForQuota && s.CalledBy == "":
			paused = append(paused, s)
		}
	}
	return append(asking, paused...), nil
}
