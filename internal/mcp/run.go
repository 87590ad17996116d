package mcp

import (
	"cmp"
	"context"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
)

// writeWait bounds a write to the log that the end of a call must not cut short.
const writeWait = 30 * time.Second

// run calls begin, which continues or forks t, or if that is nil, starts a thread.
// It reports the thread once that has stopped.
func (s *server) run(c *call, t *client.Thread, begin func(context.Context, runner.Runner) (*runner.Run, error)) (*sdk.CallToolResult, error) {
	b, err := s.bus()
	if err = cmp.Or(err, context.Cause(c.ctx)); err != nil {
		return nil, err
	}
	machine := &runner.Machine{Bus: b, Setups: s.Setups, Given: s.Setup, Handlers: s.handlers}
	if t != nil {
		if err := s.checkPlace(t); err != nil {
			return nil, err
		}
		machine.Given.Access = "" // The thread keeps its own, which s.handlers may lower.
	}
	// A write that was cut short might land all the same, and leave a thread that
	// nobody cancels.
	writing, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), writeWait)
	defer cancel()
	run, err := begin(writing, runner.Runner{Client: client.New(b), Machine: machine})
	if err != nil {
		return nil, err
	}
	defer run.Close()
	progress := startProgress(c.notify)
	defer progress.close()
	if t, err = run.Follow(c.ctx, progress.update); err != nil {
		return nil, fmt.Errorf("%w\nTo go on, call workflow with {\"resume\": %q}", err, run.ID)
	}
	return report(t), nil
}
