package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/tui"
	"github.com/rondo/rondo/schemas"
)

func (a *app) replayCommand() *cobra.Command {
	var all bool
	var w *client.Workflow
	cmd := &cobra.Command{
		Use:   "replay ID|EXPORT|--all",
		Short: "Check whether recorded threads would go the same way now",
		Long: `Ask a thread's workflow again, and compare with what was recorded. No role runs, and
an export needs no bus. The exit code is 1 if any thread would go another way.

With --with, --all means the threads of that file's workflow: the check before a deploy.`,
		Example: `  rondo replay --all --with review.yaml
  rondo replay last-night.jsonl --with review.yaml`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeLogs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if all == (len(args) == 1) {
				return badInput("name one thread or export, or give --all; usage: rondo %s", cmd.Use)
			}
			report, err := a.replay(cmd.Context(), args, w)
			if err != nil {
				return err
			}
			err = a.print(report, func() { printReplay(report) })
			noteLeftOut(report, w)
			if len(report.Diverged)+len(report.Unreadable) > 0 {
				return cmp.Or(err, error(exitFailed))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "replay every thread")
	withFlag(cmd, &w, "ask this `FILE` in place of the one that is pinned to the thread")
	return cmd
}

func (a *app) replay(ctx context.Context, args []string, with *client.Workflow) (*client.ReplayReport, error) {
	if len(args) == 1 {
		log, err := a.readLog(ctx, args[0])
		if err != nil {
			return nil, err
		}
		return log.Replay(ctx, with)
	}
	if err := a.open(ctx); err != nil {
		return nil, err
	}
	return a.client.ReplayAll(ctx, with)
}

func printReplay(report *client.ReplayReport) {
	for _, d := range report.Diverged {
		fmt.Println(tui.Clean(d.String()))
	}
	if n := len(report.Diverged); n > 0 {
		fmt.Printf("%d of %s would go another way\n", n, countThreads(report.Threads))
	} else {
		fmt.Printf("replayed %s; none would go another way\n", countThreads(report.Threads))
	}
}

func noteLeftOut(report *client.ReplayReport, with *client.Workflow) {
	for _, err := range report.Unreadable {
		note("rondo: cannot replay: %s", tui.Clean(err.Error()))
	}
	for kind, n := range report.Skipped {
		if kind == schemas.KindGo {
			note("left out %s of Go workflows, since this command cannot reach compiled code; check those with moderator.Replay", countThreads(n))
		} else {
			note("left out %s of that name, since a workflow file and a script cannot take each other's place", countThreads(n))
		}
	}
	if with != nil && report.Threads == 0 {
		note("no thread of the workflow %q was found, so nothing was checked", with.Name)
	}
}

func countThreads(n int) string {
	if n == 1 {
		return "1 thread"
	}
	return fmt.Sprintf("%d threads", n)
}
