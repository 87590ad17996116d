package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/setup"
	"github.com/rondo/rondo/schemas"
)

// takeOverFlags override what this machine remembers of a thread.
type takeOverFlags struct {
	setup setup.Setup
	with  string
}

func (o *takeOverFlags) add(cmd *cobra.Command, withUsage string) {
	agentFlags(cmd, &o.setup)
	cmd.Flags().StringVar(&o.with, "with", "", cmp.Or(withUsage, "run the thread here, in the current folder, with the roles of this `FILE`"))
	_ = cmd.RegisterFlagCompletionFunc("with", completeFiles) // The flag is there.
}

// here reports whether the thread goes on in this process, and not on the services.
func (o *takeOverFlags) here(t *client.Thread) bool {
	return t.Route.Private() || o.with != "" || o.setup.Agent != "" && t.Kind == schemas.KindScript
}

// setupHere returns the setup of a workflow that was just loaded, to run in the
// current folder.
func setupHere(s setup.Setup, w client.Workflow) (setup.Setup, error) {
	var err error
	if s.Dir, err = os.Getwd(); err != nil || w.File == nil {
		return s, err
	}
	s.File, err = filepath.Abs(w.File.Path)
	return s, err
}

// takeOver opens a foreground for a thread that exists, or for a fork of it.
func (a *app) takeOver(ctx context.Context, t *client.Thread, o takeOverFlags, limits client.Limits) (*foreground, error) {
	if t.Kind == schemas.KindGo {
		return nil, badInput("thread %s is of the Go workflow %q, whose code this command cannot reach; "+
			"continue it from that program, with local.Engine.Resume", t.ID, t.Workflow)
	}
	memory, err := a.memory()
	if err != nil {
		return nil, err
	}
	remembered, err := memory.Load(t.ID, t.Parent)
	if err != nil {
		return nil, asInput(err)
	}
	s := o.setup.Over(remembered)
	var w client.Workflow
	switch {
	case o.with != "":
		if w, err = client.Load(o.with); err != nil {
			return nil, asInput(err)
		}
		if w.Kind() != t.Kind {
			return nil, badInput("%s is a %s, and thread %s is of a %s", o.with, w.Kind(), t.ID, t.Kind)
		}
		s, err = setupHere(s, w)
	case t.Kind == schemas.KindScript && s.Dir == "":
		s, err = setupHere(s, w)
	case t.Kind == schemas.KindScript:
	case s.File == "":
		return nil, badInput("this machine has not run thread %s, and runs no command that it reads from a thread; "+
			"name its workflow file with --with FILE", t.ID)
	default:
		if w, err = client.Load(s.File); err != nil {
			return nil, badInput("%w\nthe roles of thread %s come from that file; put it right, or name another with --with FILE", err, t.ID)
		}
	}
	if err != nil {
		return nil, err
	}
	return a.openForeground(ctx, s, w, cmp.Or(limits.Concurrency, t.Limits.Concurrency))
}

// warnOfDrift says so if the file that was read is not the pinned one.
func (f *foreground) warnOfDrift(t *client.Thread) {
	differs := func(source string) bool { return t.Start.Source.Text.Hash() != schemas.Inline(source).Hash() }
	switch w, log := f.workflow, f.app.options.Logger; {
	case w.File != nil && differs(w.File.Source):
		log.Warn(w.File.Path + " differs from the file that the thread was started with: commands and prompts come from it, " +
			"but routes, meta, attempts and timeouts stay as they were (rondo fork --with changes those)")
	case w.Source != "" && differs(w.Source):
		log.Warn(w.Path + " differs from the script that the thread was started with, which is the one that runs; " +
			"to run the new one on the results so far: rondo fork " + t.ID + " --with " + w.Path)
	}
}
