package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/setup"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/program"
)

// A staff is what a worker serves: roles of one workflow, or the calls of scripts.
type staff struct {
	workflow string
	source   string
	roles    map[string]roleworkers.Handler
	agent    roleworkers.Handler
}

type workerFlags struct {
	setup    setup.Setup
	workflow string
	roles    []string
}

func (a *app) workerCommand() *cobra.Command {
	var s service
	var flags workerFlags
	concurrency := roleworkers.DefaultConcurrency
	cmd := &cobra.Command{
		Use:   "worker FILE | --agent SPEC | --workflow NAME --role NAME -- PROGRAM [ARGS]",
		Short: "Serve roles for started threads",
		Long: `Serve the roles of a workflow file, the agent() calls of scripts, or one role of any
workflow with any program. Start more workers, anywhere, to go faster.

SIGTERM or Ctrl-C finishes the steps in hand, then exits. A second one hands them back.`,
		Example: `  rondo worker review.yaml --role coder --concurrency 2
  rondo worker --agent claude --access read
  rondo worker --workflow review --role reviewer -- python3 review.py`,
		ValidArgsFunction: completeFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			signals, release := notify()
			defer release()
			var argv []string
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, argv = args[:dash], args[dash:]
			}
			staff, err := flags.staff(args, argv)
			if err != nil {
				return asInput(err)
			}
			if err := s.listen(); err != nil {
				return err
			}
			if err := s.open(cmd.Context(), a); err != nil {
				return err
			}
			w := roleworkers.New(a.bus, roleworkers.Options{Concurrency: concurrency, OnAttempt: s.monitor.Attempt})
			for role, h := range staff.roles {
				w.Role(staff.workflow, role, s.logged(h))
			}
			if staff.agent != nil {
				w.Agents(s.logged(staff.agent))
			}
			return s.run(cmd.Context(), signals, w, w.Abort, "workflow", staff.workflow, "roles", w.Roles(), "concurrency", concurrency)
		},
	}
	cmd.Flags().StringArrayVar(&flags.roles, "role", nil, "serve the role of this `name`; may be repeated (default: all of FILE's)")
	cmd.Flags().StringVar(&flags.workflow, "workflow", "", "the `name` of the workflow whose role PROGRAM plays")
	cmd.Flags().Var(positive(&concurrency), "concurrency", "run `N` steps at once, of all roles together (default 8)")
	agentFlags(cmd, &flags.setup)
	s.flags(cmd, "", healthUsage)
	return cmd
}

func (f *workerFlags) staff(files, argv []string) (s staff, err error) {
	if f.workflow != "" || len(argv) > 0 {
		if f.workflow == "" || len(f.roles) == 0 || len(argv) == 0 || len(files) > 0 || f.setup.Agent != "" {
			return s, errors.New("to serve a role with a program: rondo worker --workflow NAME --role NAME -- PROGRAM ARGS")
		}
		s.workflow, s.roles = f.workflow, map[string]roleworkers.Handler{}
		for _, role := range f.roles {
			s.roles[role] = program.Role(argv)
		}
		return s, nil
	}
	var w client.Workflow
	switch {
	case len(files) > 1:
		return s, errors.New("a worker serves one workflow file; start one for each")
	case len(files) == 1:
		if w, err = client.Load(files[0]); err != nil {
			return s, err
		}
	case f.setup.Agent == "" && os.Getenv("RONDO_AGENT") == "":
		return s, errors.New("say what to serve: FILE, --agent SPEC, or --workflow NAME --role NAME -- PROGRAM ARGS")
	}
	if w.File == nil && len(f.roles) > 0 {
		return s, errors.New("--role needs a workflow file, or --workflow NAME and a program; scripts have no roles")
	}
	if w.File == nil || f.setup.Agent != "" {
		if s.agent, err = f.setup.ScriptAgent(); err != nil || w.File == nil {
			return s, err
		}
	}
	s.workflow, s.source = w.File.Name, w.File.Source
	if s.roles, err = f.setup.Roles(w.File, f.roles...); err == nil && len(s.roles) == 0 {
		err = badInput("%s has no role that a worker can play from it: none has run, check, agent or http", w.File.Path)
	}
	return s, err
}

// logged has the service's log say what a handler is doing, with the thread's ID.
func (s *service) logged(h roleworkers.Handler) roleworkers.Handler {
	return roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		log, began := s.log.With("thread", req.Thread, "step", req.Number, "role", req.Role, "attempt", req.Attempt), time.Now()
		log.Info("step began")
		resp, err := h.Handle(ctx, req)
		if took := time.Since(began).Round(time.Millisecond).String(); err != nil {
			log.Warn("step gave no result", "took", took, "error", err)
		} else {
			log.Info("step finished", "took", took)
		}
		return resp, err
	})
}
