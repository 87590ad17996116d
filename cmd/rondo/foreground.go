package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/roles"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/internal/tui"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

// act calls do, which continues or forks t, or if that is nil, starts a thread. If
// the thread runs in this process, act follows it and prints its outcome. Otherwise
// it prints its ID.
func (a *app) act(ctx context.Context, t *client.Thread, flags takeOverFlags, here bool, do func(runner.Runner) (*runner.Run, error)) error {
	r, err := a.runner(ctx, flags, here)
	if err != nil {
		return err
	}
	// From here on a signal must not end the process, or the thread's end is not recorded.
	f := &foreground{app: a}
	var release func()
	f.ctx, f.cancel, release = onSignals(ctx)
	defer release()
	if t != nil && flags.setup.Access != "" && !r.LeavesServices(t) {
		return badInput("thread %s goes on with the services, which --access cannot limit from here; "+
			"give it to rondo worker, or run the thread here", t.ID)
	}
	if f.Run, err = do(r); err != nil {
		return err
	}
	defer f.Close()
	if f.Here() {
		return f.follow()
	}
	if f.Parked {
		note("unless its program is still running, continue thread %s from there, with local.Engine.Resume", f.ID)
	}
	return a.printID(ctx, f.ID)
}

// runner connects, and returns a Runner that can run threads with this machine's programs.
func (a *app) runner(ctx context.Context, flags takeOverFlags, here bool) (runner.Runner, error) {
	if err := a.open(ctx); err != nil {
		return runner.Runner{}, err
	}
	setups, err := a.setups()
	machine := &runner.Machine{Bus: a.bus, Setups: setups, Given: flags.setup, With: flags.with, Handlers: handlersInFolder}
	return runner.Runner{Client: a.client, Machine: machine, Here: here}, err
}

// handlersInFolder also moves this process to the thread's folder.
func handlersInFolder(s *runner.Setup, w client.Workflow) (map[string]roleworkers.Handler, error) {
	if err := os.Chdir(s.Dir); err != nil {
		return nil, fmt.Errorf("cannot go to the thread's folder: %w; run it in this one with --with FILE", err)
	}
	_ = os.Setenv("PWD", s.Dir) // Programs trust it.
	return roles.Handlers(s, w)
}

// A foreground is a thread that runs in this process while the user waits.
type foreground struct {
	*runner.Run
	app *app
	// ctx ends on a signal, or when cancel is called.
	ctx    context.Context
	cancel func()
}

// follow shows the thread until it stops, asking a person on the way if there is
// one, and prints it.
func (f *foreground) follow() error {
	var first sync.Once
	for {
		progress := f.app.progress(f.cancel, false)
		t, err := f.Follow(f.ctx, func(t *client.Thread) {
			progress.Update(t)
			first.Do(func() { f.warnOfDrift(t) })
		})
		if err == nil && t.Status == schemas.Waiting && f.ctx.Err() == nil && isTerminal(os.Stdin) && isTerminal(os.Stderr) {
			f.app.endProgress(progress, nil)
			if err = f.ask(t); err == nil {
				continue
			}
			if errors.Is(err, io.EOF) {
				err = nil
			}
			progress = f.app.progress(nil, false)
		}
		if err == nil && t.ResumeAt != 0 && f.ctx.Err() == nil && isTerminal(os.Stderr) {
			f.app.endProgress(progress, nil)
			note("%s\nwaiting until %s for the quota; Ctrl-C cancels", tui.Clean(t.Error), tui.Until(t.ResumeAt))
			if err = f.AwaitReset(f.ctx, t); err == nil || f.ctx.Err() != nil { // Follow deals with a signal.
				continue
			}
			progress = f.app.progress(nil, false)
		}
		f.Close()
		if err == nil && t.Status != schemas.Completed { // With what the roles that were stopped had to say.
			if final, err := f.app.client.Get(context.WithoutCancel(f.ctx), f.ID); err == nil && final.Status == t.Status {
				t = final
			}
		}
		f.app.endProgress(progress, t)
		if err != nil {
			return fmt.Errorf("%w\ngo on with: rondo resume %s", err, f.ID)
		}
		if t.Stubbed { // Stubs answer too fast for the progress to show it.
			note("the way it went: %s", tui.Way(t))
		}
		return f.app.printOutcome(t)
	}
}

// warnOfDrift says so if the file that was read is not the pinned one.
func (f *foreground) warnOfDrift(t *client.Thread) {
	switch w, log := f.Workflow, f.app.options.Logger; {
	case w.Source == "" || t.Start.Source.Text.Hash() == schemas.Inline(w.Source).Hash():
	case w.File != nil:
		log.Warn(w.Path + " differs from the file that the thread pinned: a resume takes its prompts and commands, " +
			"but routes, meta, attempts and timeouts change only with rondo repin or rondo fork --with")
	default:
		log.Warn(w.Path + " differs from the script that the thread was started with, which is the one that runs; " +
			"to run the new one on the results so far: rondo fork " + t.ID + " --with " + w.Path)
	}
}

// ask has the person at the terminal answer the first step that waits.
func (f *foreground) ask(t *client.Thread) error {
	for owner, step := range t.Waits {
		if !step.Asks() {
			continue
		}
		content, meta, err := tui.Ask(f.ctx, os.Stdin, os.Stderr, owner, *step)
		if err == nil {
			err = f.Answer(f.ctx, owner.ID, client.Answer{Step: step.Number, Content: content, Meta: meta})
		}
		switch {
		case f.ctx.Err() != nil: // Follow deals with the signal.
			return nil
		case errors.Is(err, client.ErrRefused):
			note("%s", tui.Clean(err.Error()))
			return nil
		}
		return err
	}
	return io.EOF
}

// progress begins to show a thread on standard error. With cancel, keys can call that.
func (a *app) progress(cancel func(), detach bool) *tui.Progress {
	opts := tui.FollowOptions{Cancel: cancel, Detach: detach}
	if cancel != nil && isTerminal(os.Stdin) {
		opts.Input = os.Stdin
	}
	progress := tui.Follow(os.Stderr, opts)
	a.warnings.redirect(progress)
	return progress
}

func (a *app) endProgress(progress *tui.Progress, final *client.Thread) {
	a.warnings.redirect(os.Stderr)
	progress.Close(final)
}

// printOutcome ends a command that followed a thread until it stopped.
func (a *app) printOutcome(t *client.Thread) error {
	var unwritten error
	err := a.print(t, func() {
		result := t.Result.Text
		if t.Status != schemas.Completed || result == "" {
			return
		}
		var indented bytes.Buffer
		if value := t.Result.JSON; len(value) > 0 && value[0] != '"' && json.Indent(&indented, value, "", "  ") == nil {
			result = indented.String()
		}
		if isTerminal(os.Stdout) {
			result = tui.Clean(result)
		}
		_, unwritten = fmt.Println(strings.TrimSuffix(result, "\n"))
	})
	if err = cmp.Or(err, unwritten); err != nil && !errors.Is(err, syscall.EPIPE) { // A reader such as head has had enough.
		return fmt.Errorf("cannot print the result: %w; it is kept, so print it again with: rondo watch %s", err, t.ID)
	}
	return exitFor(t.Status)
}
