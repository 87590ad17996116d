package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/family"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

const (
	// mostWaitingChildren bounds the WaitingChildren of a Thread.
	mostWaitingChildren = 20
	// mostLookedInto bounds the running children that are asked what they do.
	mostLookedInto = 8
)

// stop is change for an edit that stops a thread. It stops the thread's descendants too, so
// that this needs no moderator.
func (c *Client) stop(ctx context.Context, id string, edit func(*thread.Tx)) error {
	var state *thread.State
	err := c.change(ctx, id, func(tx *thread.Tx) error {
		edit(tx)
		state = tx.State
		return nil
	})
	if err != nil || len(state.Children()) == 0 {
		return err
	}
	children := family.New(c.bus, c.store, c.queue)
	if _, err := children.Steer(ctx, state); err != nil {
		return err
	}
	for _, step := range state.Children() {
		if err := c.stop(ctx, thread.ChildID(id, step), func(*thread.Tx) {}); err != nil && !errors.Is(err, ErrRefused) {
			return err
		}
	}
	return c.change(ctx, id, func(tx *thread.Tx) error {
		children := family.New(c.bus, c.store, c.queue)
		err := errors.Join(c.store.Fill(ctx, id, tx.Needs()...), children.Read(ctx, tx.State, nil))
		if err == nil {
			err = children.See(ctx, tx)
			tx.Conclude()
		}
		return err
	})
}

// rootOf returns the thread that must go on for this one to do so: itself, or the first of
// its line of callers. It refuses a child that is no longer waited for.
func (c *Client) rootOf(ctx context.Context, state *thread.State) (string, error) {
	id := state.ID
	for depth := 0; state.Start.Caller != nil && depth < schemas.MaxNesting; depth++ {
		call := state.Start.Caller
		caller, err := c.store.Load(ctx, call.Thread)
		if errors.Is(err, ErrNotFound) || err == nil && (caller.Absent() || caller.Status == schemas.Completed || !caller.Unfinished(call.Step)) {
			return "", thread.Refuse("thread %s is a child of %s, which no longer waits for it; to run it on by itself: rondo fork %[1]s", id, call.Thread)
		} else if err != nil {
			return "", err
		}
		state = caller
	}
	return state.ID, nil
}

// eachDescendant passes do the children that have not finished, each before its own, until
// do has had enough.
func (c *Client) eachDescendant(ctx context.Context, state *thread.State, do func(*thread.State) (more bool)) (more bool, err error) {
	for _, step := range state.Children() {
		child, err := c.store.Load(ctx, thread.ChildID(state.ID, step))
		switch {
		case errors.Is(err, ErrNotFound), err == nil && (child.Absent() || child.Status.Finished()):
			continue
		case err != nil || !do(child):
			return false, err
		}
		if more, err := c.eachDescendant(ctx, child, do); !more || err != nil {
			return false, err
		}
	}
	return true, nil
}

// descendantThat returns the ID of the one descendant that waits as match says, or "" if
// none does.
func (c *Client) descendantThat(ctx context.Context, state *thread.State, match func(*thread.State) bool) (string, error) {
	var ids []string
	_, err := c.eachDescendant(ctx, state, func(child *thread.State) bool {
		if match(child) {
			ids = append(ids, child.ID)
		}
		return len(ids) < 3
	})
	if err == nil && len(ids) > 1 {
		err = thread.Refuse("several children of thread %s wait for that, such as %s; give the ID of one", state.ID, strings.Join(ids, " and "))
	}
	if err != nil || len(ids) == 0 {
		return "", err
	}
	return ids[0], nil
}

// addWaitingChildren gives a thread that waits the descendants that a person or an event holds up.
func (c *Client) addWaitingChildren(ctx context.Context, h *history, t *Thread) error {
	if t.Status != schemas.Waiting {
		return nil
	}
	var unread error
	_, err := c.eachDescendant(ctx, h.state, func(child *thread.State) bool {
		if child.Status != schemas.Waiting {
			return true
		}
		own := c.newHistory(child.ID)
		if unread = own.catchUp(ctx); unread != nil {
			return false
		}
		if found := own.thread(false); slices.ContainsFunc(found.Steps, func(st Step) bool { return st.Asks() || st.AwaitsEvent() }) {
			t.WaitingChildren = append(t.WaitingChildren, found)
		}
		return len(t.WaitingChildren) < mostWaitingChildren
	})
	return errors.Join(err, unread)
}

// lookIntoChildren gives a running thread the hints of its first running children, and each
// of their steps the role that runs there, with its output.
func (c *Client) lookIntoChildren(ctx context.Context, h *history, t *Thread) error {
	before := h.children
	h.children = nil
	for _, number := range h.state.Children() {
		step := &t.Steps[number-1]
		if step.Status != StepRunning || len(h.children) == mostLookedInto {
			continue
		}
		own := cmp.Or(before[number], c.newHistory(step.Child))
		child, err := c.look(ctx, own, atOnce)
		if errors.Is(err, ErrNotFound) || errors.Is(err, thread.ErrCorrupt) || errors.Is(err, store.ErrContent) {
			continue // It is yet to be made, or its caller will hear that it has failed.
		} else if err != nil {
			return err
		}
		if h.children == nil {
			h.children = map[int]*history{}
		}
		h.children[number] = own
		if at := slices.IndexFunc(child.Steps, func(st Step) bool { return st.Status == StepRunning && !st.IsGroup() }); at >= 0 {
			inner := &child.Steps[at]
			step.Doing, step.Output = cmp.Or(inner.Doing, inner.Label, inner.Role), inner.Output
		}
		for _, hint := range child.Hints {
			if !slices.Contains(t.Hints, hint) {
				t.Hints = append(t.Hints, hint)
			}
		}
	}
	return nil
}

// addChildren gives a log those of all its descendants, each after its caller.
func (c *Client) addChildren(ctx context.Context, log *export.Log, caller *thread.State) error {
	for _, step := range caller.Called() {
		child, state, err := c.wholeLog(ctx, thread.ChildID(caller.ID, step))
		if errors.Is(err, ErrNotFound) { // It is yet to be made.
			continue
		} else if err != nil {
			return err
		}
		log.Children = append(log.Children, child)
		if err := c.addChildren(ctx, log, state); err != nil {
			return err
		}
	}
	return nil
}
