package main

import (
	"cmp"
	_ "embed"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/mcp"
	"github.com/rondo/rondo/internal/roles"
	"github.com/rondo/rondo/roleworkers/program"
)

// The Pi extension reads the same two files, so both offer the same tool.
var (
	//go:embed pi/workflow.md
	workflowDescription string
	//go:embed pi/parameters.json
	workflowParameters string
)

func (a *app) mcpCommand() *cobra.Command {
	opts := mcp.Options{Version: buildVersion(), Description: workflowDescription, Parameters: workflowParameters}
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Let an assistant write and run workflows",
		Long: `Be an MCP server on standard input and output. Its tool "workflow" runs a script or a
saved workflow in the current folder; its other tools list, show, answer, fork and
cancel threads.

The flags hold for every thread that it starts, and no tool can raise them.`,
		Example: `  claude mcp add rondo -- rondo mcp --agent claude --max-cost 5`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if opts.Setup.Agent = cmp.Or(opts.Setup.Agent, os.Getenv("RONDO_AGENT")); opts.Setup.Agent != "" {
				if _, err := roles.ScriptAgent(&opts.Setup); err != nil {
					return asInput(err)
				}
			}
			if opts.Setup.Dir, err = os.Getwd(); err != nil {
				return err
			}
			if opts.Setups, err = a.setups(); err != nil {
				return err
			}
			ctx, _, release := onSignals(cmd.Context())
			defer release()
			if id := os.Getenv("RONDO_THREAD"); id != "" {
				opts.Within = "thread " + id + " (RONDO_THREAD is set)"
			} else if program.InRole() { // Some agents start their MCP servers with few variables.
				opts.Within = "a running thread"
			}
			opts.Open = func() (*bus.Bus, error) {
				err := a.open(ctx)
				return a.bus, err
			}
			if isTerminal(os.Stdin) {
				note("this is an MCP server, which an assistant starts; see: rondo mcp --help")
			}
			return mcp.Serve(ctx, opts)
		},
	}
	limitFlags(cmd, &opts.Limits)
	agentFlags(cmd, &opts.Setup)
	dialectFlag(cmd, &opts.Dialect)
	workspaceFlag(cmd, &opts.Workspace, "this `kind` of workspace: git gives each thread files of its own, and with none it edits the current folder (default: as its file says, or none)")
	// The Pi extension starts a server for each call.
	cmd.Flags().TextVar(&opts.Since, "since", time.Now(), "the `time` at which the assistant started")
	_ = cmd.Flags().MarkHidden("since") // The flag is there.
	return cmd
}
