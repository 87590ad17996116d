package client

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"cel.dev/cel-go/cel"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// ParseSince reads a Filter's Since: a time before now, such as 7d, or a local date, or a time in RFC 3339.
func ParseSince(s string) (time.Time, error) {
	if d, ok := text.Duration(s); ok && d >= 0 {
		return time.Now().Add(-d), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.ParseInLocation(layout, s, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, thread.Refuse("since cannot be %.60q; write a duration with its unit, such as 12h or 7d, or a date, such as 2026-03-31", s)
}

// A condition is a Filter's Where. One that is nil holds for every thread.
type condition struct {
	*file.Query
	// answered says that it was true or false of some thread, and fault why it was neither of another.
	answered atomic.Bool
	fault    atomic.Pointer[string]
}

func newCondition(source string) (*condition, error) {
	if source == "" {
		return nil, nil
	}
	object := cel.MapType(cel.StringType, cel.DynType)
	query, err := file.NewQuery(source, map[string]*cel.Type{
		"status": cel.StringType, "workflow": cel.StringType, "round": cel.IntType, "usage": object, "inputs": cel.DynType, "output": cel.DynType, "last": object,
	})
	if err != nil {
		return nil, thread.Refuse("the condition %.200q: %v\nit may read status, workflow, round, usage, inputs, output and last", source, err)
	}
	return &condition{Query: query}, nil
}

func (c *condition) readsLog() bool {
	return c != nil && slices.ContainsFunc([]string{"inputs", "output", "last"}, c.Reads)
}

// holds evaluates c on a summary, and on the values from the thread's log.
func (c *condition) holds(s *Summary, values map[string]json.RawMessage) bool {
	if c == nil {
		return true
	} else if values == nil {
		values = map[string]json.RawMessage{}
	}
	for name, value := range map[string]any{"status": s.Status, "workflow": s.Workflow, "round": s.Round, "usage": s.Usage} {
		if c.Reads(name) {
			values[name] = json.RawMessage(text.JSON(value))
		}
	}
	holds, err := c.Holds(values)
	if err != nil {
		c.fault.CompareAndSwap(nil, new(err.Error()))
	} else {
		c.answered.Store(true)
	}
	return holds
}

func (c *condition) holdsIn(ctx context.Context, s *Summary, log *export.Log) (bool, error) {
	var (
		output schemas.Blob
		err    error
	)
	last, items := map[string]schemas.Blob{}, map[int]bool{}
	for e := range log.Events {
		switch {
		case e.Type == schemas.StepOpened:
			items[e.Step] = !e.Call.Item.IsZero() || e.Call.Finally
		case e.Type == schemas.StepFinished, e.Type == schemas.MemberFinished && !items[e.Step]:
			m := cmp.Or(e.Message, e.Result)
			last[m.Role] = m.Meta
		case e.Type == schemas.ThreadStopped:
			output = cmp.Or(e.Stop.Output, e.Stop.Result)
		}
	}
	whole := func(variable string, blob schemas.Blob) json.RawMessage {
		var value string
		if c.Reads(variable) && err == nil {
			value, err = log.Fetch(ctx, blob)
		}
		return json.RawMessage(cmp.Or(text.ValidJSON(value), "{}"))
	}
	metas := map[string]json.RawMessage{}
	for role, meta := range last {
		metas[role] = whole("last", meta)
	}
	values := map[string]json.RawMessage{"inputs": whole("inputs", log.Start().Args), "output": whole("output", output), "last": json.RawMessage(text.JSON(metas))}
	return err == nil && c.holds(s, values), err
}

// report tells a misspelt field from a condition that is merely false.
func (c *condition) report(log *slog.Logger) {
	if c != nil && c.fault.Load() != nil && !c.answered.Load() {
		log.Warn("the condition fits no thread: " + strings.Replace(text.Head(*c.fault.Load(), 200), "no such key:", "none has the field", 1))
	}
}
