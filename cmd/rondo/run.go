package main

import (
	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/setup"
	"github.com/rondo/rondo/store"
)

func (a *app) runCommand() *cobra.Command {
	var start startFlags
	var agents setup.Setup
	cmd := &cobra.Command{
		Use:   "run FILE [PROMPT]",
		Short: "Run a workflow here, from START to END",
		Long: `Start a thread, be its moderator and its workers, show progress, and print the result.

FILE is a workflow file (.yaml, .yml, .json), a script (.js, .mjs), or the name of a
saved one. A PROMPT of - is standard input. Ctrl-C cancels. However the thread stops,
"rondo resume" goes on without repeating a finished step.`,
		Example: `  rondo run review.yaml "Add a --verbose flag"
  git diff | rondo run review.yaml - --max-rounds 6
  rondo run audit.js --agent claude --args '{"areas": ["api", "ui"]}' --max-cost 5`,
		Args:              takes(1, 2),
		ValidArgsFunction: completeFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			w, err := client.Load(args[0])
			if err != nil {
				return asInput(err)
			}
			a.warnOfIdleFlags(cmd, w.Kind())
			prompt, err := start.read(cmd, args)
			if err != nil {
				return err
			}
			s, err := setupHere(agents, w)
			if err != nil {
				return err
			}
			f, err := a.openForeground(cmd.Context(), s, w, start.Limits.Concurrency)
			if err != nil {
				return err
			}
			defer f.close()
			// Remember first, so that no kill leaves a thread that cannot be resumed.
			start.ID = store.NewID()
			if err := f.memory.Save(start.ID, f.setup); err != nil {
				return err
			}
			id, err := f.Start(cmd.Context(), w, prompt, start.StartOptions)
			if id != start.ID {
				f.memory.Forget(start.ID)
			}
			if err != nil {
				return err
			}
			if id != start.ID {
				note("the key %q belongs to thread %s, which keeps its own prompt and args", start.Key, id)
			}
			return f.follow(id)
		},
	}
	start.add(cmd)
	agentFlags(cmd, &agents)
	return cmd
}
