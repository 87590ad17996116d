// Package family carries word between a thread and its children, which each have a log of
// their own. The state machine says what that word is. Moderators and clients may do this at
// the same time, and any number of times.
package family

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/queue"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// atOnce bounds the children of one thread that are read or written at one moment.
const atOnce = 16

// Children is a cache of the states of one thread's children. One goroutine at a time may
// use it, and after an error it must be dropped.
type Children struct {
	bus    *bus.Bus
	store  *store.Store
	queue  *queue.Queue
	states map[int]*thread.State // by step
}

// New returns an empty cache.
func New(b *bus.Bus, s *store.Store, q *queue.Queue) *Children {
	return &Children{bus: b, store: s, queue: q, states: map[int]*thread.State{}}
}

// Read brings the children of the given steps up to date, and reads those that have not
// finished and are not yet in the cache.
func (c *Children) Read(ctx context.Context, caller *thread.State, changed []int) error {
	steps := slices.DeleteFunc(caller.Children(), func(step int) bool { return c.states[step] != nil })
	steps = slices.DeleteFunc(append(steps, changed...), func(step int) bool { return !caller.HasCalled(step) })
	slices.Sort(steps)
	return c.each(caller, slices.Compact(steps), func(_ int, child *thread.State) error { return c.read(ctx, child) })
}

func (c *Children) read(ctx context.Context, child *thread.State) error {
	if err := c.store.Read(ctx, child.ID, child.Seq, child.Apply); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	*child = *thread.New(child.ID)
	return nil
}

func (c *Children) each(caller *thread.State, steps []int, do func(step int, child *thread.State) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, step := range steps {
		if c.states[step] == nil {
			c.states[step] = thread.New(thread.ChildID(caller.ID, step))
		}
		child := c.states[step]
		group.Go(func() error { return do(step, child) })
	}
	return group.Wait()
}

// See writes to tx what is new in the children that are in the cache.
func (c *Children) See(ctx context.Context, tx *thread.Tx) error {
	for _, step := range slices.Sorted(maps.Keys(c.states)) {
		child, before := c.states[step], len(tx.Events())
		if err := c.store.Fill(ctx, child.ID, child.ResultBlobs()...); err != nil {
			return err
		}
		tx.See(step, child)
		if err := c.copyBlobs(ctx, child.ID, tx.ID, tx.Events()[before:]); err != nil {
			return err
		}
	}
	unfinished := tx.Children()
	maps.DeleteFunc(c.states, func(step int, _ *thread.State) bool {
		_, found := slices.BinarySearch(unfinished, step)
		return !found
	})
	return nil
}

// Steer starts, resumes, stops and informs the children as the caller's recorded state asks.
// It reports whether it changed any.
func (c *Children) Steer(ctx context.Context, caller *thread.State) (bool, error) {
	steps := caller.Children()
	for _, step := range steps {
		if err := c.store.Fill(ctx, caller.ID, caller.ChildBlobs(step)...); err != nil {
			return false, err
		}
	}
	var changed atomic.Bool
	err := c.each(caller, steps, func(step int, child *thread.State) error {
		for { // One that is not in the cache is taken to be new, which saves looking for it.
			tx := child.Begin(c.bus.Now().UnixMilli())
			if caller.Steer(step, tx); len(tx.Events()) == 0 {
				return nil
			}
			changed.Store(true)
			if err := c.commit(ctx, caller.ID, tx); !errors.Is(err, bus.ErrConflict) {
				return err
			}
			*child = *thread.New(child.ID)
			if err := c.read(ctx, child); err != nil {
				return err
			}
		}
	})
	return changed.Load(), err
}

func (c *Children) commit(ctx context.Context, caller string, tx *thread.Tx) error {
	if err := c.copyBlobs(ctx, caller, tx.ID, tx.Events()); err != nil {
		return err
	}
	if _, err := c.store.Append(ctx, tx); err != nil {
		return err
	}
	recalled := tx.Recalled()
	if slices.ContainsFunc(tx.Events(), func(e schemas.Event) bool { return e.Type == schemas.ThreadRepinned }) {
		// Its moderator publishes these again, as they now are, unless a worker has claimed them.
		for _, dispatch := range tx.InFlight() {
			if _, signal := tx.Signal(c.bus.Prefix(), dispatch); signal.Runs != "" {
				recalled = append(recalled, dispatch)
			}
		}
	}
	if err := c.queue.Recall(ctx, tx.ID, recalled); err != nil || !tx.Active() && tx.Route.Private() {
		return err
	}
	return c.queue.Nudge(ctx, &tx.Summary)
}

// copyBlobs gives one thread the stored content of another that events name.
func (c *Children) copyBlobs(ctx context.Context, from, to string, events []schemas.Event) error {
	for i := range events {
		for _, blob := range events[i].Blobs() {
			if !blob.Stored() {
				continue
			}
			text, err := c.store.Fetch(ctx, from, *blob)
			if err == nil {
				err = c.store.PutApart(ctx, to, new(schemas.Inline(text)))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
