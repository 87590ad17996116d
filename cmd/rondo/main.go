// Rondo runs multi-agent workflows as event logs on NATS JetStream.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/tui"
)

// version is set by a release build.
var version string

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	a := newApp()
	defer a.close()
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if code, told := errors.AsType[exitCode](err); told || err == nil {
		return int(code)
	}
	if errors.Is(err, client.ErrNotFound) {
		err = fmt.Errorf("%w; list the threads with: rondo ls", err)
	}
	fmt.Fprintln(os.Stderr, "rondo:", tui.Clean(err.Error()))
	if errors.Is(err, client.ErrRefused) || errors.Is(err, client.ErrNotFound) || errors.Is(err, bus.ErrOptions) {
		return int(exitInput)
	}
	if !a.parsed {
		fmt.Fprintf(os.Stderr, "See: %s --help\n", cmd.CommandPath())
		return int(exitInput)
	}
	return int(exitFailed)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "rondo",
		Short: "Run multi-agent workflows that survive a crash",
		Long: `Rondo runs multi-agent workflows as event logs on NATS JetStream. With no set-up it
uses a bus of its own; with --nats, an existing server or cluster.

Exit codes: 0 completed, 1 failed, 2 bad usage or input, 3 paused or waiting, 130 cancelled.`,
		Example: `  rondo run review.yaml "Add a --verbose flag"
  rondo ls
  rondo show 01KD2M8Q4X7V3T9B5N6R1W0YZC`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return err
			}
			a.parsed = true
			return nil
		},
	}
	a.globalFlags(root)
	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = id
			a.readUsage(cmd)
			root.AddCommand(cmd)
		}
	}
	group("workflows", "Workflows:",
		a.runCommand(),
		a.checkCommand(),
		a.typesCommand(),
		a.mcpCommand(),
	)
	group("threads", "Threads:",
		a.lsCommand(),
		a.searchCommand(),
		a.showCommand(),
		a.eventsCommand(),
		a.changesCommand(),
		a.checkoutCommand(),
		a.watchCommand(),
		a.answerCommand(),
		a.tellCommand(),
		a.sendCommand(),
		a.resumeCommand(),
		a.cancelCommand(),
		a.rmCommand(),
		a.pruneCommand(),
		a.doctorCommand(),
	)
	group("debugging", "Debugging:",
		a.replayCommand(),
		a.backtestCommand(),
		a.bisectCommand(),
		a.forkCommand(),
		a.diffCommand(),
		a.statsCommand(),
		a.graphCommand(),
		a.exportCommand(),
		a.importCommand(),
	)
	group("services", "Services:",
		a.serveCommand(),
		a.urlCommand(),
		a.moderatorCommand(),
		a.workerCommand(),
		a.startCommand(),
		a.repinCommand(),
		a.workersCommand(),
		a.limitCommand(),
		a.conformanceCommand(),
	)
	group("unattended", "Unattended:",
		a.registerCommand(),
		a.unregisterCommand(),
		a.workflowsCommand(),
		a.tokenCommand(),
	)
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(version, info.Main.Version, "devel")
	}
	return cmp.Or(version, "devel")
}
