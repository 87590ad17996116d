package client

import (
	"context"
	"errors"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/schemas"
)

// Hints returns the Hints of each of the threads, as Get gives them, but for those
// about a worker that has just gone silent. It reads only the logs of threads that
// have a step in a queue, or no moderator.
func (c *Client) Hints(ctx context.Context, threads []Summary) ([][]string, error) {
	suspect, err := c.suspects(ctx, threads)
	if err != nil {
		return nil, err
	}
	hints := make([][]string, len(threads))
	var group errgroup.Group
	group.SetLimit(8)
	for i, s := range threads {
		if s.Status != schemas.Running || !suspect[s.ID] {
			continue
		}
		group.Go(func() error {
			t, err := c.Get(ctx, s.ID)
			if err == nil {
				hints[i] = t.Hints
			} else if errors.Is(err, ErrNotFound) || errors.Is(err, schemas.ErrNewer) {
				return nil
			}
			return err
		})
	}
	return hints, group.Wait()
}

// suspects returns the IDs of threads that may lack a worker or a moderator.
func (c *Client) suspects(ctx context.Context, threads []Summary) (map[string]bool, error) {
	suspect, moderated := map[string]bool{}, map[string]bool{}
	for _, s := range threads {
		if s.Status != schemas.Running {
			continue
		}
		if _, asked := moderated[s.Route.Inbox]; !asked {
			var err error
			if moderated[s.Route.Inbox], err = c.queue.Moderated(ctx, s.Route.Inbox); err != nil {
				return nil, err
			}
		}
		suspect[s.ID] = !moderated[s.Route.Inbox]
	}
	if len(suspect) == 0 {
		return suspect, nil
	}
	prefix := c.bus.Prefix()
	signals, err := c.bus.Subjects(ctx, prefix.QueueStream(), prefix.Subject("signal", "*", "*", "*", "*"))
	for subject := range signals {
		suspect[strings.Split(subject, ".")[4]] = true
	}
	return suspect, err
}
