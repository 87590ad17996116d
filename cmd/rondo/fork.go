package main

import (
	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/schemas"
)

func (a *app) forkCommand() *cobra.Command {
	var over takeOverFlags
	var opts client.ForkOptions
	var round int
	var content, meta string
	var here, yes bool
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
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx, given := cmd.Context(), cmd.Flags().Changed
			if opts.With = over.with; given("at") {
				opts.At = &round
			}
			if given("meta") {
				opts.Meta, err = readJSON("--meta", meta)
			}
			if err == nil && given("content") {
				opts.Content = &content
				content, err = readText("the content", content)
			}
			if err != nil {
				return err
			}
			t, err := a.getThread(ctx, args[0])
			if err != nil {
				return err
			}
			a.warnOfIdleFlags(cmd, t.Kind)
			// --with also pins a new file for the services, so it brings the fork here
			// only if the parent was imported.
			if here = here || over.namesAgent(t); !here && over.with != nil && t.Kind != schemas.KindGo {
				records, err := a.client.Records(ctx, t.ID)
				if err != nil {
					return err
				}
				here = records[len(records)-1].Copied
			}
			if err := a.announceEffects(ctx, t, opts, over.setup.Access, yes); err != nil {
				return err
			}
			return a.act(ctx, t, over, here, func(r runner.Runner) (*runner.Run, error) { return r.Fork(ctx, t, opts) })
		},
	}
	f := cmd.Flags()
	f.IntVar(&round, "at", 0, "keep the results up to this `round` (default all)")
	f.StringVar(&content, "content", "", "replace the content of the last result kept, or at round 0 the prompt, by this `text` (- is standard input)")
	f.StringVar(&meta, "meta", "", "replace the meta of the last result kept by this `JSON` or @FILE")
	f.BoolVar(&here, "here", false, "run the fork in this process, even if its parent was left to the services")
	f.BoolVarP(&yes, "yes", "y", false, "do not ask before finished steps that send HTTP requests or have full access run again")
	limitFlags(cmd, &opts.Limits)
	over.add(cmd, "pin this `FILE` to the fork in place of its parent's")
	return cmd
}
