package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/pool"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

type (
	// A Pool is steps that share a limit, and a provider's quota.
	Pool = pool.Status
	// A Hold keeps a pool's steps from starting, since its provider is out of quota or busy.
	Hold = pool.Hold
)

// MaxLimit is the highest limit of a pool.
const MaxLimit = 5000

// SetLimit lets at most n steps of a pool run at once, over all threads and workers. With 0
// it removes the limit. Steps that are running go on, and count against it.
func (c *Client) SetLimit(ctx context.Context, name string, n int) error {
	if err := schemas.CheckPool(name); err != nil {
		return thread.Refuse("%v", err)
	}
	if n < 0 || n > MaxLimit {
		return thread.Refuse("the limit of a pool must be from 1 to %d, and %d is not", MaxLimit, n)
	}
	return pool.New(c.bus).SetLimit(ctx, name, n, actor(ctx))
}

// Pools returns the pools that have a limit or a hold, or that a live worker uses, by name.
func (c *Client) Pools(ctx context.Context) ([]Pool, error) {
	answers, err := c.queue.RollCall(ctx, c.bus.Prefix().RollCall())
	if err != nil {
		return nil, err
	}
	return c.pools(ctx, answers)
}

func (c *Client) pools(ctx context.Context, present []schemas.Presence) ([]Pool, error) {
	all := pool.New(c.bus)
	names, err := all.Names(ctx)
	if err != nil {
		return nil, err
	}
	running := map[string]int{}
	for _, p := range present {
		for name, n := range p.Pools {
			names[name], running[name] = true, running[name]+n
		}
	}
	pools := []Pool{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		p, err := all.Status(ctx, name)
		if err != nil {
			return nil, err
		}
		n, used := running[name]
		if p.Limit == 0 {
			p.Running = n
		}
		if used || p.Limit > 0 || p.Hold != nil {
			pools = append(pools, p)
		}
	}
	return pools, nil
}

// LiftHolds ends the holds on the pools that a thread or its children wait for, and reports
// whether there was one.
func (c *Client) LiftHolds(ctx context.Context, id string) (bool, error) {
	family := []string{id}
	for i := 0; i < len(family); i++ {
		state, err := c.store.Load(ctx, family[i])
		if i > 0 && errors.Is(err, ErrNotFound) { // It is about to be started.
			continue
		} else if err != nil {
			return false, err
		}
		for _, step := range state.Children() {
			family = append(family, thread.ChildID(state.ID, step))
		}
	}
	return pool.New(c.bus).LiftFor(ctx, family)
}

// poolHints says which pools a thread's steps wait for, and why.
func (c *Client) poolHints(ctx context.Context, t *Thread) (hints []string, err error) {
	seen := map[string]bool{"": true}
	for i := range t.Steps {
		name := t.Steps[i].Pool
		if seen[name] {
			continue
		}
		seen[name] = true
		switch p, err := pool.New(c.bus).Status(ctx, name); {
		case err != nil:
			return nil, err
		case p.Hold != nil:
			hints = append(hints, fmt.Sprintf("pool %s is %s, so its steps wait until %s; try now with: rondo resume %s",
				name, p.Hold.Cause(), time.UnixMilli(p.Hold.Until).Format(time.DateTime+" MST"), t.ID))
		case p.Limit > 0:
			hints = append(hints, fmt.Sprintf("pool %s is at its limit of %d, so threads take turns; change that with: rondo limit %[1]s N", name, p.Limit))
		}
	}
	return hints, nil
}
