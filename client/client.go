// Package client starts, follows and manages threads. The rondo command, the web
// page and the MCP server all act through it.
//
// A client appends to a thread's log itself, so none of this needs a moderator to
// be running.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/queue"
	"github.com/rondo/rondo/internal/registry"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

var (
	// ErrNotFound is wrapped by the error for an ID that names no thread.
	ErrNotFound = store.ErrNotFound
	// ErrRefused is matched by the error for bad input, and for a request that
	// does not suit the thread as it stands. Nothing was changed.
	ErrRefused = thread.ErrRefused
	// ErrRunning is wrapped by the error of a Resume while another process runs
	// the thread. It matches ErrRefused too.
	ErrRunning = thread.Refuse("another process is running it")
	// ErrIncomplete is wrapped by the error of Result for a thread that has stopped
	// without completing. Get tells more.
	ErrIncomplete = errors.New("the thread did not complete")
)

// A Client is safe for concurrent use.
type Client struct {
	bus       *bus.Bus
	store     *store.Store
	queue     *queue.Queue
	registry  *registry.Registry
	followers atomic.Int64 // calls that wait for a thread
}

// New returns a client on b.
func New(b *bus.Bus) *Client {
	return &Client{bus: b, store: store.New(b), queue: queue.New(b), registry: registry.New(b)}
}

// Resolve returns the ID of the one thread whose ID is ref, or begins or ends
// with it, in either case of letters.
func (c *Client) Resolve(ctx context.Context, ref string) (string, error) {
	const shortest = 4
	part := strings.ToUpper(strings.TrimSpace(ref))
	if store.ValidID(part) {
		return part, nil
	}
	var found []string
	if len(part) >= shortest && strings.Trim(part, "0123456789ABCDEFGHJKMNPQRSTVWXYZ") == "" {
		err := c.store.List(ctx, 0, func(sum *thread.Summary) (bool, error) {
			if strings.HasPrefix(sum.ID, part) || strings.HasSuffix(sum.ID, part) {
				found = append(found, sum.ID)
			}
			return len(found) < 2, nil
		})
		if err != nil {
			return "", err
		}
	}
	switch len(found) {
	case 0:
		return "", notFound(ref)
	case 1:
		return found[0], nil
	default:
		return "", thread.Refuse("%q fits more than one thread, such as %s and %s; give more of the ID", ref, found[0], found[1])
	}
}

// change applies edit to a thread by compare-and-set, and tells those whom it
// concerns. Edit may be called again if another writer gets in first.
func (c *Client) change(ctx context.Context, id string, edit func(*thread.Tx) error) error {
	for {
		state, err := c.store.Load(ctx, id)
		if err == nil { // A busy thread moves on while a long log is read.
			err = c.store.Read(ctx, id, state.Seq, state.Apply)
		}
		if err != nil || state.Absent() {
			return cmp.Or(err, notFound(id))
		}
		if state.Partial {
			return errPartial(id)
		}
		if err := store.RefuseDamaged(&state.Summary); err != nil {
			return err
		}
		tx := state.Begin(c.now())
		tx.Actor = actor(ctx)
		if err := edit(tx); err != nil || len(tx.Events()) == 0 {
			return err
		}
		if err := c.commit(ctx, tx); !errors.Is(err, bus.ErrConflict) {
			return err
		}
	}
}

func (c *Client) commit(ctx context.Context, tx *thread.Tx) error {
	if _, err := c.store.Append(ctx, tx); err != nil {
		return err
	}
	// The change is made. What follows only saves waiting for a sweep or a keep-alive.
	err := c.queue.Recall(ctx, tx.ID, tx.Recalled())
	if err == nil && (tx.Active() || tx.Status == schemas.Cancelled && !tx.Route.Private()) { // Its moderator may hold a timer.
		err = c.queue.Nudge(ctx, &tx.Summary)
	}
	if err == nil && !tx.Active() {
		err = c.queue.TellCaller(ctx, tx.State)
	}
	if err != nil {
		c.bus.Logger().Warn("the change is recorded, but the services may be slow to see it", "thread", tx.ID, "error", err)
	}
	return nil
}

func notFound(id string) error { return fmt.Errorf("%w: %.60q", ErrNotFound, id) }

func (c *Client) now() int64 { return c.bus.Now().UnixMilli() }
