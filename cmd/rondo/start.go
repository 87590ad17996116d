package main

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

func (a *app) startCommand() *cobra.Command {
	var start startFlags
	cmd := &cobra.Command{
		Use:   "start FILE|NAME [PROMPT]",
		Short: "Start a thread for the services, and print its ID",
		Long: `Start a thread and leave it to the moderators and workers on the bus. They may come later.

NAME is a saved workflow, or else a Go workflow that some program hosts.`,
		Example: `  rondo watch "$(rondo start review.yaml "Add a --verbose flag")"
  rondo start review "Check pull request 17" --key pr-17`,
		RunE: func(cmd *cobra.Command, args []string) error {
			w, err := client.Load(args[0])
			if errors.Is(err, fs.ErrNotExist) && client.KindOf(args[0]) == schemas.KindGo && !strings.HasPrefix(args[0], "/") && !strings.HasPrefix(args[0], ".") {
				w = client.Named(args[0])
				note("no file or saved workflow is named %q, so it is taken to be a Go workflow", args[0])
			} else if err != nil {
				return asInput(err)
			}
			a.warnOfIdleFlags(cmd, w.Kind())
			prompt, err := start.read(cmd, w, args)
			if err != nil {
				return err
			}
			if err := a.open(cmd.Context()); err != nil {
				return err
			}
			id, err := a.client.Start(cmd.Context(), w, prompt, start.StartOptions)
			if err != nil {
				return err
			}
			return a.printID(cmd.Context(), id)
		},
	}
	start.add(cmd)
	return cmd
}
