package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/internal/tui"
)

func (a *app) workersCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "workers",
		Short:             "List who serves which role, and how many steps wait",
		Example:           "  rondo workers --json | jq .queues",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.open(cmd.Context())
			if err != nil {
				return err
			}
			services, err := c.Services(cmd.Context())
			if err != nil {
				return err
			}
			return a.print(services, func() { tui.Services(os.Stdout, services) })
		},
	}
}
