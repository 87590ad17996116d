package main

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/tui"
)

func (a *app) showCommand() *cobra.Command {
	var round, step int
	var transcript, follow, source bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a thread, and why it went the way it did",
		Long: `Show a thread's messages and the moderator's decisions, now or at an earlier round.

Wherever an ID is wanted, its first or last four or more characters will do.`,
		Example: `  rondo show 01KD2M8Q4X7V3T9B5N6R1W0YZC
  rondo show 0YZC --at 2
  rondo show 0YZC --step 3
  rondo show 0YZC --step 3 --transcript --follow`,
		RunE: a.onThread(func(cmd *cobra.Command, id string) error {
			ctx := cmd.Context()
			switch {
			case transcript && step == 0:
				return badInput("a transcript is that of one step; add --step N")
			case follow && !transcript:
				return badInput("--follow goes with --step N --transcript; to follow the whole thread: rondo watch %s", id)
			case transcript:
				return a.showTranscript(ctx, id, step, follow)
			case source:
				return printer(a, func(w io.Writer, source string) { _, _ = io.WriteString(w, source) })(a.client.Source(ctx, id))
			case step != 0:
				return printer(a, tui.Step)(a.client.Step(ctx, id, step))
			case cmd.Flags().Changed("at"):
				return printer(a, tui.Thread)(a.client.At(ctx, id, round))
			}
			return printer(a, tui.Thread)(a.client.Get(ctx, id))
		}),
	}
	cmd.Flags().IntVar(&round, "at", 0, "show the thread as it stood after this `round`")
	cmd.Flags().Var(positive(&step), "step", "show step `N` in full, with each attempt's worker, times and output")
	cmd.Flags().BoolVar(&transcript, "transcript", false, "with --step, show all that the step's role said and did")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "with --transcript, go on until the step has ended")
	cmd.Flags().BoolVar(&source, "source", false, "print the workflow file or script that the thread has pinned")
	cmd.MarkFlagsMutuallyExclusive("at", "step", "source")
	return cmd
}

func (a *app) showTranscript(ctx context.Context, id string, step int, follow bool) error {
	all, printer := []client.TranscriptEntry{}, tui.Transcript{Out: os.Stdout}
	each := printer.Print
	if a.json {
		each = func(entries []client.TranscriptEntry) { all = append(all, entries...) }
	}
	if err := a.client.ReadTranscript(ctx, id, step, follow, each); err != nil {
		return err
	}
	return a.print(all, printer.EndLine)
}
