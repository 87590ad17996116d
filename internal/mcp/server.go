// Package mcp offers workflows and threads to an assistant, as MCP tools.
//
// The caller is a model. It chooses what to run, and never the agent, the access,
// the folder or a limit. Whatever goes wrong comes back as a tool's result, which
// says what to do next, and no result is larger than a model can take in.
package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/internal/text"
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
	// Setup and Limits hold for new threads. Setup.Dir is the current folder.
	Setup  runner.Setup
	Limits client.Limits
	Setups runner.Setups
	// Within is the thread whose role this process is a part of, if any. Then the
	// tools only read.
	Within string
	// Open returns the bus. Calls do not overlap, and none comes before a tool
	// needs it: assistants start their servers whether they will use them or not.
	Open func() (*bus.Bus, error)
}

type server struct {
	Options
	*sdk.Server
	life    context.Context
	opening sync.Mutex
}

// Serve answers on standard input and output until the client leaves or ctx ends.
// Either stops the roles that still run, and pauses their threads as interrupted.
func Serve(ctx context.Context, opts Options) error {
	s := &server{Options: opts, life: ctx}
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
	if err := s.Run(ctx, &sdk.StdioTransport{MaxLineLength: maxRequest}); ctx.Err() == nil {
		return err
	}
	return nil
}

// add offers a tool. The SDK's typed tools would pass the arguments through a map,
// and so lose the order of keys and the digits of large numbers.
func add[In any](s *server, tool *sdk.Tool, handle func(context.Context, *sdk.CallToolRequest, In) (*sdk.CallToolResult, error)) {
	call := func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if s.Within != "" && (tool.Annotations == nil || !tool.Annotations.ReadOnlyHint) {
			return nil, fmt.Errorf("refused: you are an agent of thread %s (RONDO_THREAD is set), and may not start, resume or change "+
				"a thread, which would escape its limits; do the work yourself", s.Within)
		}
		var in In
		if err := decode(req.Params.Arguments, &in); err != nil {
			return nil, fmt.Errorf("%w; see the parameters of %s", err, tool.Name)
		}
		ctx, release := s.during(ctx)
		defer release()
		return handle(ctx, req, in)
	}
	s.AddTool(tool, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		res, err := call(ctx, req)
		if err != nil {
			res = result(text.Ends(err.Error(), maxNote), nil)
			res.IsError = true
		}
		return res, nil
	})
}

func decode(arguments json.RawMessage, into any) error {
	if len(arguments) == 0 {
		return nil
	}
	dec := json.NewDecoder(bytes.NewReader(arguments))
	dec.DisallowUnknownFields()
	err := dec.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("%s cannot be this %s", wrong.Field, wrong.Value)
	}
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

var errLeft = errors.New("the client has left")

// during returns a context for a call, whose cause is runner.ErrCancel only if the
// caller cancelled it. The SDK gives any other end the connection's error as cause.
func (s *server) during(request context.Context) (ctx context.Context, release func()) {
	ctx, end := context.WithCancelCause(context.WithoutCancel(request))
	stopRequest := context.AfterFunc(request, func() {
		if errors.Is(context.Cause(request), context.Canceled) && s.life.Err() == nil {
			end(runner.ErrCancel)
		}
		end(errLeft)
	})
	stopLife := context.AfterFunc(s.life, func() { end(errLeft) })
	return ctx, func() { stopRequest(); stopLife(); end(nil) }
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
