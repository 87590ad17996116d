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
  rondo ls --status failed --workflow review --json
  rondo ls --since 7d --where 'usage.costUsd > 1 && !last.reviewer.approved'`,
		RunE: a.onBus(func(ctx context.Context, _ []string) error {
			erase := showReading(&filter)
			threads, err := a.client.List(ctx, filter)
			if erase(); err != nil {
				return err
			}
			return a.print(threads, func() { tui.List(os.Stdout, threads) })
		}),
	}
	filterFlags(cmd, &filter)
	limitFlag(cmd, &filter)
	return cmd
}
