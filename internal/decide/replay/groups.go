package replay

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// shownValue is how much of a list or an output a Divergence shows.
const shownValue = 200

// compareGroup finds a group that would now have other members or other items.
func (r *moderated) compareGroup(ctx context.Context, recorded *schemas.Call) (*Divergence, error) {
	if recorded.Group != 0 && !recorded.Item.IsZero() || recorded.Each != nil && recorded.Each.Items.IsZero() {
		return nil, nil // It is part of an item, or its list could not be made.
	}
	m, err := r.find(r.state)
	if err != nil {
		return nil, err
	}
	call, _ := m.Call(recorded.Role)
	var was, is string
	if recorded.Each != nil {
		if was, err = r.log.Fetch(ctx, recorded.Each.Items); err != nil {
			return nil, err
		}
	}
	if call.Each != nil {
		_, facts, err := r.now(ctx)
		if err != nil {
			return nil, err
		}
		each, fault := thread.Items(m, call, facts)
		if fault != nil {
			return r.divergence(describeGroup(recorded, was), "error: "+fault.Error()), nil
		}
		is = each.Items.Text
	}
	if text.SameJSON(was, is) && slices.Equal(recorded.Members, call.Members) {
		return nil, nil
	}
	return r.divergence(describeGroup(recorded, was), describeGroup(&call, is)), nil
}

func describeGroup(call *schemas.Call, items string) string {
	what := call.Role
	if len(call.Members) > 0 {
		what += ": all of " + strings.Join(call.Members, ", ")
	}
	if items != "" {
		what += " for each of " + text.Head(items, shownValue)
	}
	return what
}

// compareOutput finds a recorded field of the output that would now be gone, or have another value.
func (r *moderated) compareOutput(ctx context.Context, recorded schemas.Blob) (*Divergence, error) {
	was, err := r.log.Fetch(ctx, recorded)
	if err != nil || was == "" {
		return nil, err
	}
	m, facts, err := r.now(ctx)
	if err != nil {
		return nil, err
	}
	is, _ := thread.Output(m, facts) // Its error has been reported with the decision.
	var old, now map[string]json.RawMessage
	_, _ = json.Unmarshal([]byte(was), &old), json.Unmarshal(is, &now) // What is no object has no fields.
	for _, field := range slices.Sorted(maps.Keys(old)) {
		show := func(value json.RawMessage) string {
			if value == nil {
				return "no output " + field
			}
			return fmt.Sprintf("output %s: %s", field, text.Head(string(value), shownValue))
		}
		if !text.SameJSON(string(old[field]), string(now[field])) {
			return r.divergence(show(old[field]), show(now[field])), nil
		}
	}
	return nil, nil
}

// compareUncaught finds a failure that ended the thread, and that a route would now catch.
func (r *moderated) compareUncaught(ctx context.Context) (*Divergence, error) {
	m, facts, err := r.now(ctx)
	if err != nil {
		return nil, err
	}
	role := r.calls[r.failed.Step].Role
	if caught, _ := thread.Catches(m, facts, role, thread.FailureOf(r.failed.Attempt)); caught {
		return r.divergence("fail: "+role+" failed", "a route catches the failure of "+role), nil
	}
	return nil, nil
}

func (r *moderated) divergence(recorded, now string) *Divergence {
	return &Divergence{ID: r.state.ID, Round: r.state.Round, Recorded: recorded, Now: now}
}
