package mcp

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// A transport drops the response to a cancelled request. The protocol forbids that
// response, and the SDK sends it.
type transport struct {
	sdk.Transport
	sdk.Connection

	mu sync.Mutex
	// cancelled has an entry for each request that has no response yet.
	cancelled map[jsonrpc.ID]bool
	stopping  sync.WaitGroup // counts the entries that are true
}

func (t *transport) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	t.cancelled = map[jsonrpc.ID]bool{}
	t.Connection, err = t.Transport.Connect(ctx)
	return t, err
}

func (t *transport) Read(ctx context.Context) (jsonrpc.Message, error) {
	msg, err := t.Connection.Read(ctx)
	if errors.Is(err, io.EOF) {
		// Otherwise the end of input could overtake a cancellation, and the thread
		// would count as interrupted.
		stopped := make(chan struct{})
		go func() { t.stopping.Wait(); close(stopped) }()
		select {
		case <-stopped:
		case <-time.After(writeWait): // A server that is closing writes no response.
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch req, _ := msg.(*jsonrpc.Request); {
	case req == nil:
	case req.IsCall():
		t.cancelled[req.ID] = false
	case req.Method == "notifications/cancelled":
		id, _ := jsonrpc.MakeID(gjson.GetBytes(req.Params, "requestId").Value()) // A bad ID matches no request.
		if already, open := t.cancelled[id]; open && !already {
			t.cancelled[id] = true
			t.stopping.Add(1)
		}
	}
	return msg, err
}

func (t *transport) Write(ctx context.Context, msg jsonrpc.Message) error {
	if response, ok := msg.(*jsonrpc.Response); ok && t.settle(response.ID) {
		return nil
	}
	return t.Connection.Write(ctx, msg)
}

// settle forgets a request, and reports whether it was cancelled.
func (t *transport) settle(id jsonrpc.ID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	cancelled := t.cancelled[id]
	if delete(t.cancelled, id); cancelled {
		t.stopping.Done()
	}
	return cancelled
}
