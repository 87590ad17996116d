// Package mcp offers workflows and threads to an assistant, as MCP tools.
//
// The caller is a model. It chooses what to run, and never the agent, the access,
// the folder or a limit. Whatever goes wrong comes back as a tool's result, which
// says what to do next, and no result is larger than a model can take in.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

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
	// Setup, Limits and Dialect hold for new threads. Setup.Dir is the current folder.
	Setup   runner.Setup
	Limits  client.Limits
	Dialect schemas.Dialect
	Setups  runner.Setups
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
	time.Sleep(time.Until(opts.Since.Add(fileClockStep))) // Then any change from now on has a later time.
	s.Server = sdk.NewServer(&sdk.Implementation{Name: "rondo", Title: "Rondo", Version: opts.Version},
		&sdk.ServerOptions{Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}})
	add(s, &sdk.Tool{
		Name: "workflow", Title: "Run a workflow", Description: opts.Description, InputSchema: json.RawMessage(opts.Parameters),
	}, s.workflow)
	add(s, listTool, s.list)
	add(s, showTool, s.show)
	add(s, answerTool, s.answer)
	add(s, forkTool, s.fork)
	add(s, cancelTool, s.cancel)
	if err := s.Run(ctx, &transport{Transport: &sdk.StdioTransport{MaxLineLength: maxRequest}}); ctx.Err() == nil {
		return err
	}
	return nil
}

// add offers a tool. The SDK's typed tools would pass the arguments through a map,
// and so lose the order of keys and the digits of large numbers.
func add[In any](s *server, tool *sdk.Tool, handle func(*call, In) (*sdk.CallToolResult, error)) {
	readOnly := tool.Annotations != nil && tool.Annotations.ReadOnlyHint
	s.AddTool(tool, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if s.Within != "" && !readOnly {
			return errorResult(fmt.Errorf("refused: you are an agent of %s, and may not start, resume or change a thread, "+
				"which would escape its limits; do the work yourself", s.Within)), nil
		}
		var in In
		if err := decode(tool.InputSchema.(json.RawMessage), req.Params.Arguments, &in); err != nil {
			return errorResult(fmt.Errorf("%w; see the parameters of %s", err, tool.Name)), nil
		}
		var key any = req
		if !readOnly {
			key = tool.Name + canonical(in)
		}
		return s.share(ctx, req, key, func(c *call) *sdk.CallToolResult {
			res, err := handle(c, in)
			if err != nil {
				return errorResult(err)
			}
			return res
		}), nil
	})
}

func (s *server) bus() (*bus.Bus, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	return s.Open()
}

func (s *server) client() (*client.Client, error) {
	b, err := s.bus()
	if err != nil {
		return nil, err
	}
	return client.New(b), nil
}

// thread returns the thread that ref means.
func (s *server) thread(ctx context.Context, ref string) (*client.Client, *client.Thread, error) {
	if ref = strings.TrimSpace(ref); ref == "" {
		return nil, nil, errors.New("give the thread's id; list_threads has them")
	}
	c, err := s.client()
	if err != nil {
		return nil, nil, err
	}
	id, err := c.Resolve(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	t, err := c.Get(ctx, id)
	return c, t, err
}
