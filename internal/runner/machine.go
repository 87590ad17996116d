package runner

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/schemas"
)

// fileConcurrency is how many of a file's roles may run at once, unless the thread has a
// limit. Each of its groups has a bound of its own.
const fileConcurrency = 1024

// A Machine runs workflow files and scripts with this machine's programs. Each
// thread gets a Host of its own, so that threads share no slots and end apart.
type Machine struct {
	Bus    *bus.Bus
	Setups Setups
	// Given overrides what is remembered of a thread.
	Given Setup
	// With, if not nil, replaces the remembered file, and moves the thread to the
	// current folder.
	With *client.Workflow
	// Handlers returns the handlers of w's roles, or if w has no File, of a
	// script's calls. What it changes in the Setup is remembered.
	Handlers func(s *Setup, w client.Workflow) (map[string]roleworkers.Handler, error)
}

func (m *Machine) start(ctx context.Context, run *Run, w client.Workflow, opts client.StartOptions) error {
	s := m.Given
	if err := s.moveHere(w); err != nil {
		return err
	}
	if err := m.open(ctx, run, s, w, opts.Limits.Concurrency); err != nil {
		return err
	}
	// Save before the start, so that no kill leaves a thread that cannot be resumed.
	err := m.Setups.Save(opts.ID, *run.setup)
	if err != nil {
		run.Close()
	}
	return err
}

func (m *Machine) takeOver(ctx context.Context, run *Run, t *client.Thread, limits client.Limits) error {
	remembered, err := m.remembered(t)
	if err != nil {
		return thread.Refuse("%v", err)
	}
	var w client.Workflow
	s := m.Given.over(remembered)
	switch {
	case m.With != nil:
		if w = *m.With; w.Kind() != t.Kind {
			return thread.Refuse("%s is a %s, and thread %s is of a %s", w.Path, w.Kind(), t.ID, t.Kind)
		}
		err = s.moveHere(w)
	case t.Kind == schemas.KindScript: // It is pinned whole, and only the files that it calls name commands.
		if s.Dir == "" {
			err = s.moveHere(w)
		} else if w, err = decide.Calling(s.Calls); err != nil {
			return thread.Refuse("%v\nthe script of thread %s calls that file; fix it, or name the script with --with FILE", err, t.ID)
		}
	case s.File == "":
		return thread.Refuse("this machine has not run thread %s, and runs no command that it reads from a thread; "+
			"name its workflow file: rondo resume %[1]s --with FILE", t.ID)
	default:
		if w, err = client.Load(s.File); err != nil {
			return thread.Refuse("%v\nthe roles of thread %s come from that file; fix it, or name another with --with FILE", err, t.ID)
		}
	}
	if err != nil {
		return err
	}
	return m.open(ctx, run, s, w, cmp.Or(limits.Concurrency, t.Limits.Concurrency))
}

// remembered returns the setup of a thread. That of a child, for a fork of it, is its root's
// with its own file.
func (m *Machine) remembered(t *client.Thread) (Setup, error) {
	if t.CalledBy == "" {
		return m.Setups.Load(t.ID, t.Parent)
	}
	s, err := m.Setups.Load(t.Start.Caller.Root)
	if err != nil || s.File == "" {
		return s, err
	}
	root, err := client.Load(s.File)
	s.File = ""
	for _, w := range append(root.Descendants(), root) {
		if w.Name == t.Workflow && w.File != nil {
			s.File = w.Path
		}
	}
	return s, err
}

// moveHere makes s run w in the current folder.
func (s *Setup) moveHere(w client.Workflow) (err error) {
	if s.Dir, err = os.Getwd(); err == nil && w.File != nil {
		s.File, err = filepath.Abs(w.Path)
	}
	s.Calls = nil
	for _, child := range w.Descendants() {
		if w.File == nil && child.File != nil && err == nil {
			var path string
			path, err = filepath.Abs(child.Path)
			s.Calls = append(s.Calls, path)
		}
	}
	return err
}

// open gives run a host with the roles of w.
func (m *Machine) open(ctx context.Context, run *Run, s Setup, w client.Workflow, concurrency int) error {
	handlers, err := m.Handlers(&s, w)
	if err != nil {
		return thread.Refuse("%v", err)
	}
	if concurrency == 0 && w.File != nil {
		concurrency = fileConcurrency
	}
	host := NewHost(m.Bus, nil, cmp.Or(concurrency, thread.DefaultConcurrency))
	for _, child := range w.Descendants() {
		if err := m.serveChild(host, &s, child); err != nil {
			return thread.Refuse("%v", err)
		}
	}
	for role, h := range handlers {
		host.Worker.FileRole(w.Name, w.Call(role), h)
	}
	GiveSetups(host.Worker, w)
	if err := host.Open(ctx); err != nil {
		host.Close()
		return err
	}
	run.Workflow, run.host, run.setups, run.setup = w, host, m.Setups, &s
	return nil
}

// GiveSetups has a worker prepare each copy of a thread's files as the file of w says. A file
// that w names, and that has no setup of its own, shares w's files and so its setup.
func GiveSetups(worker *roleworkers.Worker, w client.Workflow) {
	for _, one := range append(w.Descendants(), w) {
		for _, from := range []client.Workflow{w, one} {
			if one.File != nil && from.File != nil && len(from.File.Workspace.Setup) > 0 {
				worker.Setup(one.Name, program.Setup(from.File.Workspace.Setup))
			}
		}
	}
}

// serveChild gives a host the roles of a workflow that its thread may start as a child.
func (m *Machine) serveChild(host *Host, s *Setup, w client.Workflow) (err error) {
	own := *s
	if own.File, err = filepath.Abs(w.Path); err != nil {
		return err
	}
	handlers, err := m.Handlers(&own, w)
	for role, h := range handlers {
		host.Worker.ChildRole(w.Name, w.Call(role), h)
	}
	s.Agent = cmp.Or(s.Agent, own.Agent)
	return err
}

// Routes has this process play the roles of w for a backtest, until stop is called. Threads
// with no workspace run in the current folder, so their agents may only read.
func (m *Machine) Routes(ctx context.Context, w client.Workflow) (routes func(workspace bool) (schemas.Route, error), stop func()) {
	var mu sync.Mutex
	runs := map[bool]*Run{}
	routes = func(workspace bool) (schemas.Route, error) {
		mu.Lock()
		defer mu.Unlock()
		if runs[workspace] == nil {
			run, s := new(Run), m.Given
			if !workspace {
				s.Access = "read"
			}
			if err := s.moveHere(w); err != nil {
				return schemas.Route{}, err
			}
			if err := m.open(ctx, run, s, w, fileConcurrency); err != nil {
				return schemas.Route{}, err
			}
			runs[workspace] = run
		}
		return runs[workspace].route(), nil
	}
	return routes, func() {
		mu.Lock()
		defer mu.Unlock()
		for _, run := range runs {
			run.Close()
		}
	}
}
