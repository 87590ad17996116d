package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/schemas"
)

func (a *app) graphCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "graph FILE|ID",
		Short: "Print a workflow's routes as a Mermaid flowchart",
		Long: `Print the routes of a workflow file, or of a thread's workflow, as a Mermaid flowchart.
With --json it prints the edges.`,
		Example: `  rondo graph review.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			edges, err := a.graph(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.print(edges, func() { fmt.Print(file.Mermaid(edges)) })
		},
	}
}

func (a *app) graph(ctx context.Context, ref string) ([]schemas.Edge, error) {
	w, missing := client.Load(ref)
	switch {
	case missing == nil:
		return w.Graph()
	case !errors.Is(missing, fs.ErrNotExist) || namesFile(ref):
		return nil, asInput(missing)
	}
	t, err := a.getThread(ctx, ref)
	switch {
	case errors.Is(err, client.ErrNotFound):
		return nil, badInput("%v; and %v", err, missing)
	case err != nil:
		return nil, err
	}
	return a.client.Graph(ctx, t.ID)
}
