package vm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/schemas"
)

// maxTitle bounds a label or the title of a phase, in bytes.
const maxTitle = 1 << 10

// maxTimeoutMs, over a century, fits a time.Duration.
const maxTimeoutMs = 1 << 42

// A call is one agent(), ask(), event() or workflow() of a file that has no answer yet.
type call struct {
	ticket     int    // of its promise in the prelude
	global     string // which of those it is
	label      string
	structured bool
	// These are dropped once the call is a step.
	phase, prompt, schema, options string
	timeout                        time.Duration
}

func (c *call) check() error {
	if !strings.HasPrefix(c.options, "{") {
		return errors.New("the options must be an object")
	}
	if err := cmp.Or(schemas.CheckSize("the prompt", len(c.prompt)), schemas.CheckJSON("the options", []byte(c.options))); err != nil {
		return err
	}
	if c.structured {
		if err := validate.Check(c.schema); err != nil {
			return fmt.Errorf("schema: %w", err)
		}
	}
	return nil
}

// complete reads what a call that no agent answers has in its options.
func (s *script) complete(c *call) error {
	ok := true
	switch {
	case c.global == "agent" || s.now.Format1: // That had no timeouts.
		return nil
	case c.global == "event" && (c.prompt == "" || len(c.prompt) > maxTitle):
		return fmt.Errorf("the name must have from 1 to %d bytes", maxTitle)
	}
	switch given := gjson.Get(c.options, "timeout"); given.Type {
	case gjson.Null:
		return nil
	case gjson.Number:
		c.timeout = time.Duration(min(max(given.Num, 0), maxTimeoutMs)) * time.Millisecond
	default:
		c.timeout, ok = text.Duration(given.Str)
	}
	if !ok || c.timeout < time.Millisecond {
		return errors.New("timeout must be a number of milliseconds from 1, or a duration such as '2h'")
	}
	return nil
}

func (s *script) open(c *call) {
	s.steps++
	named := c.global == "event" || c.global == "workflow" // Its prompt is that name.
	if c.label == "" && named {
		c.label = title(c.prompt)
	} else if c.label == "" {
		c.label = strings.TrimSpace(fmt.Sprintf("%s %s %d", c.phase, c.global, s.steps))
	}
	options := `{"label":` + quote(c.label) + `,"phase":` + quote(c.phase)
	if named { // By its options a replay and a fork tell one call from another.
		options += "," + quote(c.global) + ":" + quote(c.prompt)
	}
	if c.global == "workflow" {
		options += `,"version":` + quote(s.versions[c.prompt])
	}
	if c.options != "{}" {
		options += ","
	}
	out := &schemas.Call{
		Role: schemas.AgentRole, Kind: schemas.RoleAgent, Label: c.label, Phase: c.phase,
		Prompt: schemas.Inline(c.prompt), Schema: s.json(c.schema), Options: s.json(options + c.options[1:]), After: s.cause,
	}
	switch out.TimeoutMs = c.timeout.Milliseconds(); c.global {
	case "ask":
		out.Role, out.Kind = schemas.PersonRole, schemas.RoleHuman
	case "event":
		out.Role, out.Kind, out.Event, out.Prompt = c.global, schemas.RoleEvent, c.prompt, schemas.Blob{}
	case "workflow":
		out.Role, out.Kind, out.Workflow, out.Prompt = c.global, schemas.RoleWorkflow, ChildKey(c.prompt), schemas.Blob{}
		if args := gjson.Get(out.Options.Text, "args"); args.Type == gjson.String {
			out.Prompt, out.Template = schemas.Inline(text.Valid(args.Str)), args.Str == "" // By this a child tells an empty prompt from none.
		} else if args.Type != gjson.Null {
			out.Inputs = schemas.Inline(args.Raw)
		}
	}
	if !s.now.Format1 { // Otherwise the step may be refused, and opened again.
		c.prompt, c.schema, c.options = "", "", ""
	}
	s.calls[s.steps] = c
	s.emit(Output{Type: schemas.StepOpened, ID: s.steps, Call: out})
}

// json returns JSON text as it may leave the script.
func (s *script) json(value string) schemas.Blob {
	if !s.now.Format1 {
		value = text.ValidJSON(value)
	}
	return schemas.Inline(value)
}

func quote(s string) string {
	quoted, _ := json.Marshal(s) // Any string can be JSON.
	return string(quoted)
}

func title(s string) string { return text.Head(s, maxTitle) }
