package vm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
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

// place opens a step for the call, unless the budget stands in the way.
func (s *script) place(c *call) {
	switch {
	case c.global != "agent" || s.hold == nil && !s.now.OverBudget():
		s.open(c)
	case s.holding():
		s.parked = append(s.parked, c)
		s.checkOpen()
	default:
		s.refuse(c, s.inputs)
	}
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
		Prompt: schemas.Inline(c.prompt), Schema: schemas.Inline(c.schema), Options: schemas.Inline(options + c.options[1:]),
	}
	if c.global != "agent" {
		out.Role, out.Kind = schemas.PersonRole, schemas.RoleHuman
	}
	c.prompt, c.schema, c.options = "", "", ""
	s.calls[s.steps] = c
	s.emit(Output{Type: schemas.StepOpened, ID: s.steps, Call: out})
}

func quote(s string) string {
	quoted, _ := json.Marshal(s) // Any string can be JSON.
	return string(quoted)
}

func title(s string) string { return text.Head(s, maxTitle) }

// holding is asked once for each refusal, and reports whether it must wait in
// place of being thrown.
func (s *script) holding() bool {
	if s.hold != nil {
		return true
	}
	s.met++
	at := slices.IndexFunc(s.Holds, func(h Hold) bool { return h.Refusal == s.met })
	if at < 0 {
		return false
	}
	s.hold = &s.Holds[at]
	s.steps, s.timers = max(s.steps, s.hold.Steps), max(s.timers, s.hold.Timers)
	for _, phase := range s.hold.Phases {
		s.phases[phase] = true
	}
	return true
}

// release puts the parked calls to the budget again, as a resume has left it.
func (s *script) release() {
	if s.hold == nil || s.inputs <= s.hold.After {
		return
	}
	parked := s.parked
	s.hold, s.parked = nil, nil
	for _, c := range parked {
		s.place(c)
	}
}

func (s *script) refuse(c *call, inputs int) {
	s.refusals = append(s.refusals, Refusal{Number: s.met, Inputs: inputs, Outputs: s.emitted, Steps: s.steps, Timers: s.timers})
	message := fmt.Sprintf("the thread's budget of $%g is spent", s.now.Limits.MaxCost)
	if s.now.overTokens() {
		message = fmt.Sprintf("the thread's budget of %d output tokens is spent", s.now.Limits.Budget)
	}
	s.tell("refuse", c.ticket, message, len(s.refusals))
}
