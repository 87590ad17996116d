package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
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
		if work() == (client.Work{}) {
			t, err := a.client.Get(cmd.Context(), id)
			if err != nil {
				return err
			}
			warnOfPartialWork(t)
			warnOfUncommittedStart(t)
		}
		return a.print(map[string]string{"id": id, "branch": name}, func() { fmt.Println(name) })
	})
	return cmd
}

// warnOfUncommittedStart names the way round git's refusal to merge a branch over the same, uncommitted work.
func warnOfUncommittedStart(t *client.Thread) {
	if w := t.Start.Workspace; w != nil && w.Base != nil && w.Base.Commit != w.Base.Head {
		note("the branch's first commit is the work that was uncommitted when the thread started. If you still have that work, git will not merge the branch; "+
			"add the thread's changes to it, from the repository's top folder, with: rondo changes %s | git apply", t.ID)
	}
}
