package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/tui"
	"github.com/rondo/rondo/schemas"
)

type backtestFlags struct {
	client.BacktestOptions
	over        takeOverFlags
	all, dryRun bool
}

func (a *app) backtestCommand() *cobra.Command {
	var flags backtestFlags
	cmd := &cobra.Command{
		Use:   "backtest --role ROLE --with FILE [ID...]",
		Short: "Run one role of a new file on its past steps, and see where the route would differ",
		Long: `Run one role of a new workflow file on the recorded chains and files of its past steps: those of
the threads that are named, or else the newest of that workflow. No thread is changed. Each step has
a throwaway copy of its files. Where there is no workspace, an agent may only read.

Results are kept, so the same command goes on after a kill, and pays for no step twice.
The exit code is 1 if any step would go another way or fails, and otherwise 3 if steps are left.`,
		Example: `  rondo backtest --role reviewer --with review.yaml --max-cost 5
  rondo backtest --role reviewer --with review.yaml 0YZC 7KQM --all`,
		Args:              takes(0, -1),
		ValidArgsFunction: a.completeThreads,
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, ref := range args {
				id, err := a.resolve(cmd.Context(), ref)
				if err != nil {
					return err
				}
				flags.Threads = append(flags.Threads, id)
			}
			return a.backtest(cmd.Context(), flags)
		},
	}
	f := cmd.Flags()
	f.StringVar(&flags.Role, "role", "", "the `ROLE` to run again")
	withFlag(cmd, &flags.over.with, "the workflow `FILE` that has the new role and routes")
	agentFlags(cmd, &flags.over.setup)
	_ = f.MarkHidden("agent") // It serves only a script that the role calls.
	f.Var(positive(&flags.Limit), "limit", "run the newest `N` steps (default 20)")
	f.Var(positive(&flags.Concurrency), "concurrency", "run `N` steps at once (default 8)")
	f.Var(dollars(&flags.MaxCost), "max-cost", "start no more steps once the cost reaches `USD`")
	f.BoolVar(&flags.AllowEffects, "allow-effects", false, "also run a role that sends HTTP requests or has full access")
	f.BoolVar(&flags.Fresh, "fresh", false, "run the steps again that an earlier backtest of this file has results for")
	f.BoolVar(&flags.all, "all", false, "print the whole answers of all steps, also where the route is the same")
	f.BoolVar(&flags.dryRun, "dry-run", false, "only say how many steps would run, and what they cost last time")
	_, _ = cmd.MarkFlagRequired("role"), cmd.MarkFlagRequired("with") // The flags are there.
	return cmd
}

func (a *app) backtest(ctx context.Context, flags backtestFlags) error {
	r, err := a.runner(ctx, flags.over, true)
	if err != nil {
		return err
	}
	ctx, _, release := onSignals(ctx)
	defer release()
	opts := flags.BacktestOptions
	opts.With, opts.Access = *flags.over.with, flags.over.setup.Access
	routes, stop := r.Machine.Routes(ctx, opts.With)
	defer stop()
	opts.Routes = routes
	plan, err := a.client.PlanBacktest(ctx, opts)
	if err != nil {
		return err
	}
	if tui.BacktestPlan(os.Stderr, plan, opts.Role); plan.Steps+plan.Kept == 0 {
		note("no finished step of %q was found in threads of the workflow %q, so nothing was checked", opts.Role, opts.With.Name)
	}
	if flags.dryRun {
		return a.print(map[string]any{"planned": plan.Steps + plan.Kept, "kept": plan.Kept, "recordedUsage": plan.RecordedUsage}, func() {})
	}
	report, err := plan.Run(ctx, func(report *client.BacktestReport, result client.BacktestResult) {
		tui.BacktestStep(os.Stderr, report, result)
	})
	if ctx.Err() != nil {
		note("the backtest was stopped; the same command goes on with it")
		return exitCancelled
	}
	if err == nil {
		err = a.print(report, func() { tui.Backtest(os.Stdout, report, flags.all) })
	}
	if err != nil {
		return err
	}
	if report.Status == schemas.Paused {
		note("%d of %d steps have not run: %s; repeat the command to go on", report.Planned-report.Steps, report.Planned, tui.Clean(report.Error))
	}
	if len(report.Differ) > 0 {
		return exitFailed
	}
	return exitFor(report.Status)
}
