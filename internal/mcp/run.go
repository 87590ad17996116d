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
	"github.com/rondo/rondo/internal/roles"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/schemas"
)

// writeWait bounds a write to the log that the end of a call must not cut short.
const writeWait = 30 * time.Second

// run has begin set a thread going, and reports that thread once it has stopped.
// T is the thread that begin continues or forks, or nil.
func (s *server) run(ctx context.Context, req *sdk.CallToolRequest, t *client.Thread, begin func(context.Context, runner.Runner) (*runner.Run, error)) (*sdk.CallToolResult, error) {
	b, err := s.bus()
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	machine := &runner.Machine{Bus: b, Setups: s.Setups, Given: s.Setup}
	if t != nil {
		machine.Given.Access = "" // The thread keeps its own, which handlers may lower.
	}
	machine.Handlers = func(setup *runner.Setup, w client.Workflow) (map[string]roleworkers.Handler, error) {
		return s.handlers(t, setup, w)
	}
	// A write that was cut short might land all the same, and leave a thread that
	// nobody cancels.
	writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeWait)
	defer cancel()
	run, err := begin(writing, runner.Runner{Client: client.New(b), Machine: machine})
	if err != nil {
		return nil, err
	}
	defer run.Close()
	progress := startProgress(notifier(ctx, req))
	defer progress.close()
	if t, err = run.Follow(ctx, progress.update); err != nil {
		return nil, fmt.Errorf("%w\nTo go on, call workflow with {\"resume\": %q}", err, run.ID)
	}
	return report(t), nil
}

func (s *server) handlers(t *client.Thread, setup *runner.Setup, w client.Workflow) (map[string]roleworkers.Handler, error) {
	// Roles run in this process's folder, which all calls share.
	if t != nil && !sameFolder(setup.Dir, s.Setup.Dir) {
		return nil, fmt.Errorf("thread %s runs in %s, and this server in %s; the user can go on with it from a terminal: "+
			"rondo resume %[1]s", t.ID, setup.Dir, s.Setup.Dir)
	}
	setup.Access = s.capped(setup.Access)
	if w.File != nil {
		for i, role := range w.File.Roles {
			if role.Access != "" {
				w.File.Roles[i].Access = s.capped(role.Access)
			}
		}
		return roles.Handlers(setup, w)
	}
	if setup.Agent == "" {
		return nil, errors.New("nobody answers a script's agent() calls; ask the user to start this server as: rondo mcp --agent SPEC, " +
			"where SPEC is " + agent.Choices)
	}
	h, err := roles.ScriptAgent(setup)
	if setup.Access != "full" {
		h = confined(setup.Dir, h)
	}
	return map[string]roleworkers.Handler{schemas.AgentRole: h}, err
}

// capped returns access, or the server's if the user set a lower one.
func (s *server) capped(access string) string {
	levels := []string{"read", "write", "full"}
	if most := slices.Index(levels, s.Setup.Access); most >= 0 && most < slices.Index(levels, cmp.Or(access, "write")) {
		return s.Setup.Access
	}
	return access
}

func sameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
