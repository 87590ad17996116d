package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/schemas"
)

func (a *app) resumeCommand() *cobra.Command {
	var limits client.Limits
	var over takeOverFlags
	cmd := &cobra.Command{
		Use:   "resume ID",
		Short: "Continue a thread, repeating no finished step",
		Long: `Continue an interrupted, paused, failed or cancelled thread.

A thread begun by "rondo run" goes on here, with the file, folder and agent that this
machine remembers for it. A started thread goes back to the services.`,
		Example: `  rondo resume 01KD2M8Q4X7V3T9B5N6R1W0YZC
  rondo resume 0YZC --max-rounds 40`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			t, err := a.getThread(ctx, args[0])
			if err != nil {
				return err
			}
			a.warnOfIdleFlags(cmd, t.Kind)
			here := over.with != nil || over.namesAgent(t)
			if t.Status == schemas.Completed {
				note("thread %s had already completed", t.ID)
				if (runner.Runner{Here: here}).LeavesServices(t) {
					return a.printOutcome(t)
				}
			} else if at := t.Limits.DeadlineAt; at != 0 && at <= time.Now().UnixMilli() && limits.DeadlineMs == 0 {
				note("the deadline of thread %s has passed, so it will pause again; give it more time with: rondo resume %[1]s --deadline DURATION", t.ID)
			}
			return a.act(ctx, t, over, here, func(r runner.Runner) (*runner.Run, error) { return r.Resume(ctx, t, limits) })
		},
	}
	limitFlags(cmd, &limits)
	over.add(cmd, "")
	return cmd
}
