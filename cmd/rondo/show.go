package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/tui"
)

func (a *app) showCommand() *cobra.Command {
	var round, step int
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a thread, and why it went the way it did",
		Long: `Show a thread's messages and the moderator's decisions, now or at an earlier round.

Wherever an ID is wanted, its first or last four or more characters will do.`,
		Example: `  rondo show 01KD2M8Q4X7V3T9B5N6R1W0YZC
  rondo show 0YZC --at 2
  rondo show 0YZC --step 3`,
		RunE: a.onThread(func(cmd *cobra.Command, id string) (err error) {
			ctx := cmd.Context()
			var t *client.Thread
			switch {
			case step != 0:
				detail, err := a.client.Step(ctx, id, step)
				if err != nil {
					return err
				}
				return a.print(detail, func() { tui.Step(os.Stdout, detail) })
			case cmd.Flags().Changed("at"):
				t, err = a.client.At(ctx, id, round)
			default:
				t, err = a.client.Get(ctx, id)
			}
			if err != nil {
				return err
			}
			return a.print(t, func() { tui.Thread(os.Stdout, t) })
		}),
	}
	cmd.Flags().IntVar(&round, "at", 0, "show the thread as it stood after this `round`")
	cmd.Flags().Var(positive(&step), "step", "show step `N` in full, with each attempt's worker, times and output")
	cmd.MarkFlagsMutuallyExclusive("at", "step")
	return cmd
}
