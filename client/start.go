package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// Limits bound a thread. A field that is zero keeps its default, or on a resume
// the value that it had.
type Limits = schemas.Limits

// StartOptions configure a new thread.
type StartOptions struct {
	Limits Limits
	// Key makes starting idempotent: a workflow started twice with one key gives
	// one thread, for as long as that thread is kept.
	Key string
	// Args is a JSON object of the workflow's inputs, or a script's args. Without it, a
	// script's args are its prompt, as a string, unless that is empty.
	Args json.RawMessage
	// Cwd is the folder in which the thread starts: a script's cwd, and the checkout that
	// a workspace's first files come from. The default is this process's, but then a
	// thread on services takes its first files from the first worker's folder.
	Cwd string
	// Workspace is "git" for a thread with files of its own, or "none". The default is
	// as its workflow says.
	Workspace string
	// Dialect is "claude" or "pi", for a script. The default is "pi" for one in a
	// .pi/workflows folder, and otherwise "claude".
	Dialect schemas.Dialect
	// Stubs has, by role of a workflow file, the result that is given in that role's place:
	// {"content": TEXT, "meta": OBJECT} for every call, or a list with one for each call.
	Stubs map[string]json.RawMessage
	// ID is the ULID to give the thread, for a caller that must note it first. The
	// default is a new one.
	ID string
	// Route is for a process that moderates the thread and plays its roles itself.
	// Without it the thread is left to the services.
	Route schemas.Route
}

// Start begins a thread and returns its ID, once the start is safe in the log.
func (c *Client) Start(ctx context.Context, w Workflow, prompt string, opts StartOptions) (string, error) {
	start, err := newStart(w, prompt, opts)
	if err != nil {
		return "", thread.Refuse("%v", err)
	}
	id := cmp.Or(opts.ID, store.NewID())
	if !store.ValidID(id) {
		return "", thread.Refuse("%.60q is not a ULID in upper case", id)
	}
	if opts.Key != "" {
		// Whoever finds the key repeats the append, in case its maker died first.
		if id, err = c.store.Claim(ctx, start.Workflow, opts.Key, id); err != nil {
			return "", err
		}
	}
	if start.Workspace, err = c.newWorkspace(ctx, id, w, opts); err != nil {
		return "", err
	}
	tx := thread.New(id).Begin(c.now())
	tx.Actor = actor(ctx)
	tx.Create(start, text.Valid(prompt), opts.Limits, cmp.Or(opts.Route, schemas.SharedRoute(start.Kind, start.Workflow)))
	w.Includes(tx)
	if err = c.commit(ctx, tx); errors.Is(err, bus.ErrConflict) { // The thread is there already.
		var state *thread.State
		if state, err = c.store.Load(ctx, id); err == nil {
			err = store.RefuseDamaged(&state.Summary)
		}
		if err == nil && state.Stubbed != start.Stubbed {
			err = thread.Refuse("the key %q belongs to thread %s, and only one of the two has stubs; give another key", opts.Key, id)
		}
	}
	if err != nil {
		return "", err
	}
	return id, nil
}

func newStart(w Workflow, prompt string, opts StartOptions) (schemas.Start, error) {
	start := w.Pin()
	start.Key, start.Cwd = text.Valid(opts.Key), opts.Cwd
	if start.Cwd == "" && start.Kind != schemas.KindGo {
		start.Cwd, _ = os.Getwd() // A folder that is gone has no name.
	}
	start.Cwd = text.Valid(start.Cwd)
	if start.Dialect != "" { // Other kinds of workflow have none.
		start.Dialect = cmp.Or(opts.Dialect, start.Dialect)
	}
	switch {
	case start.Workflow == "":
		return start, errors.New("the workflow has no name")
	case len(start.Workflow)+len(start.Key)+len(start.Cwd) > schemas.MaxInline:
		return start, errors.New("the workflow's name and the key are over the limit of 64 KiB together")
	case !slices.Contains([]schemas.Dialect{"", schemas.DialectClaude, schemas.DialectPi}, opts.Dialect):
		return start, fmt.Errorf("there is no dialect %.40q; choose claude or pi", opts.Dialect)
	}
	var err error
	if start.Stubs, err = newStubs(w, opts.Stubs); err != nil {
		return start, err
	}
	start.Stubbed = len(start.Stubs) > 0
	if start.Args, err = w.Args(prompt, opts.Args); err != nil {
		return start, err
	}
	return start, errors.Join(
		schemas.CheckSize("the prompt", len(text.Valid(prompt))), schemas.CheckSize("args", len(start.Args.Text)), checkLimits(opts.Limits), checkWorkspace(opts.Workspace))
}

func checkLimits(l Limits) error {
	if min(int64(l.MaxRounds), int64(l.MaxAgents), int64(l.Concurrency), int64(l.Attempts), l.Budget, l.TimeoutMs, l.DeadlineMs, l.DeadlineAt) < 0 ||
		max(l.DeadlineMs, l.DeadlineAt) > 1<<53 ||
		l.MaxCost < 0 || math.IsNaN(l.MaxCost) || math.IsInf(l.MaxCost, 0) {
		return thread.Refuse("a limit must be a number above zero")
	}
	return nil
}
