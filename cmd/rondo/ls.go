package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/tui"
)

func (a *app) lsCommand() *cobra.Command {
	var filter client.Filter
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List threads, newest first",
		Example: `  rondo ls
  rondo ls --status failed --workflow review --json`,
		RunE: a.onBus(func(ctx context.Context) error {
			if filter.Limit < 0 {
				return badInput("--limit cannot be below zero; 0 lists all")
			}
			threads, err := a.client.List(ctx, filter)
			if err != nil {
				return err
			}
			return a.print(threads, func() { tui.List(os.Stdout, threads) })
		}),
	}
	cmd.Flags().StringVar((*string)(&filter.Status), "status", "", "only those with this `status`: running, waiting, paused, completed, failed or cancelled")
	cmd.Flags().StringVar(&filter.Workflow, "workflow", "", "only those of the workflow with this `name`")
	cmd.Flags().IntVar(&filter.Limit, "limit", 50, "list at most `N`; 0 lists all")
	complete(cmd, "status", "running", "waiting", "paused", "completed", "failed", "cancelled")
	return cmd
}
