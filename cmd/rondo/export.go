package main

import (
	"os"

	"github.com/spf13/cobra"
)

func (a *app) exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export ID",
		Short: "Print a thread as one self-contained JSON Lines file",
		Long: `Print a thread with its pinned file and all its content, for import, replay and diff.

An export holds every prompt and result, and the end of each role's output. Read it before
you pass it on.`,
		Example: `  rondo export 01KD2M8Q4X7V3T9B5N6R1W0YZC > last-night.jsonl`,
		RunE: a.onThread(func(cmd *cobra.Command, id string) error {
			if a.json {
				return badInput("an export is JSON Lines, not one JSON value; leave --json out, or use: rondo events ID --json")
			}
			return a.client.Export(cmd.Context(), id, os.Stdout)
		}),
	}
}
