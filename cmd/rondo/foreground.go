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
	"github.com/rondo/rondo/internal/setup"
	"github.com/rondo/rondo/internal/solo"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/internal/tui"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

// A foreground is this process as the moderator and the workers of one thread.
type foreground struct {
	*solo.Host
	app      *app
	workflow client.Workflow // as read just now; zero for a script that is only pinned
	setup    setup.Setup
	memory   setup.Memory
	// ctx ends on a signal, or when cancel is called.
	ctx     context.Context
	cancel  func()
	release func()
}

// openForeground readies the roles of a file, or else the agent of a script, and
// opens the bus. The caller puts a thread on its Route, and follows it.
func (a *app) openForeground(ctx context.Context, s setup.Setup, w client.Workflow, concurrency int) (f *foreground, err error) {
	handlers := map[string]roleworkers.Handler{}
	if w.File != nil {
		handlers, err = s.Roles(w.File)
	} else {
		handlers[schemas.AgentRole], err = s.ScriptAgent()
	}
	if err != nil {
		return nil, asInput(err)
	}
	f = &foreground{app: a, workflow: w, setup: s}
	if _, err := a.open(ctx); err != nil {
		return nil, err
	}
	if f.memory, err = a.memory(); err != nil {
		return nil, err
	}
	if err := os.Chdir(s.Dir); err != nil {
		return nil, badInput("cannot go to the thread's folder: %w; run it in this one with --with FILE", err)
	}
	_ = os.Setenv("PWD", s.Dir) // Programs trust it.
	f.Host = solo.New(a.bus, nil, cmp.Or(concurrency, thread.DefaultConcurrency))
	for role, h := range handlers {
		f.Worker.Role("", role, h)
	}
	f.ctx, f.cancel, f.release = onSignals(ctx)
	if err := f.Open(ctx); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *foreground) close() {
	f.Close()
	f.release()
}

// follow remembers how the thread is run, shows it until it stops, asking a person
// on the way if there is one, and prints it.
func (f *foreground) follow(id string) error {
	if err := f.memory.Save(id, f.setup); err != nil {
		f.app.options.Logger.Warn("to resume this thread, you may need --with FILE", "error", err)
	}
	var first sync.Once
	for {
		progress := f.app.progress(f.cancel, false)
		t, err := f.Follow(f.ctx, id, func(t *client.Thread) {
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
		f.Close()
		if err == nil && t.Status != schemas.Completed { // With what the roles that were stopped had to say.
			if final, err := f.Client.Get(context.WithoutCancel(f.ctx), id); err == nil && final.Status == t.Status {
				t = final
			}
		}
		f.app.endProgress(progress, t)
		if err != nil {
			return fmt.Errorf("%w\ngo on with: rondo resume %s", err, id)
		}
		return f.app.printOutcome(t)
	}
}

// ask has the person at the terminal answer the first step that waits.
func (f *foreground) ask(t *client.Thread) error {
	for _, step := range t.Steps {
		if step.Status != client.StepWaiting {
			continue
		}
		content, meta, err := tui.Ask(f.ctx, os.Stdin, os.Stderr, t, step)
		if err == nil {
			err = f.Client.Answer(f.ctx, t.ID, client.Answer{Step: step.Number, Content: content, Meta: meta, Route: f.Route})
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
