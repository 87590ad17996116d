package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/internal/tui"
	"github.com/rondo/rondo/schemas"
)

func (a *app) eventsCommand() *cobra.Command {
	// An event is printed with the place and time of its record.
	type event struct {
		Seq  uint64 `json:"seq"`
		Time int64  `json:"time"`
		schemas.Event
	}
	return &cobra.Command{
		Use:     "events ID",
		Short:   "Print a thread's raw events",
		Example: `  rondo events 0YZC --json | jq '.[] | select(.type == "decided")'`,
		RunE: a.onThread(func(cmd *cobra.Command, id string) error {
			records, err := a.client.Records(cmd.Context(), id)
			if err != nil {
				return err
			}
			var events []event
			for _, rec := range records {
				for _, e := range rec.Events {
					events = append(events, event{rec.Seq, rec.Time, e})
				}
			}
			return a.print(events, func() { tui.Events(os.Stdout, records) })
		}),
	}
}
