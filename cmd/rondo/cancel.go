package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

func (a *app) cancelCommand() *cobra.Command {
	var step int
	cmd := &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a thread and its running roles",
		Long: `Stop a thread, its running roles and its children, wherever they run. Finished steps are kept
for "rondo resume".

A thread with a finally role is cancelled once that has run. To do without it, cancel again.`,
		Example: `  rondo cancel 01KD2M8Q4X7V3T9B5N6R1W0YZC
  rondo cancel 0YZC --step 7`,
		RunE: a.onThread(func(cmd *cobra.Command, id string) (err error) {
			ctx := cmd.Context()
			if step != 0 {
				err = a.client.CancelStep(ctx, id, step)
			} else {
				err = a.cancel(ctx, id)
			}
			if err != nil {
				return err
			}
			return a.printThread(ctx, id, func(t *client.Thread) {
				switch {
				case step != 0:
					note("step %d of thread %s is cancelled", step, id)
				case t.Ending != "":
					note("thread %s has yet to run its finally role; to do without, cancel it again", id)
				case t.Status == schemas.Cancelled:
					note("thread %s is cancelled; go on with: rondo resume %[1]s", id)
				default:
					note("thread %s had already %s", id, t.Status)
				}
			})
		}),
	}
	cmd.Flags().Var(positive(&step), "step", "cancel only step `N` of a script, which gives the script null")
	return cmd
}

// endingWait is how long a cancel waits for a finally role that runs in another process.
const endingWait = 15 * time.Second

// cancel cancels a thread, and gives its finally role time to run.
func (a *app) cancel(ctx context.Context, id string) error {
	r, err := a.runner(ctx, takeOverFlags{}, false)
	if err != nil {
		return err
	}
	ctx, _, release := onSignals(ctx)
	defer release()
	run, err := r.Cancel(ctx, id)
	if err != nil {
		return err
	}
	defer run.Close()
	if run.Here() {
		_, err = run.Follow(ctx, nil)
		return err
	}
	ctx, stop := context.WithTimeout(ctx, endingWait)
	defer stop()
	_, _ = a.client.Wait(ctx, id) // The caller says how the thread stands.
	return nil
}
