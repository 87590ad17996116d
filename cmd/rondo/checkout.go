package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) checkoutCommand() *cobra.Command {
	var branch string
	cmd := &cobra.Command{
		Use:   "checkout ID",
		Short: "Make a git branch with a thread's files",
		Long: `Make a branch in this repository, with a commit for each step that changed files, and print
its name. The working tree, the index and the other branches stay as they are.

With --step, the branch ends with that step's work. That is how to take the work of a call with
isolation: 'worktree', or of a step that failed.`,
		Example: `  git merge $(rondo checkout 0YZC)
  rondo checkout 0YZC --at 2 --branch second-try
  rondo checkout 0YZC --step 3`,
	}
	work := workFlags(cmd)
	cmd.Flags().StringVar(&branch, "branch", "", "the branch's `name` (default rondo-ID, which a later checkout moves forward)")
	cmd.RunE = a.onThread(func(cmd *cobra.Command, id string) error {
		name, err := a.client.Checkout(cmd.Context(), id, work(), branch)
		if err != nil {
			return err
		}
		return a.print(map[string]string{"id": id, "branch": name}, func() { fmt.Println(name) })
	})
	return cmd
}
