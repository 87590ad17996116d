// Package runner starts, resumes, answers and forks threads for the command, the
// MCP server, the HTTP API and workflow/local. It alone decides whether a thread
// goes on in this process or elsewhere:
//
//   - A thread that was left to the services goes back to them, unless the caller
//     asks to run it here.
//   - A private thread, which one process ran by itself, is never handed to the
//     services. This process takes it over if it has the thread's roles. If it does
//     not, an answer or a fork is recorded and waits for a process that does.
package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// ErrElsewhere is wrapped by the error for a thread that neither this process nor
// the services can run. It matches client.ErrRefused too.
var ErrElsewhere = thread.Refuse("cannot go on here")

// A Runner acts on threads. With neither Host nor Machine it runs none itself.
type Runner struct {
	Client *client.Client
	// Host runs the threads of one Go workflow. It is open, and the caller closes it.
	Host *Host
	// Machine runs workflow files and scripts.
	Machine *Machine
	// Here also takes over threads that were left to the services.
	Here bool
}

// LeavesServices reports whether t goes on outside the services.
func (r Runner) LeavesServices(t *client.Thread) bool { return r.Here || t.Route.Private() }

func (r Runner) runsHere(t *client.Thread) bool { return r.LeavesServices(t) && r.hasRoles(t) }

func (r Runner) hasRoles(t *client.Thread) bool {
	if t.Kind == schemas.KindGo {
		return r.Host != nil && r.Host.workflow == t.Workflow
	}
	return r.Machine != nil
}

// Start begins a thread in this process. If its key names a thread already, that
// one goes on, unless it is complete or another process is running it.
func (r Runner) Start(ctx context.Context, w client.Workflow, prompt string, opts client.StartOptions) (run *Run, err error) {
	if opts.ID == "" {
		opts.ID = store.NewID()
	}
	if run = r.newRun(r.Host); r.Host == nil {
		if err := r.Machine.start(ctx, run, w, opts); err != nil {
			return nil, err
		}
	}
	if opts.Key != "" {
		_, err := r.Client.Records(ctx, opts.ID)
		run.Existed = !errors.Is(err, client.ErrNotFound)
	}
	opts.Route = run.route()
	id, err := r.Client.Start(ctx, w, prompt, opts)
	if id != opts.ID && r.Machine != nil && (err == nil || errors.Is(err, client.ErrRefused) || errors.Is(err, thread.ErrCorrupt)) {
		r.Machine.Setups.Forget(opts.ID)
	}
	// A new thread may have failed by now, and a resume would pay for its step again.
	if run.Existed = run.Existed || id != opts.ID; err == nil && run.Existed {
		if err = r.Client.Resume(ctx, id, client.ResumeOptions{Limits: opts.Limits, Route: opts.Route, Roles: &run.Workflow}); errors.Is(err, client.ErrRunning) {
			err = nil
		}
	}
	return run.began(id, err)
}

// Resume continues t, with the limits that are not zero.
func (r Runner) Resume(ctx context.Context, t *client.Thread, limits client.Limits) (run *Run, err error) {
	switch run = r.newRun(nil); {
	case t.Status == schemas.Completed && r.Host == nil:
		return run.began(t.ID, nil)
	case r.LeavesServices(t):
		if run, err = r.takeOver(ctx, t, limits); err != nil {
			return nil, err
		}
	}
	return run.began(t.ID, r.Client.Resume(ctx, t.ID, client.ResumeOptions{Limits: limits, Route: run.route(), Roles: &run.Workflow}))
}

// Answer gives a waiting step of t its result. The thread then goes on as after
// Resume, unless a process is running it already.
func (r Runner) Answer(ctx context.Context, t *client.Thread, answer client.Answer) (run *Run, err error) {
	if answer.Step == 0 && len(t.Questions) == 1 { // Not a later question, if somebody else answers first.
		answer.Step = t.Questions[0]
	}
	stopped := t.Status != schemas.Running && !t.Status.Finished()
	if run = r.newRun(nil); r.Host != nil || stopped && r.runsHere(t) {
		if run, err = r.takeOver(ctx, t, client.Limits{}); err != nil {
			return nil, err
		}
	}
	answer.Route, answer.Roles, run.Parked = run.route(), &run.Workflow, stopped && t.Route.Private() && !run.Here()
	return run.began(t.ID, r.Client.Answer(ctx, t.ID, answer))
}

// Fork starts a new thread from the results of parent, where parent would go on.
func (r Runner) Fork(ctx context.Context, parent *client.Thread, opts client.ForkOptions) (run *Run, err error) {
	switch run = r.newRun(nil); {
	case r.Here || r.runsHere(parent):
		if run, err = r.takeOver(ctx, parent, opts.Limits); err != nil {
			return nil, err
		}
		opts.Route, opts.Roles = run.route(), &run.Workflow
	case parent.Route.Private():
		opts.Route, run.Parked = parent.Route, true
	}
	return run.began(r.Client.Fork(ctx, parent.ID, opts))
}

func (r Runner) newRun(host *Host) *Run { return &Run{client: r.Client, host: host} }

// takeOver returns a Run with a host for t, or for a fork of it.
func (r Runner) takeOver(ctx context.Context, t *client.Thread, limits client.Limits) (*Run, error) {
	switch run := r.newRun(r.Host); {
	case r.hasRoles(t) && t.Kind == schemas.KindGo:
		return run, nil
	case r.hasRoles(t):
		return run, r.Machine.takeOver(ctx, run, t, limits)
	case r.Host != nil:
		return nil, fmt.Errorf("thread %s %w: it belongs to the %s workflow %q, and this engine runs %q", t.ID, ErrElsewhere, t.Kind, t.Workflow, r.Host.workflow)
	case t.Kind == schemas.KindGo:
		return nil, fmt.Errorf("thread %s %w: it is of the Go workflow %q; continue it from that program, with local.Engine.Resume", t.ID, ErrElsewhere, t.Workflow)
	default:
		return nil, fmt.Errorf("thread %s %w: it runs in a process of its own, not on the services; go on with: rondo resume %[1]s", t.ID, ErrElsewhere)
	}
}
