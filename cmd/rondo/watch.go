package main

import "github.com/spf13/cobra"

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
			t, err := a.client.Watch(ctx, id, progress.Update)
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
