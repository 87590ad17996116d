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
		return r.Host != nil && r.Host.def.Workflow(t.Workflow) != nil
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
	root, err := r.rootOf(ctx, t)
	switch run = r.newRun(nil); {
	case t.Status == schemas.Completed && r.Host == nil:
		return run.began(t.ID, nil)
	case err != nil:
		return nil, err
	case r.LeavesServices(root):
		if run, err = r.takeOver(ctx, root, limits); err != nil {
			return nil, err
		}
	}
	return run.began(root.ID, r.Client.Resume(ctx, t.ID, client.ResumeOptions{Limits: limits, Route: run.route(), Roles: &run.Workflow}))
}

// Answer gives a waiting step of t its result. The thread then goes on as after
// Resume, unless a process is running it already.
func (r Runner) Answer(ctx context.Context, t *client.Thread, answer client.Answer) (run *Run, err error) {
	if answer.Step == 0 && len(t.Questions) == 1 { // Not a later question, if somebody else answers first.
		answer.Step = t.Questions[0]
	}
	return r.give(ctx, t, func(run *Run) error {
		answer.Route, answer.Roles = run.route(), &run.Workflow
		return r.Client.Answer(ctx, t.ID, answer)
	})
}

// Send gives t an event. The thread then goes on as after Answer.
func (r Runner) Send(ctx context.Context, t *client.Thread, event client.Event) (*Run, error) {
	return r.give(ctx, t, func(run *Run) error {
		event.Route, event.Roles = run.route(), &run.Workflow
		return r.Client.Send(ctx, t.ID, event)
	})
}

// give calls write, which gives t something from outside, with the Run that it goes on in.
// If that is here, it is the Run of t's root.
func (r Runner) give(ctx context.Context, t *client.Thread, write func(*Run) error) (run *Run, err error) {
	root, err := r.rootOf(ctx, t)
	if err != nil {
		return nil, err
	}
	id, stopped := t.ID, root.Status != schemas.Running && !root.Status.Finished()
	if run = r.newRun(nil); r.Host != nil || stopped && r.runsHere(root) {
		if run, err = r.takeOver(ctx, root, client.Limits{}); err != nil {
			return nil, err
		}
		id = root.ID
	}
	run.Parked = stopped && root.Route.Private() && !run.Here()
	return run.began(id, write(run))
}

// rootOf returns the thread that runs t: itself, or the first of its line of callers.
func (r Runner) rootOf(ctx context.Context, t *client.Thread) (*client.Thread, error) {
	if t.CalledBy == "" {
		return t, nil
	}
	root, err := r.Client.Get(ctx, t.Start.Caller.Root)
	if errors.Is(err, client.ErrNotFound) {
		err = thread.Refuse("thread %s is a child of %s, which is not here; to run it on by itself: rondo fork %[1]s", t.ID, t.CalledBy)
	}
	return root, err
}

// Cancel cancels a thread. If it has a finally role to run, and no process to run that, this
// one does if it can. Follow the Run if it is Here.
func (r Runner) Cancel(ctx context.Context, id string) (*Run, error) {
	if err := r.Client.Cancel(ctx, id); err != nil {
		return nil, err
	}
	t, err := r.Client.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	run := r.newRun(nil)
	if run.Parked = t.Ending != "" && t.Reason == schemas.ReasonInterrupted; !run.Parked || t.CalledBy != "" || !r.runsHere(t) {
		return run.began(id, nil)
	}
	if run, err = r.Resume(ctx, t, client.Limits{}); err != nil {
		return nil, fmt.Errorf("thread %s has yet to run its finally role; to do without, cancel it again: %w", id, err)
	}
	return run, nil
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
		return nil, fmt.Errorf("thread %s %w: it belongs to the %s workflow %q, and this engine runs %q", t.ID, ErrElsewhere, t.Kind, t.Workflow, r.Host.def.Name())
	case t.Kind == schemas.KindGo:
		return nil, fmt.Errorf("thread %s %w: it is of the Go workflow %q; continue it from that program, with local.Engine.Resume", t.ID, ErrElsewhere, t.Workflow)
	default:
		return nil, fmt.Errorf("thread %s %w: it runs in a process of its own, not on the services; go on with: rondo resume %[1]s", t.ID, ErrElsewhere)
	}
}
