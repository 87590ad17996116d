package main

import (
	"github.com/spf13/cobra"
)

func (a *app) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "watch ID",
		Short: "Follow a thread until it stops",
		Long: `Follow a thread from any machine, with the output and exit code of "rondo run".

Ctrl-C stops watching, and leaves the thread running.`,
		Example:           `  rondo watch "$(rondo start review.yaml "Add a --verbose flag")"`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeThreads,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, id, err := a.openThread(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			ctx, leave, release := onSignals(cmd.Context())
			defer release()
			progress := a.progress(leave, true)
			t, err := c.Watch(ctx, id, progress.Update)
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
		},
	}
}
