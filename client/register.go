package client

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// ErrNotRegistered is wrapped by the error for a name that no registered workflow has.
// It matches ErrRefused too.
var ErrNotRegistered = thread.Refuse("no such workflow is registered")

func notRegistered(name string) error {
	return fmt.Errorf("%w: %.200q; list them with: rondo workflows", ErrNotRegistered, name)
}

// RegisterOptions configure a registered workflow.
type RegisterOptions struct {
	// Limits are for the threads of its triggers, and the defaults of a start by its name.
	// Those that are zero stay as they were registered before, unless ResetLimits is set.
	Limits      Limits
	ResetLimits bool
}

// Register keeps a workflow file or a script, with the files that it names, as the current
// version of its name. Its triggers and notices are live from then on. It runs nothing, and
// reports whether the current version was another.
func (c *Client) Register(ctx context.Context, w Workflow, opts RegisterOptions) (changed bool, err error) {
	switch {
	case w.Kind() == schemas.KindGo:
		return false, thread.Refuse("only a workflow file or a script can be registered; a Go workflow is known by the program that hosts it")
	case len(w.Name) > 200 || strings.ContainsFunc(w.Name, unicode.IsControl) || strings.Trim(w.Name, ".") == "":
		return false, thread.Refuse("%s: a registered workflow's name is one line of at most 200 bytes, and not only dots; give it another", w.Path)
	}
	if err := checkLimits(opts.Limits); err != nil {
		return false, err
	}
	return c.registry.Register(ctx, w, actor(ctx), func(old Limits) Limits {
		if opts.ResetLimits {
			return opts.Limits
		}
		return withDefaults(opts.Limits, old)
	})
}

func withDefaults(limits, defaults Limits) Limits {
	state := thread.State{Summary: thread.Summary{Limits: defaults}}
	return state.LimitsWith(limits)
}

// Unregister deletes a registered workflow with all its versions, and ends its triggers
// and notices. Its threads go on.
func (c *Client) Unregister(ctx context.Context, name string) error {
	found, err := c.registry.Unregister(ctx, name)
	if err == nil && !found {
		return notRegistered(name)
	}
	return err
}

// Registered returns the workflow that is registered as NAME or NAME@VERSION, to be given
// to Start. It also returns limits, with those that it was registered with in place of any
// that are zero.
func (c *Client) Registered(ctx context.Context, ref string, limits Limits) (w Workflow, _ Limits, err error) {
	h, err := c.registry.Get(ctx, ref)
	version := ""
	if at := strings.LastIndexByte(ref, '@'); err == nil && h == nil && at > 0 {
		h, err = c.registry.Get(ctx, ref[:at])
		version = ref[at+1:]
	} else if h != nil {
		version = h.Current.Version
	}
	if err != nil {
		return w, limits, err
	} else if h == nil {
		return w, limits, notRegistered(ref)
	}
	v, err := c.registry.Version(ctx, h, version)
	if err != nil {
		return w, limits, err
	} else if v == nil {
		return w, limits, thread.Refuse("the workflow %q has no version %.80q; list its versions with: rondo workflows %[1]q", h.Name, version)
	}
	w, err = c.registry.Load(ctx, h, *v)
	return w, withDefaults(limits, h.Limits), err
}

// IsRegistered reports whether w's content is a version of a registered workflow.
func (c *Client) IsRegistered(ctx context.Context, w Workflow) (bool, error) {
	h, err := c.registry.Get(ctx, w.Name)
	if h == nil {
		return false, err
	}
	v, err := c.registry.Version(ctx, h, w.Version())
	return v != nil, err
}
