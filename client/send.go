package client

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// An Event is news from outside, for a role that waits for its name. Its JSON form is the
// body that the HTTP API takes.
type Event struct {
	Name    string          `json:"name"`
	Content string          `json:"content"`
	Meta    json.RawMessage `json:"meta"`
	// Key makes sending safe to retry: a second event with the same key does nothing.
	Key string `json:"key"`
	// Route and Roles are as in Answer.
	Route schemas.Route `json:"-"`
	Roles *Workflow     `json:"-"`
}

// Send gives a thread an event, and sets it going as Answer does. An event that comes early
// is kept, and those of one name are taken in order. One that no role of the thread's file
// waits for, or whose meta does not fit, is refused. If only a child of the thread waits for
// the event, it goes to that child.
func (c *Client) Send(ctx context.Context, id string, e Event) error {
	var child string
	err := c.give(ctx, id, e.Route, e.Roles, func(tx *thread.Tx) (err error) {
		if tx.HasKey(text.Valid(e.Key)) {
			return nil
		}
		calls, names, err := c.eventCalls(ctx, tx.State, e.Name)
		if err == nil && len(calls) == 0 && !tx.Awaits(e.Name) {
			child, err = c.childFor(ctx, tx.State, e)
			if err == nil && child == "" && tx.Kind == schemas.KindFile {
				err = errNoSuchEvent(tx.State, e.Name, names)
			}
		}
		if err != nil || child != "" {
			return err
		}
		if !tx.Status.Finished() && !tx.Copied {
			tx.Expire()
		}
		return tx.Send(schemas.Sent{Name: e.Name, Key: e.Key, Content: schemas.Inline(e.Content), Meta: schemas.Inline(string(e.Meta))}, calls)
	})
	if err != nil || child == "" {
		return err
	}
	return c.Send(ctx, child, e)
}

// childFor returns the descendant that has had an event's key, or else the one that waits for it.
func (c *Client) childFor(ctx context.Context, state *thread.State, e Event) (string, error) {
	if e.Key != "" {
		if id, err := c.holderOfKey(ctx, state, text.Valid(e.Key)); id != "" || err != nil {
			return id, err
		}
	}
	return c.descendantThat(ctx, state, func(child *thread.State) bool { return child.Awaits(e.Name) })
}

func (c *Client) holderOfKey(ctx context.Context, state *thread.State, key string) (string, error) {
	for _, step := range state.Called() {
		child, err := c.store.Load(ctx, thread.ChildID(state.ID, step))
		if err != nil {
			continue // It is yet to be made, or cannot take the event either.
		} else if child.HasKey(key) {
			return child.ID, nil
		}
		if id, err := c.holderOfKey(ctx, child, key); id != "" || err != nil {
			return id, err
		}
	}
	return "", context.Cause(ctx)
}

// eventCalls returns what the roles of a thread's file ask of an event of this name, and the
// names of all its events. Other kinds of workflow declare none.
func (c *Client) eventCalls(ctx context.Context, state *thread.State, name string) (calls []schemas.Call, names []string, err error) {
	if state.Kind != schemas.KindFile {
		return nil, nil, nil
	}
	f, err := decide.FileOf(ctx, c.store, state)
	if err != nil {
		return nil, nil, err
	}
	for _, role := range f.Roles {
		call, _ := f.Call(role.Name)
		if call.Kind != schemas.RoleEvent {
			continue
		}
		if names = append(names, call.Event); call.Event == name {
			calls = append(calls, call)
		}
	}
	slices.Sort(names)
	return calls, slices.Compact(names), nil
}

func errNoSuchEvent(state *thread.State, name string, names []string) error {
	advice := "its file has no role with an event"
	if len(names) > 0 {
		advice = "its events are " + text.JSON(names)
	}
	if state.Calls {
		advice += "; to send a child an event early, give the child's ID"
	}
	return thread.Refuse("thread %s waits for no event %.80q: %s", state.ID, name, advice)
}

// give applies an edit that gives a thread something from outside, and then sets it going if
// that may be all it waited for, with the thread that called it.
func (c *Client) give(ctx context.Context, id string, route schemas.Route, roles *Workflow, edit func(*thread.Tx) error) error {
	var root string
	goOn := func(tx *thread.Tx) error {
		if running, err := c.running(ctx, &tx.Summary, patiently); running || err != nil {
			return err
		}
		if tx.Status == schemas.Waiting || tx.Status == schemas.Running || tx.Reason == schemas.ReasonInterrupted && route.Private() {
			if err := c.mendRoles(ctx, tx, roles); err != nil {
				return err
			}
			tx.Resume(Limits{}, cmp.Or(route, tx.Route))
		}
		return nil
	}
	err := c.change(ctx, id, func(tx *thread.Tx) error {
		root = ""
		if err := c.store.Fill(ctx, id, tx.Needs()...); err != nil {
			return err
		}
		if err := edit(tx); err != nil || len(tx.Events()) == 0 {
			return err
		}
		if call := tx.Start.Caller; call != nil {
			if _, err := c.rootOf(ctx, tx.State); err != nil {
				return err
			}
			root = call.Root
		}
		return goOn(tx)
	})
	if err != nil || root == "" {
		return err
	}
	return c.change(ctx, root, goOn)
}
