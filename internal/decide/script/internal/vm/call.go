package vm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/schemas"
)

// maxTitle bounds a label or the title of a phase, in bytes.
const maxTitle = 1 << 10

// A call is one agent() or ask() that has no answer yet.
type call struct {
	ticket     int    // of its promise in the prelude
	global     string // "agent" or "ask"
	label      string
	structured bool
	// These are dropped once the call is a step.
	phase, prompt, schema, options string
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

func (s *script) open(c *call) {
	s.steps++
	if c.label == "" {
		c.label = strings.TrimSpace(fmt.Sprintf("%s %s %d", c.phase, c.global, s.steps))
	}
	options := `{"label":` + quote(c.label) + `,"phase":` + quote(c.phase)
	if c.options != "{}" {
		options += ","
	}
	out := &schemas.Call{
		Role: schemas.AgentRole, Kind: schemas.RoleAgent, Label: c.label, Phase: c.phase,
		Prompt: schemas.Inline(c.prompt), Schema: s.json(c.schema), Options: s.json(options + c.options[1:]), After: s.cause,
	}
	if c.global != "agent" {
		out.Role, out.Kind = schemas.PersonRole, schemas.RoleHuman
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
