package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/client"
	routes "github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/setup"
	"github.com/rondo/rondo/internal/solo"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/schemas"
)

// writeWait bounds a write to the log that the end of a call must not cut short.
const writeWait = 30 * time.Second

// A run is one call's hold on a thread. Each has a host of its own, so that calls
// share no slots and end apart.
type run struct {
	host   *solo.Host // nil if the services run the thread
	client *client.Client
	setup  setup.Setup
	memory setup.Memory
}

// host readies the roles of file, or with nil the agent of a script.
func (s *server) host(ctx context.Context, here setup.Setup, file *routes.File, concurrency int) (r *run, err error) {
	handlers := map[string]roleworkers.Handler{}
	switch {
	case file != nil:
		for i, role := range file.Roles {
			if role.Access != "" {
				file.Roles[i].Access = string(s.capped(agent.Access(role.Access)))
			}
		}
		handlers, err = here.Roles(file)
	case here.Agent == "":
		err = errors.New("nobody answers a script's agent() calls; ask the user to start this server as: rondo mcp --agent SPEC, " +
			"where SPEC is " + agent.Choices)
	default:
		handlers[schemas.AgentRole], err = here.ScriptAgent()
		if here.Access != agent.Full {
			handlers[schemas.AgentRole] = confined(here.Dir, handlers[schemas.AgentRole])
		}
	}
	if err != nil {
		return nil, err
	}
	b, err := s.bus()
	if err != nil {
		return nil, err
	}
	host := solo.New(b, nil, cmp.Or(concurrency, thread.DefaultConcurrency))
	for role, h := range handlers {
		host.Worker.Role("", role, h)
	}
	if err := host.Open(ctx); err != nil {
		host.Close()
		return nil, err
	}
	return &run{host: host, client: host.Client, setup: here, memory: s.Memory}, nil
}

// capped returns access, or the server's if the user set a lower one.
func (s *server) capped(access agent.Access) agent.Access {
	levels := []agent.Access{agent.Read, agent.Write, agent.Full}
	if most := slices.Index(levels, s.Setup.Access); most >= 0 && most < slices.Index(levels, cmp.Or(access, agent.Write)) {
		return s.Setup.Access
	}
	return access
}

// takeOver readies a run for a thread that exists, or for a fork of it.
func (s *server) takeOver(ctx context.Context, c *client.Client, t *client.Thread) (*run, error) {
	if !t.Route.Private() {
		return &run{client: c}, nil
	}
	if t.Kind == schemas.KindGo {
		return nil, fmt.Errorf("thread %s is of the Go workflow %q, which only its own program can continue", t.ID, t.Workflow)
	}
	remembered, err := s.Memory.Load(t.ID, t.Parent)
	if err != nil {
		return nil, err
	}
	here := s.Setup.Over(remembered)
	if remembered.Dir != "" {
		// Roles run in this process's folder, which all calls share.
		if !sameFolder(remembered.Dir, s.Setup.Dir) {
			return nil, fmt.Errorf("thread %s runs in %s, and this server in %s; the user can go on with it from a terminal: "+
				"rondo resume %[1]s", t.ID, remembered.Dir, s.Setup.Dir)
		}
		here.Access = s.capped(remembered.Access)
	}
	var file *routes.File
	if t.Kind == schemas.KindFile {
		if here.File == "" {
			return nil, fmt.Errorf("this machine has not run thread %s, and runs no command that it reads from a thread; "+
				"the user can go on with: rondo resume %[1]s --with FILE", t.ID)
		}
		if file, err = routes.Load(here.File); err != nil {
			return nil, fmt.Errorf("%w\nthe roles of thread %s come from that file", err, t.ID)
		}
	}
	return s.host(ctx, here, file, t.Limits.Concurrency)
}

func sameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (r *run) route() schemas.Route {
	if r.host == nil {
		return schemas.Route{}
	}
	return r.host.Route
}

// close stops the roles that still run here.
func (r *run) close() {
	if r.host != nil {
		r.host.Close()
	}
}

// follow calls begin, which sets a thread going on the run's route, and reports
// that thread once it has stopped.
func (r *run) follow(ctx context.Context, req *sdk.CallToolRequest, begin func(context.Context) (id string, err error)) (*sdk.CallToolResult, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// A write that was cut short might land all the same, and leave a thread that
	// nobody cancels.
	writing, cancel := lasting(ctx)
	id, err := begin(writing)
	cancel()
	if err != nil {
		return nil, err
	}
	progress := startProgress(notifier(ctx, req))
	var t *client.Thread
	if r.host != nil {
		if err := r.memory.Save(id, r.setup); err != nil {
			progress.send("warning: " + err.Error())
		}
		t, err = r.host.Follow(ctx, id, progress.update)
	} else {
		t, err = r.watch(ctx, id, progress.update)
	}
	progress.close()
	r.close()
	if err != nil {
		return nil, fmt.Errorf("%w\nTo go on, call workflow with {\"resume\": %q}", err, id)
	}
	return report(t), nil
}

// watch follows a thread of the services, who go on with it if the client leaves.
func (r *run) watch(ctx context.Context, id string, each func(*client.Thread)) (*client.Thread, error) {
	t, err := r.client.Watch(ctx, id, each)
	if err == nil || !errors.Is(context.Cause(ctx), solo.ErrCancel) {
		return t, err
	}
	ctx, cancel := lasting(ctx)
	defer cancel()
	if err := r.client.Cancel(ctx, id); err != nil {
		return nil, err
	}
	return r.client.Get(ctx, id)
}

func lasting(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), writeWait)
}
