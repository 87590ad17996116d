package main

import (
	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

func (a *app) tellCommand() *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:   "tell ID TEXT",
		Short: "Add a note for the roles that run later",
		Long: `Add a note to a thread. Each role that is started from now on gets it as "notes", and
agents get it in their prompt. A role that is running is not told.

A note is no message, and takes no round. A TEXT of - is standard input.`,
		Example: `  rondo tell 0YZC "Leave the public API as it is."`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			text, err := readText("the note", args[1])
			if err != nil {
				return err
			}
			id, err := a.resolve(ctx, args[0])
			if err == nil {
				err = a.client.TellOnce(ctx, id, text, key)
			}
			if err != nil {
				return err
			}
			return a.printThread(ctx, id, func(t *client.Thread) {
				if t.Status == schemas.Running {
					note("the next roles of thread %s will get the note", id)
				} else {
					note("thread %s is %s; its roles will get the note when it goes on", id, t.Status)
				}
			})
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "make it safe to retry: a second note with this `KEY` does nothing")
	return cmd
}
