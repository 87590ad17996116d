package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/internal/tui"
)

func (a *app) workersCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "workers",
		Short:   "List who serves which role, and how many steps wait",
		Example: "  rondo workers --json | jq .queues",
		RunE: a.onBus(func(ctx context.Context) error {
			services, err := a.client.Services(ctx)
			if err != nil {
				return err
			}
			return a.print(services, func() { tui.Services(os.Stdout, services) })
		}),
	}
}
