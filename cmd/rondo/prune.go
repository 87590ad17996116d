package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) pruneCommand() *cobra.Command {
	var age time.Duration
	cmd := &cobra.Command{
		Use:     "prune --older-than DURATION",
		Short:   "Delete the threads that finished some time ago",
		Long:    "Delete completed, failed and cancelled threads, and print their IDs. Paused and waiting ones stay.",
		Example: "  rondo prune --older-than 30d",
		RunE: a.onBus(func(ctx context.Context, _ []string) error {
			removed, err := a.client.Prune(ctx, age)
			if len(removed) == 0 && err == nil {
				note("no thread finished that long ago")
			}
			return cmp.Or(a.printRemoved(removed), err)
		}),
	}
	cmd.Flags().Var(duration(&age), "older-than", "the `duration` since they finished, such as 12h or 30d")
	_ = cmd.MarkFlagRequired("older-than") // The flag is there.
	return cmd
}
