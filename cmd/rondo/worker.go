package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/roleworkers"
)

type workerFlags struct {
	setup     runner.Setup
	workflow  string
	roles     []string
	workspace string
}

func (a *app) workerCommand() *cobra.Command {
	var s service
	var flags workerFlags
	concurrency := roleworkers.DefaultConcurrency
	cmd := &cobra.Command{
		Use:   "worker FILE | --agent SPEC | --workflow NAME --role NAME -- PROGRAM [ARGS]",
		Short: "Serve roles for started threads",
		Long: `Serve the roles of a workflow file and of the files that it names, the agent() calls of
scripts, or one role of any workflow with any program.
Start more workers, anywhere, to go faster.

SIGTERM or Ctrl-C finishes the steps in hand, then exits. A second one hands them back.`,
		Example: `  rondo worker review.yaml --role coder --concurrency 2
  rondo worker --agent claude --access read
  rondo worker --workflow review --role reviewer -- python3 review.py`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			signals, release := notify()
			defer release()
			var argv []string
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, argv = args[:dash], args[dash:]
			}
			load, err := flags.workload(args, argv)
			if err != nil {
				return asInput(err)
			}
			if err := s.listen(); err != nil {
				return err
			}
			if err := s.open(cmd.Context(), a); err != nil {
				return err
			}
			w := roleworkers.New(a.bus, roleworkers.Options{Concurrency: concurrency, Workspace: flags.workspaceFor(load), OnAttempt: s.monitor.Attempt})
			for _, role := range load.roles {
				w.FileRole(role.workflow.Name, role.workflow.Call(role.name), s.logged(role.handler))
			}
			runner.GiveSetups(w, load.workflow)
			if load.agent != nil {
				w.Agents(s.logged(load.agent))
			}
			return s.run(cmd.Context(), signals, w, w.Abort, "workflow", load.workflow.Name, "roles", w.Roles(), "concurrency", concurrency)
		},
	}
	cmd.Flags().StringArrayVar(&flags.roles, "role", nil, "serve the role of this `name`; may be repeated (default: all of FILE's)")
	cmd.Flags().StringVar(&flags.workflow, "workflow", "", "the `name` of the workflow whose role PROGRAM plays")
	cmd.Flags().Var(positive(&concurrency), "concurrency", "run `N` steps at once, of all roles together (default 8)")
	workspaceFlag(cmd, &flags.workspace, "this `kind` of workspace: git runs steps in copies of their threads' files, which are code from the bus, and "+
		"none leaves such steps to others (default: git if FILE calls for it, or a coding agent is served)")
	agentFlags(cmd, &flags.setup)
	s.flags(cmd, "", healthUsage)
	return cmd
}

// logged has the service's log say what a handler is doing, with the thread's ID.
func (s *service) logged(h roleworkers.Handler) roleworkers.Handler {
	return roleworkers.InPool(roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		log, began := s.log.With("thread", req.Thread, "step", req.Number, "role", req.Role, "attempt", req.Attempt), time.Now()
		log.Info("step began")
		resp, err := h.Handle(ctx, req)
		if took := time.Since(began).Round(time.Millisecond).String(); err != nil {
			log.Warn("step gave no result", "took", took, "error", err)
		} else {
			log.Info("step finished", "took", took)
		}
		return resp, err
	}), roleworkers.PoolsOf(h)...)
}
