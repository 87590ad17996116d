package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
)

func (a *app) rmCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "rm ID...",
		Short:             "Delete finished threads and their content",
		Example:           "  rondo rm 01KD2M8Q4X7V3T9B5N6R1W0YZC",
		Args:              takes(1, -1),
		ValidArgsFunction: a.completeThreads,
		RunE: func(cmd *cobra.Command, refs []string) error {
			ctx := cmd.Context()
			var ids []string
			for _, ref := range refs { // A slip in one ID deletes none.
				c, id, err := a.openThread(ctx, ref)
				if err == nil {
					_, err = c.Records(ctx, id)
				}
				if err != nil {
					return err
				}
				if !slices.Contains(ids, id) {
					ids = append(ids, id)
				}
			}
			removed := []string{}
			var failures []error
			for _, id := range ids {
				if err := a.client.Remove(ctx, id); err != nil {
					failures = append(failures, err)
				} else {
					removed = append(removed, id)
				}
			}
			return cmp.Or(a.printRemoved(removed), errors.Join(failures...))
		},
	}
}

// printRemoved forgets how threads were run, and lists them.
func (a *app) printRemoved(ids []string) error {
	if setups, err := a.setups(); err == nil {
		for _, id := range ids {
			setups.Forget(id)
		}
	}
	return a.print(map[string][]string{"removed": ids}, func() {
		for _, id := range ids {
			fmt.Println(id)
		}
	})
}
