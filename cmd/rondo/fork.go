package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/schemas"
)

type forkFlags struct {
	takeOverFlags
	limits        client.Limits
	round         int
	content, meta string
	local         bool
}

func (a *app) forkCommand() *cobra.Command {
	var flags forkFlags
	cmd := &cobra.Command{
		Use:   "fork ID",
		Short: "Go on from an earlier round in a new thread",
		Long: `Start a new thread that keeps the results of another, at no cost. A script runs from its top,
and only the calls that failed or changed go to an agent.

The fork of a thread begun by "rondo run" goes on here. That of a started thread goes to
the services.`,
		Example: `  rondo fork 0YZC --at 2 --meta '{"approved": true}'
  rondo fork 0YZC --at 3 --with review.yaml
  rondo fork 0YZC --with audit.js`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeThreads,
		RunE: func(cmd *cobra.Command, args []string) error {
			opts, err := flags.options(cmd)
			if err != nil {
				return err
			}
			t, err := a.getThread(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			a.warnOfIdleFlags(cmd, t.Kind)
			here, err := a.forksHere(cmd.Context(), t, flags)
			if err != nil {
				return err
			}
			return a.act(cmd.Context(), t, flags.takeOverFlags, here, func(r runner.Runner) (*runner.Run, error) {
				return r.Fork(cmd.Context(), t, opts)
			})
		},
	}
	f := cmd.Flags()
	f.IntVar(&flags.round, "at", 0, "keep the results up to this `round` (default all)")
	f.StringVar(&flags.content, "content", "", "replace the content of the last result kept, or at round 0 the prompt, by this `text` (- is standard input)")
	f.StringVar(&flags.meta, "meta", "", "replace the meta of the last result kept by this `JSON` or @FILE")
	f.BoolVar(&flags.local, "here", false, "run the fork in this process, even if its parent was left to the services")
	limitFlags(cmd, &flags.limits)
	flags.add(cmd, "pin this `FILE` to the fork in place of its parent's")
	return cmd
}

func (f *forkFlags) options(cmd *cobra.Command) (opts client.ForkOptions, err error) {
	given := cmd.Flags().Changed
	if opts.Limits = f.limits; given("at") {
		opts.At = &f.round
	}
	if opts.With = f.with; given("meta") {
		opts.Meta, err = readJSON("--meta", f.meta)
	}
	if err == nil && given("content") {
		opts.Content = new(string)
		*opts.Content, err = readText("the content", f.content)
	}
	return opts, err
}

// forksHere differs from a resume in one thing: --with also pins a new file for the
// services, so it brings the fork here only if the parent was imported.
func (a *app) forksHere(ctx context.Context, parent *client.Thread, flags forkFlags) (bool, error) {
	if here := flags.local || flags.namesAgent(parent); here || flags.with == nil {
		return here, nil
	}
	records, err := a.client.Records(ctx, parent.ID)
	return err == nil && parent.Kind != schemas.KindGo && records[len(records)-1].Copied, err
}
