package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/tui"
)

func (a *app) statsCommand() *cobra.Command {
	var filter client.Filter
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Sum up each role's results, failures, time and cost, and the routes taken",
		Long: `For each role of each workflow, print its results, failed attempts, time and cost, and how often
each route was taken. Threads with stubs are left out, and so are the rounds that a fork kept.`,
		Example: `  rondo stats --workflow review --since 30d`,
		RunE:    a.onBus(func(ctx context.Context, _ []string) error { return printer(a, tui.Stats)(a.stats(ctx, filter)) }),
	}
	filterFlags(cmd, &filter)
	return cmd
}

func (a *app) stats(ctx context.Context, filter client.Filter) (*client.Stats, error) {
	if err := a.open(ctx); err != nil {
		return nil, err
	}
	erase := showReading(&filter)
	defer erase()
	return a.client.Stats(ctx, filter)
}
