package mcp

import (
	"context"
	"errors"
	"slices"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
)

// A call is one run of a tool, for one or more equal requests. Some clients give up
// on a request without cancelling it, and their model then sends it again. To run
// the tool twice would pay for the same agents twice.
type call struct {
	ctx context.Context
	end context.CancelCauseFunc

	arguments arguments
	bus       *bus.Bus
	client    *client.Client
	thread    *client.Thread // the one that the arguments name, if any

	mu       sync.Mutex
	sent     int                    // notifications
	requests []*sdk.CallToolRequest // those that still wait, oldest first

	done   chan struct{}
	result *sdk.CallToolResult
}

// errLeft ends a call without cancelling its thread.
var errLeft = errors.New("the client has left")

// share returns the result of tool, which it runs unless a call with this key is
// running it already. Only the end of the newest request ends the call, since an
// older one may have been abandoned.
func (s *server) share(request context.Context, req *sdk.CallToolRequest, key any, tool func(*call) *sdk.CallToolResult) *sdk.CallToolResult {
	c := &call{done: make(chan struct{})}
	c.ctx, c.end = context.WithCancelCause(context.WithoutCancel(request))
	if running, joined := s.calls.LoadOrStore(key, c); joined {
		c = running.(*call)
		c.add(req)
		c.notify(&sdk.ProgressNotificationParams{Message: "an equal call was made, and joined this one"})
	} else {
		c.add(req)
		go func() {
			defer context.AfterFunc(s.life, func() { c.end(errLeft) })()
			c.result = tool(c)
			s.calls.CompareAndDelete(key, c)
			close(c.done)
		}()
	}
	select {
	case <-c.done:
		return c.result
	case <-request.Done():
	}
	if newest := c.remove(req); !newest {
		return errorResult(context.Cause(request))
	}
	s.calls.CompareAndDelete(key, c)
	// The SDK gives any end but a cancellation the connection's error as its cause.
	if errors.Is(context.Cause(request), context.Canceled) && s.life.Err() == nil {
		c.end(runner.ErrCancel)
	}
	c.end(errLeft)
	<-c.done
	return c.result
}

func (c *call) add(req *sdk.CallToolRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = append(c.requests, req)
}

func (c *call) remove(req *sdk.CallToolRequest) (newest bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(c.requests, req)
	c.requests = slices.Delete(c.requests, i, i+1)
	return i == len(c.requests)
}

// notify sends progress to the requests that asked for it.
func (c *call) notify(params *sdk.ProgressNotificationParams) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A script's total is not known ahead, and the protocol wants a number that grows.
	c.sent++
	params.Progress = float64(c.sent)
	for _, req := range c.requests {
		if params.ProgressToken = req.Params.GetProgressToken(); params.ProgressToken != nil {
			_ = req.Session.NotifyProgress(c.ctx, params) // A broken connection ends the call by itself.
		}
	}
}
