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

With --repair, whole threads stay as they are. A damaged thread is cut back to just before
the damage, so that rondo resume can run the later steps again, and pay for them again.
A thread whose start is lost is deleted. What is cut off is kept in the folder
"damaged" of the data folder, beside a copy of each damaged file.`,
		Example: "  rondo doctor\n  rondo doctor --repair",
		RunE: a.onBus(func(ctx context.Context, _ []string) error {
			d, err := store.New(a.bus).Doctor(ctx, repair)
			if err != nil {
				return err
			}
			if err := a.print(d, func() { printDiagnosis(d, repair) }); err != nil || repair || len(d.Damaged)+len(d.Files) == 0 {
				return err
			}
			note("To repair this, and leave the whole threads as they are: rondo doctor --repair")
			return exitFailed
		}),
	}
	cmd.Flags().BoolVar(&repair, "repair", false, "cut damaged threads back to just before the damage, and bind lost keys again")
	return cmd
}

func printDiagnosis(d *store.Diagnosis, repaired bool) {
	for _, fault := range d.Files {
		fmt.Println(tui.Clean(fault))
	}
	for _, t := range d.Damaged {
		fmt.Println(tui.Clean(fmt.Sprintf("thread %s (%s): %s", t.ID, t.Workflow, t.Problem)))
		if t.Repair != "" {
			fmt.Println("  now", tui.Clean(t.Repair))
		} else if t.Loss != "" {
			fmt.Println(" ", t.Loss)
		}
	}
	switch {
	case len(d.Damaged)+d.Whole == 0:
		fmt.Println("there are no threads; if you expected some, check --data or --nats")
	case len(d.Damaged) == 0:
		fmt.Printf("all threads are whole: %d\n", d.Whole)
	case repaired:
		fmt.Printf("whole threads: %d; repaired: %d\n", d.Whole, len(d.Damaged))
	default:
		fmt.Printf("whole threads: %d; damaged: %d\n", d.Whole, len(d.Damaged))
	}
}
