package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

func (a *app) repinCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "repin FILE ID... | FILE --all",
		Short: "Move threads to a mended workflow file",
		Long: `Record that threads go on with FILE: its routes, prompts and commands. A step that is
running finishes as it began. A thread that has stopped stays so until "rondo resume".`,
		Example: `  rondo repin review.yaml 01KD2M8Q4X7V3T9B5N6R1W0YZC
  rondo repin review.yaml --all`,
		Args: takes(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, refs := cmd.Context(), args[1:]
			if all && len(refs) > 0 {
				return badInput("name the threads to move, or give --all, but not both")
			} else if !all && len(refs) == 0 {
				return badInput("name the threads to move, or give --all")
			}
			w, err := client.Load(args[0])
			if err != nil {
				return asInput(err)
			} else if w.File == nil {
				return badInput("%s is a script; to run one on a thread's results: rondo fork ID --with %[1]s", w.Path)
			}
			ids, err := a.resolveAll(ctx, refs)
			if err != nil {
				return err
			}
			if all {
				threads, err := a.client.List(ctx, client.Filter{Workflow: w.Name})
				if err != nil {
					return err
				}
				if len(threads) == 0 {
					note("no thread is of the workflow %q, which %s names; see: rondo ls", w.Name, w.Path)
					return a.printIDs("repinned", nil)
				}
				for _, t := range threads {
					if t.Kind == w.Kind() && t.Status != schemas.Completed && !t.Route.Private() {
						ids = append(ids, t.ID)
					}
				}
			}
			var moved []string
			var failures error
			for _, id := range ids {
				ok, err := a.client.Repin(ctx, id, w)
				if failures = errors.Join(failures, err); ok {
					moved = append(moved, id)
				} else if err == nil {
					note("thread %s has that file already", id)
				}
			}
			note("moved %d of %d threads to %s", len(moved), len(ids), w.Path)
			return cmp.Or(a.printIDs("repinned", moved), failures)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "move every started thread of FILE's workflow that has not completed")
	return cmd
}
