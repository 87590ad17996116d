package main

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/internal/tui"
)

func (a *app) registerCommand() *cobra.Command {
	var opts client.RegisterOptions
	cmd := &cobra.Command{
		Use:   "register FILE",
		Short: "Keep a workflow with the installation, and make its triggers and notices live",
		Long: `Keep a workflow file or a script, with the files that it names, as the current version of its name.
"rondo start NAME", the page and the API then start it. Threads keep the version that they began with.

This runs nothing: start a worker for its roles. Limits apply to its triggers' threads, and are
the defaults of threads that are started by its name. Those that are not given stay as they were.`,
		Example: "  rondo register triage.yaml --max-cost 2",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			w, err := client.Load(args[0])
			if err != nil {
				return asInput(err)
			}
			a.warnOfIdleFlags(cmd, w.Kind())
			if err := a.open(ctx); err != nil {
				return err
			}
			changed, err := a.client.Register(ctx, w, opts)
			if err != nil {
				return err
			}
			if !changed {
				note("%s is the current version already", tui.Clean(args[0]))
			}
			a.warnOfSecrets(ctx, w)
			return printer(a, tui.Workflow)(a.client.Workflow(ctx, w.Name))
		},
	}
	limitFlags(cmd, &opts.Limits)
	cmd.Flags().BoolVar(&opts.ResetLimits, "reset-limits", false, "drop the limits that it was registered with before")
	return cmd
}

func (a *app) unregisterCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "unregister NAME",
		Short:             "Delete a registered workflow, and end its triggers and notices; its threads go on",
		Example:           "  rondo unregister triage",
		ValidArgsFunction: a.completeWorkflows,
		RunE: a.onBus(func(ctx context.Context, args []string) error {
			if err := a.client.Unregister(ctx, args[0]); err != nil {
				return err
			}
			return a.print(map[string]string{"unregistered": args[0]}, func() {})
		}),
	}
}

func (a *app) workflowsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "workflows [NAME]",
		Short:             "List the registered workflows, with their triggers' next and last firings",
		Example:           "  rondo workflows\n  rondo workflows triage    # with its versions",
		ValidArgsFunction: a.completeWorkflows,
		RunE: a.onBus(func(ctx context.Context, args []string) error {
			if len(args) > 0 {
				return printer(a, tui.Workflow)(a.client.Workflow(ctx, args[0]))
			}
			return printer(a, tui.Workflows)(a.client.Workflows(ctx))
		}),
	}
}

func (a *app) completeWorkflows(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.registeredNames(cmd.Context()), cobra.ShellCompDirectiveNoFileComp
}

// registeredNames is for suggestions, which do without a bus that fails.
func (a *app) registeredNames(ctx context.Context) (names []string) {
	if a.open(ctx) == nil {
		all, _ := a.client.Workflows(ctx)
		for _, r := range all {
			names = append(names, r.Name)
		}
	}
	return names
}

// warnOfIdleNotify says that a thread of w, which is about to start, will send no notices.
func (a *app) warnOfIdleNotify(ctx context.Context, w client.Workflow) {
	if w.File == nil || len(w.File.Notify) == 0 {
		return
	}
	if registered, err := a.client.IsRegistered(ctx, w); err == nil && !registered {
		a.options.Logger.Warn("this thread will send no notices, since this version of its file is not registered; see: rondo register --help")
	}
}

// warnOfSecrets names the ways in which a literal secret gets to a thread, although it is not pinned.
func (a *app) warnOfSecrets(ctx context.Context, root client.Workflow) {
	for _, w := range append(root.Descendants(), root) {
		if w.File == nil || w.File.Redacted == w.File.Source {
			continue
		}
		if w.File.RepeatsSecret {
			a.options.Logger.Warn(w.Path + " repeats a secret or a notice's url in a comment or another key, where every token can read it; remove it there")
		}
		// It exits with 1 for a file that is in a checkout and not ignored.
		if _, err := (git.Repo{Dir: filepath.Dir(w.Path)}).Run(ctx, "check-ignore", "-q", "--", filepath.Base(w.Path)); git.Exited(err, 1) {
			a.options.Logger.Warn(w.Path + " has a literal secret or url, and every token can read the files of a thread that has this checkout " +
				"as its workspace; write ${env.NAME} in its place")
		}
	}
}
