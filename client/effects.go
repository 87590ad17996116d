package client

import (
	"context"
	"errors"

	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/schemas"
)

// An Effect is a finished step that may have acted outside its thread's files, and that a fork would not keep.
type Effect struct {
	// Thread is the one that was asked about, or a child of it.
	Thread string `json:"thread"`
	Step   int    `json:"step"`
	Role   string `json:"role"`
	// Does says how it acts: "sends an HTTP request", "has full access" or "runs a program".
	Does string `json:"does"`
	// Program is set for the last of those. Most programs only change files, and Rondo cannot tell.
	Program bool `json:"program,omitempty"`
}

// Effects returns the finished steps with effects that a fork with these options may run again.
// Access is the level that the fork's agents will be given, if any.
func (c *Client) Effects(ctx context.Context, id string, opts ForkOptions, access string) ([]Effect, error) {
	h := c.newHistory(id)
	if err := h.catchUp(ctx); err != nil {
		return nil, err
	}
	at := h.state.Round
	if opts.At != nil {
		at = *opts.At
	}
	roleOf, err := c.forkRoles(ctx, h, opts.With)
	if err != nil {
		return nil, err
	}
	effects := []Effect{}
	for _, st := range h.steps {
		kept := st.round < at && !st.Finally
		if !h.state.Kind.Moderated() { // A changed script may change any call.
			kept = st.Message > 0 && st.Message <= at && opts.With == nil
		}
		switch role := roleOf(st.call); {
		case kept || st.IsGroup():
		case st.Child != "":
			inner, err := c.Effects(ctx, st.Child, ForkOptions{At: new(0)}, access)
			if err != nil && !errors.Is(err, ErrNotFound) {
				return nil, err
			}
			effects = append(effects, inner...)
		case st.Status != StepDone || st.Stub:
		case decide.Effect(role, access) != "":
			effects = append(effects, Effect{Thread: id, Step: st.Number, Role: st.Role, Does: decide.Effect(role, access)})
		case role.Kind == schemas.RoleRun, role.Kind == schemas.RoleCheck:
			effects = append(effects, Effect{Thread: id, Step: st.Number, Role: st.Role, Does: "runs a program", Program: true})
		}
	}
	return effects, nil
}

// forkRoles returns what gives the role of a call, as a fork of h's thread would have it.
func (c *Client) forkRoles(ctx context.Context, h *history, with *Workflow) (func(*schemas.Call) file.Role, error) {
	var (
		f   *file.File
		err error
	)
	if with != nil {
		f = with.File
	} else if h.state.Kind == schemas.KindFile {
		if f, err = decide.FileOf(ctx, c.store, h.state); err != nil && ctx.Err() == nil { // The calls still have their kinds.
			f, err = nil, nil
		}
	}
	return func(call *schemas.Call) file.Role {
		if f == nil {
			return file.Role{Kind: call.Kind}
		}
		role, _ := f.Role(call.Role)
		return role
	}, err
}
