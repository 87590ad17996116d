package main

import (
	"github.com/spf13/cobra"

	"github.com/rondo/rondo/schemas"
)

func (a *app) cancelCommand() *cobra.Command {
	var step int
	cmd := &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a thread and its running roles",
		Long:  `Stop a thread and its running roles, wherever they run. Finished steps are kept for "rondo resume".`,
		Example: `  rondo cancel 01KD2M8Q4X7V3T9B5N6R1W0YZC
  rondo cancel 0YZC --step 7`,
		RunE: a.onThread(func(cmd *cobra.Command, id string) (err error) {
			ctx := cmd.Context()
			if step != 0 {
				err = a.client.CancelStep(ctx, id, step)
			} else {
				err = a.client.Cancel(ctx, id)
			}
			if err != nil {
				return err
			}
			t, err := a.client.Get(ctx, id)
			if err != nil {
				return err
			}
			return a.print(t, func() {
				switch {
				case step != 0:
					note("step %d of thread %s is cancelled", step, id)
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
