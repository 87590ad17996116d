package main

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/tui"
	"github.com/rondo/rondo/schemas"
)

func (a *app) startCommand() *cobra.Command {
	var start startFlags
	cmd := &cobra.Command{
		Use:   "start FILE|NAME [PROMPT]",
		Short: "Start a thread for the services, and print its ID",
		Long: `Start a thread and leave it to the moderators and workers on the bus. They may come later.

NAME is a registered workflow, optionally as NAME@VERSION; or else a saved one; or else a Go
workflow that some program hosts.`,
		Example: `  rondo watch "$(rondo start review.yaml "Add a --verbose flag")"
  rondo start review "Check pull request 17" --key pr-17`,
		RunE: func(cmd *cobra.Command, args []string) error {
			w, err := a.toStart(cmd.Context(), args[0], &start.Limits)
			if err != nil {
				return err
			}
			a.warnOfIdleFlags(cmd, w.Kind())
			prompt, err := start.read(cmd, w, args)
			if err != nil {
				return err
			}
			if err := a.open(cmd.Context()); err != nil {
				return err
			}
			a.warnOfIdleNotify(cmd.Context(), w)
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

// toStart returns the workflow that ref means. A registered one fills in the limits that are zero.
func (a *app) toStart(ctx context.Context, ref string, limits *client.Limits) (w client.Workflow, err error) {
	if client.KindOf(ref) != schemas.KindGo || strings.HasPrefix(ref, "/") || strings.HasPrefix(ref, ".") {
		w, err = client.Load(ref)
		return w, asInput(err)
	}
	if err := a.open(ctx); err != nil {
		return w, err
	}
	saved, missing := client.Load(ref)
	switch w, *limits, err = a.client.Registered(ctx, ref, *limits); {
	case err == nil && missing == nil && saved.Version() != w.Version():
		note("%q is taken to be the registered workflow, from which the saved one differs; for that, give its path: %s", ref, tui.Clean(saved.Path))
	case !errors.Is(err, client.ErrNotRegistered):
	case errors.Is(missing, fs.ErrNotExist):
		note("no file, and no registered or saved workflow is named %q, so it is taken to be a Go workflow%s", ref, text.DidYouMean(ref, a.registeredNames(ctx)))
		return client.Named(ref), nil
	default:
		return saved, asInput(missing)
	}
	return w, err
}
