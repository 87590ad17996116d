package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
)

// servicesStartUp is how long services that were started with the thread may need.
const servicesStartUp = 3 * time.Second

// watchThread is c.Watch, but at first without hints that a service is missing.
func watchThread(ctx context.Context, c *client.Client, id string, each func(*client.Thread)) (*client.Thread, error) {
	early, cancel := context.WithTimeout(ctx, servicesStartUp)
	defer cancel()
	t, err := c.Watch(early, id, func(t *client.Thread) {
		quiet := *t
		quiet.Hints = nil
		each(&quiet)
	})
	if err != nil && early.Err() != nil {
		return c.Watch(ctx, id, each)
	}
	return t, err
}

func (a *app) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "watch ID",
		Short: "Follow a thread until it stops",
		Long: `Follow a thread from any machine, with the output and exit code of "rondo run".

Ctrl-C stops watching, and leaves the thread running.`,
		Example: `  rondo watch "$(rondo start review.yaml "Add a --verbose flag")"`,
		RunE: a.onThread(func(cmd *cobra.Command, id string) error {
			ctx, leave, release := onSignals(cmd.Context())
			defer release()
			progress := a.progress(leave, true)
			t, err := watchThread(ctx, a.client, id, progress.Update)
			a.endProgress(progress, t)
			switch {
			case err == nil:
				return a.printOutcome(t)
			case ctx.Err() != nil:
				note("thread %s goes on; to stop it: rondo cancel %[1]s", id)
				return exitCancelled
			default:
				return err
			}
		}),
	}
}
