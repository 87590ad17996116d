// Package local runs a whole Go workflow in one process: its moderator and its
// roles, on the embedded bus unless told otherwise. Threads are as durable as any
// other, and the rondo command can list and show them.
package local

import (
	"context"
	"fmt"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// Run runs one thread of def, with the roles that roles gives handlers, and
// returns it once it has stopped. See Engine.Run for the error.
func Run(ctx context.Context, def *workflow.Definition, prompt string, roles func(*roleworkers.Worker)) (*client.Thread, error) {
	engine, err := Open(ctx, def, roles, Options{})
	if err != nil {
		return nil, err
	}
	defer engine.Close()
	return engine.Run(ctx, prompt, client.StartOptions{})
}

// Options configure an Engine.
type Options struct {
	Bus bus.Options
	// Concurrency is how many steps run at once, of all threads together.
	Concurrency int
}

// An Engine runs any number of threads of one workflow, also at once.
type Engine struct {
	bus    *bus.Bus
	runner runner.Runner
	def    *workflow.Definition
}

// Open starts an engine. It is an error if roles leaves a role of def or of its children
// without a handler, unless that role is remote or goes to no worker.
func Open(ctx context.Context, def *workflow.Definition, roles func(*roleworkers.Worker), opts Options) (*Engine, error) {
	b, err := bus.Open(ctx, opts.Bus)
	if err != nil {
		return nil, err
	}
	host := runner.NewHost(b, def, opts.Concurrency)
	e := &Engine{bus: b, runner: runner.Runner{Client: client.New(b), Host: host, Here: true}, def: def}
	if roles != nil {
		roles(host.Worker)
	}
	if err = checkHandlers(def, host.Worker); err == nil {
		err = host.Open(ctx)
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func checkHandlers(root *workflow.Definition, w *roleworkers.Worker) error {
	for _, def := range root.Workflows() {
		for _, role := range def.Roles() {
			if call, _ := def.Call(role); call.Kind.Dispatched() && call.Kind != schemas.RoleRemote && !w.Serves(def.Name(), role) {
				return fmt.Errorf("role %q of workflow %q has no handler; give it one with roleworkers.Handle", role, def.Name())
			}
		}
	}
	return nil
}

// Close stops the engine. Threads that are still running are interrupted, and can
// be resumed.
func (e *Engine) Close() {
	e.runner.Host.Close()
	e.bus.Close()
}

// Client returns a client on the engine's bus, to list, watch and cancel threads.
func (e *Engine) Client() *client.Client { return e.runner.Client }

// Run starts a thread and returns it once it has stopped. With a key in opts, a
// thread that has that key is continued instead. If ctx ends first, the thread is
// interrupted.
//
// The error is nil only if the thread completed. If it stopped in another way the
// error is a *StoppedError, and the thread is returned too.
func (e *Engine) Run(ctx context.Context, prompt string, opts client.StartOptions) (*client.Thread, error) {
	var err error
	if opts.Args, err = e.def.Inputs(opts.Args); err != nil {
		return nil, thread.Refuse("%v", err)
	}
	run, err := e.runner.Start(ctx, client.Named(e.def.Name()), prompt, opts)
	return follow(ctx, run, err)
}

// Resume continues a thread with the limits that are not zero, and returns as Run does.
func (e *Engine) Resume(ctx context.Context, id string, limits client.Limits) (*client.Thread, error) {
	return goOn(ctx, e, id, e.runner.Resume, limits)
}

// Answer gives a waiting step a person's result, and returns as Run does.
func (e *Engine) Answer(ctx context.Context, id string, answer client.Answer) (*client.Thread, error) {
	return goOn(ctx, e, id, e.runner.Answer, answer)
}

// Send gives a thread an event, and returns as Run does.
func (e *Engine) Send(ctx context.Context, id string, event client.Event) (*client.Thread, error) {
	return goOn(ctx, e, id, e.runner.Send, event)
}

// Cancel cancels a thread, and returns it once its children have stopped and its finally
// role has run.
func (e *Engine) Cancel(ctx context.Context, id string) (*client.Thread, error) {
	run, err := e.runner.Cancel(ctx, id)
	if err != nil {
		return nil, err
	}
	return run.Follow(ctx, nil)
}

// goOn does one of the runner's acts to a thread, and follows that.
func goOn[In any](ctx context.Context, e *Engine, id string, act func(context.Context, *client.Thread, In) (*runner.Run, error), in In) (*client.Thread, error) {
	t, err := e.Client().Get(ctx, id)
	if err != nil {
		return nil, err
	}
	run, err := act(ctx, t, in)
	return follow(ctx, run, err)
}

func follow(ctx context.Context, run *runner.Run, err error) (*client.Thread, error) {
	if err != nil {
		return nil, err
	}
	t, err := run.Follow(ctx, nil)
	if err == nil && t.Status != schemas.Completed {
		err = &StoppedError{Thread: t, cause: ctx.Err()}
	}
	return t, err
}

// A StoppedError says that a thread stopped without completing. It wraps the
// context's error if that had ended.
type StoppedError struct {
	Thread *client.Thread
	cause  error
}

func (e *StoppedError) Error() string {
	t := e.Thread
	why := text.Why(string(t.Reason), t.Error)
	if t.Status == schemas.Failed {
		return fmt.Sprintf("thread %s failed%s", t.ID, why)
	}
	return fmt.Sprintf("thread %s is %s%s", t.ID, t.Status, why)
}

func (e *StoppedError) Unwrap() error { return e.cause }
