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
	var filter client.Filter
	var weighted bool
	cmd := &cobra.Command{
		Use:   "graph FILE|ID",
		Short: "Print a workflow's routes as a Mermaid flowchart",
		Long: `Print the routes of a workflow file, or of a thread's workflow, as a Mermaid flowchart.
With --json it prints the edges.`,
		Example: `  rondo graph review.yaml
  rondo graph review.yaml --weighted --since 30d`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var edges []schemas.Edge
			if filter.Workflow, edges, err = a.graph(cmd.Context(), args[0]); err != nil {
				return err
			} else if !weighted && filter.Since.IsZero() {
				return a.print(edges, func() { fmt.Print(file.Mermaid(edges)) })
			}
			stats, err := a.stats(cmd.Context(), filter)
			if err != nil {
				return err
			}
			type weightedEdge struct {
				schemas.Edge
				Count int `json:"count"`
			}
			counts, all := stats.Weigh(filter.Workflow, edges), []weightedEdge{}
			for i, edge := range edges {
				all = append(all, weightedEdge{edge, counts[i]})
			}
			return a.print(all, func() { fmt.Print(file.Mermaid(edges, counts...)) })
		},
	}
	cmd.Flags().BoolVar(&weighted, "weighted", false, "show how often the threads of this workflow took each route; --since implies it")
	sinceFlag(cmd, &filter)
	return cmd
}

// graph returns the name and the routes of the workflow that ref means.
func (a *app) graph(ctx context.Context, ref string) (name string, edges []schemas.Edge, err error) {
	w, missing := client.Load(ref)
	switch {
	case missing == nil:
		edges, err = w.Graph()
		return w.Name, edges, err
	case !errors.Is(missing, fs.ErrNotExist) || namesFile(ref):
		return "", nil, asInput(missing)
	}
	t, err := a.getThread(ctx, ref)
	switch {
	case errors.Is(err, client.ErrNotFound):
		return "", nil, badInput("%v; and %v", err, missing)
	case err != nil:
		return "", nil, err
	}
	edges, err = a.client.Graph(ctx, t.ID)
	return t.Workflow, edges, err
}
