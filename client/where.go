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
	for _, status := range query.Compared("status") {
		if err := checkStatus(schemas.Status(status)); err != nil {
			return nil, thread.Refuse("the condition %.200q: %v", source, err)
		}
	}
	return &condition{Query: query}, nil
}

func checkStatus(status schemas.Status) error {
	statuses := []string{
		string(schemas.Running), string(schemas.Waiting), string(schemas.Paused), string(schemas.Completed), string(schemas.Failed), string(schemas.Cancelled),
	}
	if slices.Contains(statuses, string(status)) {
		return nil
	} else if near := text.Suggest(string(status), statuses); near != "" {
		return thread.Refuse("there is no status %.60q (did you mean %q?); choose one of %v", status, near, statuses)
	}
	return thread.Refuse("there is no status %.60q; choose one of %v", status, statuses)
}

func (c *condition) readsLog() bool {
	return c != nil && slices.ContainsFunc([]string{"inputs", "output", "last"}, c.Reads)
}

// valuesOf returns the variables that need no log.
func (c *condition) valuesOf(s *Summary) map[string]any {
	values := map[string]any{"status": string(s.Status), "workflow": s.Workflow, "round": s.Round}
	if c.Reads("usage") {
		values["usage"] = map[string]any{"inputTokens": s.Usage.InputTokens, "outputTokens": s.Usage.OutputTokens, "costUsd": s.Usage.CostUSD}
	}
	return values
}

// mayHold is false if a thread's summary rules it out. If c reads no log, that is all of the answer.
func (c *condition) mayHold(s *Summary) bool {
	if c == nil {
		return true
	}
	holds, err := c.Holds(c.valuesOf(s))
	if c.readsLog() {
		return holds || err != nil
	}
	return c.note(holds, err)
}

// note keeps what report needs of one evaluation, and returns its answer.
func (c *condition) note(holds bool, err error) bool {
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
	values := c.valuesOf(s)
	values["inputs"], values["output"], values["last"] = whole("inputs", log.Start().Args), whole("output", output), json.RawMessage(text.JSON(metas))
	return err == nil && c.note(c.Holds(values)), err
}

// report tells a misspelt field from a condition that is merely false.
func (c *condition) report(log *slog.Logger) {
	if c != nil && c.fault.Load() != nil && !c.answered.Load() {
		log.Warn("the condition fits no thread: " + strings.Replace(text.Head(*c.fault.Load(), 200), "no such key:", "none has the field", 1))
	}
}
