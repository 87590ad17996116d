package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/internal/tui"
	"github.com/rondo/rondo/store"
)

func (a *app) doctorCommand() *cobra.Command {
	var repair bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the stored threads for damage, and repair it",
		Long: `Read the data folder's files and every thread, and name what is damaged. Exit with 1 if anything is.

With --repair, whole threads stay as they are. A damaged thread is cut back to its last whole
record, so that rondo resume can run its lost steps again. What is cut off is kept in the
folder "damaged" of the data folder, beside a copy of each damaged file.`,
		Example: "  rondo doctor\n  rondo doctor --repair",
		RunE: a.onBus(func(ctx context.Context) error {
			d, err := store.New(a.bus).Doctor(ctx, repair)
			if err != nil {
				return err
			}
			if err := a.print(d, func() { printDiagnosis(d) }); err != nil || repair || len(d.Damaged)+len(d.Files) == 0 {
				return err
			}
			note("To keep the whole threads and cut the damaged ones back, so that they can run their lost steps again: rondo doctor --repair")
			return exitFailed
		}),
	}
	cmd.Flags().BoolVar(&repair, "repair", false, "cut damaged threads back to their last whole record, and bind lost keys again")
	return cmd
}

func printDiagnosis(d *store.Diagnosis) {
	for _, fault := range d.Files {
		fmt.Println(tui.Clean(fault))
	}
	for _, t := range d.Damaged {
		fmt.Println(tui.Clean(fmt.Sprintf("thread %s (%s): %s", t.ID, t.Workflow, t.Problem)))
		if t.Repair != "" {
			fmt.Println("  now", tui.Clean(t.Repair))
		}
	}
	if len(d.Damaged) == 0 {
		fmt.Printf("all threads are whole: %d\n", d.Whole)
	} else {
		fmt.Printf("whole threads: %d; damaged: %d\n", d.Whole, len(d.Damaged))
	}
}
