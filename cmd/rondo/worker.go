package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/roles"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/schemas"
)

// A workload is what a worker serves: roles of one workflow, or the calls of scripts.
type workload struct {
	workflow client.Workflow
	roles    map[string]roleworkers.Handler
	agent    roleworkers.Handler
}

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
		Long: `Serve the roles of a workflow file, the agent() calls of scripts, or one role of any
workflow with any program. Start more workers, anywhere, to go faster.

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
			for role, h := range load.roles {
				w.FileRole(load.workflow.Name, load.workflow.Call(role), s.logged(h))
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

func (f *workerFlags) workload(files, argv []string) (s workload, err error) {
	if f.workflow != "" || len(argv) > 0 {
		if f.workflow == "" || len(f.roles) == 0 || len(argv) == 0 || len(files) > 0 || f.setup.Agent != "" {
			return s, errors.New("to serve a role with a program: rondo worker --workflow NAME --role NAME -- PROGRAM ARGS")
		}
		s.workflow, s.roles = client.Named(f.workflow), map[string]roleworkers.Handler{}
		if filepath.Base(argv[0]) != argv[0] { // It is this worker's program, whatever files a thread has.
			if argv[0], err = filepath.Abs(argv[0]); err != nil {
				return s, err
			}
		}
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
		if s.agent, err = roles.ScriptAgent(&f.setup); err != nil || w.File == nil {
			return s, err
		}
	}
	s.workflow = w
	if s.roles, err = roles.Handlers(&f.setup, w); err != nil {
		return s, err
	}
	for _, name := range f.roles {
		if s.roles[name] == nil {
			return s, whyNotServed(w.File, name)
		}
	}
	if len(s.roles) == 0 {
		return s, fmt.Errorf("%s has no role that a worker can play from it: none has run, check, agent or http", w.Path)
	}
	maps.DeleteFunc(s.roles, func(name string, _ roleworkers.Handler) bool {
		return len(f.roles) > 0 && !slices.Contains(f.roles, name)
	})
	return s, nil
}

// workspaceFor says whether a worker with that load opts in to workspaces.
func (f *workerFlags) workspaceFor(load workload) string {
	coding := load.agent != nil && slices.ContainsFunc(append([]string{f.setup.Agent}, f.setup.Fallback...), agent.IsCodingAgent)
	for name := range load.roles {
		if own := load.workflow.File; own != nil {
			role, _ := own.Role(name)
			coding = coding || role.HasCodingAgent()
		}
	}
	if f.workspace == "" && (coding || load.workflow.Workspace(true) == schemas.WorkspaceGit) {
		return schemas.WorkspaceGit
	}
	return f.workspace
}

// whyNotServed explains a --role that f does not say how to run.
func whyNotServed(f *file.File, name string) error {
	var all []string
	for _, role := range f.Roles {
		if all = append(all, role.Name); role.Name == name && role.Kind == schemas.RoleHuman {
			return fmt.Errorf("%s: role %q is a person, who answers with: rondo answer", f.Path, name)
		} else if role.Name == name {
			return fmt.Errorf("%s: role %q has no command here; serve it with: rondo worker --workflow %q --role %[2]q -- PROGRAM", f.Path, name, f.Name)
		}
	}
	hint := "its roles are " + strings.Join(all, ", ")
	if near := text.Suggest(name, all); near != "" {
		hint = fmt.Sprintf("did you mean %q?", near)
	}
	return fmt.Errorf("%s has no role %q (%s)", f.Path, name, hint)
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
