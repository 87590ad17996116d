package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/internal/tui"
)

func (a *app) workersCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "workers",
		Short:   "List who serves which role, and how many steps wait",
		Example: "  rondo workers --json | jq .queues",
		RunE: a.onBus(func(ctx context.Context, _ []string) error {
			return printer(a, tui.Services)(a.client.Services(ctx))
		}),
	}
}
