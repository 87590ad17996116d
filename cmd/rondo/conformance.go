package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/internal/conformance"
	"github.com/rondo/rondo/internal/tui"
)

func (a *app) conformanceCommand() *cobra.Command {
	var opts conformance.Options
	cmd := &cobra.Command{
		Use:   "conformance [--level LEVEL] -- COMMAND [ARG]...",
		Short: "Check a worker, in any language, against the protocol",
		Long: `Run copies of COMMAND, each on a scratch bus, and say which rules of the worker protocol it
breaks. It finds its bus in $RONDO_NATS and $RONDO_PREFIX, and serves the role Probe of the
workflow conformance. schemas/README.md has the rules, and what that role does.

Exit codes: 0 it passes, 1 it does not, 2 bad usage.`,
		Example: `  rondo conformance --level minimal -- ./my-worker
  rondo conformance --rule cancel -- python3 probe.py`,
		Args: takes(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.options.URL != "" || a.options.Data != "" || a.options.Prefix != "" {
				return badInput("conformance starts scratch buses of its own; leave out --nats, --data and --prefix")
			}
			ctx, _, release := onSignals(cmd.Context())
			defer release()
			opts.Argv = args
			if isTerminal(os.Stderr) {
				note("Checking the worker; this takes 15 to 60 seconds.")
			}
			report, err := conformance.Run(ctx, opts)
			switch {
			case errors.Is(err, conformance.ErrUsage):
				return asInput(err)
			case ctx.Err() != nil:
				return exitCancelled
			case err != nil:
				return err
			}
			err = a.print(report, func() { fmt.Print(tui.Clean(report.String())) })
			if err == nil && !report.Passed {
				return exitFailed
			}
			return err
		},
	}
	cmd.Flags().SetInterspersed(false) // What follows the command's name is the command's.
	cmd.Flags().StringVar((*string)(&opts.Level), "level", string(conformance.Full), "`level` to check: minimal or full")
	cmd.Flags().StringSliceVar(&opts.Rules, "rule", nil, "check only the rule of this `name`, after one plain exchange (repeatable)")
	complete(cmd, "level", string(conformance.Minimal), string(conformance.Full))
	return cmd
}
