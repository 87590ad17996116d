package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/workspace"
)

func (a *app) rmCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rm ID...",
		Short:   "Delete finished threads and their content",
		Example: "  rondo rm 01KD2M8Q4X7V3T9B5N6R1W0YZC",
		RunE: func(cmd *cobra.Command, refs []string) error {
			ids, err := a.resolveAll(cmd.Context(), refs)
			if err != nil {
				return err
			}
			var failures error
			removed := slices.DeleteFunc(ids, func(id string) bool {
				err := a.client.Remove(cmd.Context(), id)
				failures = errors.Join(failures, err)
				return err != nil
			})
			return cmp.Or(a.printRemoved(removed), failures)
		},
	}
}

// resolveAll returns the ID of each thread that refs mean, once. If one is missing
// it returns only an error, so that a slip changes no thread.
func (a *app) resolveAll(ctx context.Context, refs []string) (ids []string, err error) {
	for _, ref := range refs {
		id, err := a.resolve(ctx, ref)
		if err == nil {
			_, err = a.client.Records(ctx, id)
		}
		if err != nil {
			return nil, err
		}
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, a.open(ctx)
}

// printRemoved forgets how threads were run, removes this machine's copies of their files, and lists them.
func (a *app) printRemoved(ids []string) error {
	if setups, err := a.setups(); err == nil {
		for _, id := range ids {
			setups.Forget(id)
		}
	}
	if state, err := bus.StateDir(); err == nil {
		for _, id := range ids {
			if err := workspace.CacheIn(state).Remove(id); err != nil {
				a.options.Logger.Warn("cannot remove a copy of the thread's files", "thread", id, "error", err)
			}
		}
	}
	return a.printIDs("removed", ids)
}
