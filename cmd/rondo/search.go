package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/tui"
)

func (a *app) searchCommand() *cobra.Command {
	var filter client.Filter
	cmd := &cobra.Command{
		Use:   "search TEXT...",
		Short: "Find threads by their words, newest first",
		Long: `Find the threads that have each of the words, in any letter case, in a prompt, an input, a result,
a note or an error. Words in double quotes must stand together.`,
		Example: `  rondo search invoice export
  rondo search '"rate limit"' --since 7d --status failed`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if filter.Search = strings.Join(args, " "); strings.TrimSpace(filter.Search) == "" {
				return badInput("the text is empty; give the words to look for")
			}
			return a.onBus(func(ctx context.Context, _ []string) error { return a.search(ctx, filter) })(cmd, args)
		},
	}
	filterFlags(cmd, &filter)
	limitFlag(cmd, &filter)
	return cmd
}

func (a *app) search(ctx context.Context, filter client.Filter) error {
	hits, erase := []client.Summary{}, showReading(&filter)
	n := 0
	err := a.client.Find(ctx, filter, func(s client.Summary) {
		if n++; a.json {
			hits = append(hits, s)
			return
		}
		erase()
		tui.Hit(os.Stdout, &s)
	})
	if erase(); err != nil {
		return err
	}
	return a.print(hits, func() {
		switch n {
		case 0:
			note("no thread was found")
		case filter.Limit:
			note("these are the newest %d; for all, add --limit 0", n)
		}
	})
}

// filterFlags adds the flags that select threads.
func filterFlags(cmd *cobra.Command, filter *client.Filter) {
	f := cmd.Flags()
	f.StringVar((*string)(&filter.Status), "status", "", "only threads with this `status`: running, waiting, paused, completed, failed or cancelled")
	f.StringVar(&filter.Workflow, "workflow", "", "only threads of the workflow with this `name`")
	f.Var(parsed(func(s string) error {
		if filter.Where = s; strings.TrimSpace(s) == "" {
			return badInput("it is empty; give a condition, such as 'usage.costUsd > 1'")
		}
		return nil
	}), "where", "only threads for which this `CEL` is true, of status, workflow, round, usage, inputs, output and last")
	sinceFlag(cmd, filter)
	complete(cmd, "status", "running", "waiting", "paused", "completed", "failed", "cancelled")
}

func sinceFlag(cmd *cobra.Command, filter *client.Filter) {
	cmd.Flags().Var(parsed(func(s string) (err error) {
		filter.Since, err = client.ParseSince(s)
		return err
	}), "since", "only threads started within this `duration`, such as 7d, or since a date")
}

func limitFlag(cmd *cobra.Command, filter *client.Filter) {
	cmd.Flags().IntVar(&filter.Limit, "limit", 50, "list at most `N`; 0 lists all")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if filter.Limit < 0 {
			return badInput("--limit cannot be below zero; 0 lists all")
		}
		return nil
	}
}

// showReading has a filter count the logs that it reads on standard error, once that takes a
// while. It returns what erases the count from a terminal.
func showReading(filter *client.Filter) (erase func()) {
	terminal, shown, next := isTerminal(os.Stderr), false, time.Now().Add(time.Second)
	filter.Progress = func(read int) {
		switch now := time.Now(); {
		case now.Before(next):
		case terminal:
			fmt.Fprintf(os.Stderr, "\rread %s", countThreads(read))
			shown, next = true, now.Add(100*time.Millisecond)
		default:
			note("read %s", countThreads(read))
			next = now.Add(5 * time.Second)
		}
	}
	return func() {
		if shown {
			fmt.Fprint(os.Stderr, "\r\x1b[K")
		}
		shown = false
	}
}
