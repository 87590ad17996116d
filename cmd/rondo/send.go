package main

import (
	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/schemas"
)

func (a *app) sendCommand() *cobra.Command {
	var event client.Event
	var given givenFlags
	cmd := &cobra.Command{
		Use:   "send ID NAME [CONTENT]",
		Short: "Send an event to a thread",
		Long: `Send the event that a role of the thread waits for, and go on as "rondo answer" does.

An event that comes early is kept, and events of one name are taken in order. One whose
meta does not fit the role is refused. A CONTENT of - is standard input.`,
		Example: `  rondo send 01KD2M8Q4X7V3T9B5N6R1W0YZC ci-done "All green" --meta '{"green": true}'
  rondo send 0YZC ci-done --key "build-$BUILD_ID" --meta @result.json`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			event.Name = args[1]
			if event.Content, event.Meta, err = given.read(cmd, "the event's content", args[2:]); err != nil {
				return err
			}
			return a.give(cmd.Context(), args[0], given.over, func(r runner.Runner, t *client.Thread) (*runner.Run, error) {
				run, err := r.Send(cmd.Context(), t, event)
				if err == nil && (t.Status == schemas.Failed || t.Status == schemas.Cancelled) {
					note("the thread's status is %s, so it keeps the event and does not go on", t.Status)
				}
				return run, err
			})
		},
	}
	given.add(cmd, "event")
	cmd.Flags().StringVar(&event.Key, "key", "", "make it safe to retry: a second event with this `KEY` does nothing")
	return cmd
}
