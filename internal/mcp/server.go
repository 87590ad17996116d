// Package mcp offers workflows and threads to an assistant, as MCP tools.
//
// The caller is a model. It chooses what to run, and never the agent, the access,
// the folder or a limit. Whatever goes wrong comes back as a tool's result, which
// says what to do next, and no result is larger than a model can take in.
package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/schemas"
)

// maxRequest leaves room to escape the largest args, so that those past the limit
// get an answer that names it. A longer request ends the session.
const maxRequest = 3 * schemas.MaxContent

// Options configure Serve.
type Options struct {
	Version string
	// Description and Parameters, a JSON Schema, are those of the workflow tool.
	Description, Parameters string
	// Setup, Limits, Dialect and Workspace hold for new threads. Setup.Dir is the current folder.
	Setup     runner.Setup
	Limits    client.Limits
	Dialect   schemas.Dialect
	Workspace string
	Setups    runner.Setups
	// Within names the thread whose role this process is a part of, if any. Then the
	// tools only read.
	Within string
	// Since is when the assistant started. A workflow file that was changed later
	// may be the model's work.
	Since time.Time
	// Open returns the bus. Calls do not overlap, and none comes before a tool
	// needs it: assistants start their servers whether they will use them or not.
	Open func() (*bus.Bus, error)
}

type server struct {
	Options
	*sdk.Server
	life         context.Context
	opening      sync.Mutex
	calls        sync.Map // of *call
	savedFolders map[string]fs.FileInfo
}

// Serve answers on standard input and output until the client leaves or ctx ends.
// Either stops the roles that still run, and pauses their threads as interrupted.
func Serve(ctx context.Context, opts Options) error {
	s := &server{Options: opts, life: ctx, savedFolders: savedFolders(opts.Setup.Dir)}
	time.Sleep(fileClockStep) // Then any change from now on has a later time.
	s.Server = sdk.NewServer(&sdk.Implementation{Name: "rondo", Title: "Rondo", Version: opts.Version},
		&sdk.ServerOptions{Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}})
	s.add(&sdk.Tool{
		Name: "workflow", Title: "Run a workflow", Description: opts.Description, InputSchema: json.RawMessage(opts.Parameters),
	}, s.workflow)
	s.add(listTool, s.list)
	s.add(showTool, s.show)
	s.add(answerTool, s.answer)
	s.add(tellTool, s.tell)
	s.add(sendTool, s.send)
	s.add(forkTool, s.fork)
	s.add(cancelTool, s.cancel)
	if err := s.Run(ctx, &transport{Transport: &sdk.StdioTransport{MaxLineLength: maxRequest}}); ctx.Err() == nil {
		return err
	}
	return nil
}

// add offers a tool. The SDK's typed tools would pass the arguments through a map,
// and so lose the order of keys and the digits of large numbers.
func (s *server) add(tool *sdk.Tool, handle func(*call) (*sdk.CallToolResult, error)) {
	readOnly := tool.Annotations != nil && tool.Annotations.ReadOnlyHint
	s.AddTool(tool, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if s.Within != "" && !readOnly {
			return errorResult(fmt.Errorf("refused: you are an agent of %s, and may not start, resume or change a thread, "+
				"which would escape its limits; do the work yourself", s.Within)), nil
		}
		in, err := decode(gjson.ParseBytes(tool.InputSchema.(json.RawMessage)), gjson.ParseBytes(req.Params.Arguments))
		if err != nil {
			return errorResult(fmt.Errorf("%w; see the parameters of %s", err, tool.Name)), nil
		}
		var key any = req
		if !readOnly {
			key = tool.Name + in.key()
		}
		return s.share(ctx, req, key, func(c *call) (res *sdk.CallToolResult) {
			err := s.prepare(c, in)
			if err == nil {
				res, err = handle(c)
			}
			if err != nil {
				return errorResult(err)
			}
			return res
		}), nil
	})
}

// prepare gives a call its arguments, the bus, and the thread that it names, if any.
func (s *server) prepare(c *call, in arguments) (err error) {
	s.opening.Lock()
	c.bus, err = s.Open()
	s.opening.Unlock()
	if err != nil {
		return err
	}
	c.arguments, c.client = in, client.New(c.bus)
	id := cmp.Or(in.ID, in.Resume)
	if id == "" {
		return nil
	}
	if id, err = c.client.Resolve(c.ctx, id); err == nil {
		c.thread, err = c.client.Get(c.ctx, id)
	}
	return err
}
