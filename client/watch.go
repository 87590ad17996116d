package client

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

const (
	// A watcher asks the holders for their live output this often, and is shown
	// changes no more often than frame.
	watchPoll = 200 * time.Millisecond
	frame     = 20 * time.Millisecond
)

// Watch follows a thread until it stops, and returns it. Each is given the thread
// at first and whenever it has changed, live output included; it must not change
// it. A burst of changes may come as one.
func (c *Client) Watch(ctx context.Context, id string, each func(*Thread)) (*Thread, error) {
	var shown *Thread
	patience := time.Duration(atOnce)
	return c.followHistory(ctx, id, "*", func(h *history) (*Thread, time.Duration, error) {
		began := time.Now()
		t, err := c.look(ctx, h, patience)
		if err != nil {
			return nil, 0, err
		}
		patience = patiently // It was alive, so its owner may only be reconnecting.
		if !reflect.DeepEqual(t, shown) {
			shown = t
			each(t)
		}
		if t.Status == schemas.Running { // Looking takes a fifth of the time at most.
			time.Sleep(min(max(frame, 4*time.Since(began)), time.Second))
		}
		return t, watchPoll, nil
	})
}

// Wait returns a thread once it has stopped. It costs the bus less than Watch.
func (c *Client) Wait(ctx context.Context, id string) (*Thread, error) {
	return c.followHistory(ctx, id, "stopped", func(h *history) (*Thread, time.Duration, error) {
		if running, err := c.refresh(ctx, h, patiently); err != nil || running {
			return nil, c.waitPoll(), err
		}
		t := h.thread(false)
		return t, 0, c.addWaitingChildren(ctx, h, t)
	})
}

// Hints that the log has grown can be lost, so a waiter also reads it. Thousands of
// waiters do so less often, or the bus would do little else.
func (c *Client) waitPoll() time.Duration {
	return max(2*time.Second, time.Duration(c.followers.Load())*5*time.Millisecond)
}

// followHistory is follow until look returns a thread that has stopped.
func (c *Client) followHistory(ctx context.Context, id, state string, look func(*history) (*Thread, time.Duration, error)) (*Thread, error) {
	var t *Thread
	h := c.newHistory(id)
	err := c.follow(ctx, id, state, func() (wait time.Duration, err error) {
		if t, wait, err = look(h); err != nil {
			h = c.newHistory(id) // It may have stopped inside a record.
		} else if t != nil && t.Status != schemas.Running {
			wait = 0
		}
		return wait, err
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

// follow calls look at each hint of the given state, and after the wait that look
// asks for, until that is zero.
func (c *Client) follow(ctx context.Context, id, state string, look func() (time.Duration, error)) error {
	if !store.ValidID(id) {
		return notFound(id)
	}
	c.followers.Add(1)
	defer c.followers.Add(-1)
	hint := make(chan struct{}, 1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := c.queue.Listen(ctx, c.bus.Prefix().Changed(id, state), func(*nats.Msg) {
		select {
		case hint <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return err
	}
	for {
		link := c.bus.Link()
		wait, err := look()
		if errors.Is(err, bus.ErrUnavailable) && !c.bus.Conn().IsClosed() {
			c.bus.Logger().Warn("waiting for the bus", "thread", id, "error", err)
			wait = watchPoll
		} else if err != nil || wait == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-hint:
		case <-link.Replaced():
		case <-time.After(wait):
		}
	}
}

// refresh brings a history up to date, and reports whether its thread is running.
func (c *Client) refresh(ctx context.Context, h *history, patience time.Duration) (bool, error) {
	if err := h.catchUp(ctx); err != nil {
		return false, err
	}
	for {
		running, err := c.running(ctx, &h.state.Summary, patience)
		if err != nil || running || !h.state.Active() {
			return running, err
		}
		// Its owner may have left because the thread had just stopped.
		seq := h.state.Seq
		if err := h.catchUp(ctx); err != nil || h.state.Seq == seq {
			return false, err
		}
	}
}

// look returns the thread with what the log cannot say: who holds its steps.
func (c *Client) look(ctx context.Context, h *history, patience time.Duration) (*Thread, error) {
	running, err := c.refresh(ctx, h, patience)
	if err != nil {
		return nil, err
	}
	t := h.thread(running)
	if h.state.Copied {
		return t, nil
	}
	var group errgroup.Group
	group.SetLimit(32)
	asked := c.bus.Now()
	for dispatch, st := range h.flights {
		group.Go(func() error {
			holder, err := c.queue.Holder(ctx, t.ID, dispatch)
			if step := &t.Steps[st.Number-1]; holder != nil && holder.Pool != "" {
				step.Pool = holder.Pool
			} else if holder != nil {
				step.Status, step.Worker, step.StartedAt, step.Output = StepRunning, holder.Worker, holder.StartedAt, holder.Output
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return t, err
	} else if !running {
		return t, c.addWaitingChildren(ctx, h, t)
	}
	if t.Hints, err = c.hints(ctx, h, t, asked); err != nil {
		return t, err
	}
	pools, err := c.poolHints(ctx, t)
	if t.Hints = append(t.Hints, pools...); err != nil {
		return t, err
	}
	return t, c.lookIntoChildren(ctx, h, t)
}
