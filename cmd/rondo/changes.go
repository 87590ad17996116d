package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/tui"
	"github.com/rondo/rondo/schemas"
)

func (a *app) changesCommand() *cobra.Command {
	var stat bool
	cmd := &cobra.Command{
		Use:   "changes ID",
		Short: "Print what a thread did to its files, as a diff",
		Long: `Print a diff that git apply takes: of a whole thread with a workspace, of one step, or of the
thread up to a round. Run it in a clone of the thread's repository.

For a step that has no result, it prints the edits of its last attempt.`,
		Example: `  rondo changes 0YZC --stat
  rondo changes 0YZC --step 3
  rondo changes 0YZC | git apply`,
	}
	work := workFlags(cmd)
	cmd.Flags().BoolVar(&stat, "stat", false, "sum the diff up, with a line for each file")
	cmd.RunE = a.onThread(func(cmd *cobra.Command, id string) error {
		var diff strings.Builder // So that git apply is never given a part of it.
		if err := a.client.Changes(cmd.Context(), id, work(), stat, &diff); err != nil {
			return err
		}
		if work() == (client.Work{}) {
			t, err := a.client.Get(cmd.Context(), id)
			if err != nil {
				return err
			}
			warnOfPartialWork(t)
		}
		if !a.json && !isTerminal(os.Stdout) {
			if _, err := os.Stdout.WriteString(diff.String()); !errors.Is(err, syscall.EPIPE) { // A reader such as head has had enough.
				return err
			}
			return nil
		}
		return a.print(map[string]string{"id": id, "diff": diff.String()}, func() {
			if fmt.Print(tui.Clean(diff.String())); diff.Len() == 0 {
				note("no file was changed")
			}
		})
	})
	return cmd
}

// warnOfPartialWork keeps the files of a thread that has not completed from passing for its result.
func warnOfPartialWork(t *client.Thread) {
	if t.Status == schemas.Completed {
		return
	}
	note("thread %s has not completed (it is %s), so this is only the work of its finished steps", t.ID, t.Status)
	for _, st := range slices.Backward(t.Steps) {
		if st.Changes != nil && st.Changes.Discarded {
			note("the edits of step %d were set aside; for those, add: --step %[1]d", st.Number)
			return
		}
	}
}

// workFlags adds the flags that choose a part of a thread's work, and returns what reads them.
func workFlags(cmd *cobra.Command) func() client.Work {
	var work client.Work
	f := cmd.Flags()
	round := f.Int("at", 0, "take the thread up to this `round`")
	f.Var(positive(&work.Step), "step", "take the work of step `N`")
	f.Var(positive(&work.Attempt), "attempt", "with --step, take the edits of its attempt `N`, even one that failed")
	cmd.MarkFlagsMutuallyExclusive("at", "step")
	return func() client.Work {
		if f.Changed("at") {
			work.At = round
		}
		return work
	}
}
