package workflow

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rondo/rondo/schemas"
)

// A Definition is a workflow with its moderator and with its types erased: what
// a moderator service hosts. It is safe for concurrent use.
type Definition struct {
	name        string
	roles       []string
	declared    map[string]*declared
	next        func(role string, meta json.RawMessage, turn Turn) (schemas.Decision, error)
	inputs      inputs
	output      func(Turn) (json.RawMessage, error)
	needsOutput bool
	finally     string
	descendants []*Definition
	graph       []schemas.Edge
	mistakes    []error // that were found while it was made
}

// declared is all that a workflow says of one role.
type declared struct {
	schemas.Call
	prompt        func(Turn) string
	items, inputs func(Turn) (json.RawMessage, error)
	arms          int // of its route
	catches       []catch
}

// Name returns the workflow's name.
func (d *Definition) Name() string { return d.name }

// Roles returns the names of the roles, in the order of their fields.
func (d *Definition) Roles() []string { return append([]string(nil), d.roles...) }

// Workflows returns d, and then the workflows that it calls as children, directly or not.
func (d *Definition) Workflows() []*Definition { return append([]*Definition{d}, d.descendants...) }

// Workflow returns the one of Workflows that has a name, or nil. D may be nil.
func (d *Definition) Workflow(name string) *Definition {
	if d == nil || d.name == name {
		return d
	}
	for _, child := range d.descendants {
		if child.name == name {
			return child
		}
	}
	return nil
}

// Call returns what a step of the role asks for, if there is such a role. It has
// no schema if any object would do.
func (d *Definition) Call(role string) (schemas.Call, bool) {
	if r := d.declared[role]; r != nil {
		return r.Call, true
	}
	return schemas.Call{}, false
}

// Next asks the moderator what follows the signal {role, meta}, and why. It is told of no
// inputs and no earlier results; to test a moderator that reads those, use workflowtest.
func (d *Definition) Next(role string, meta json.RawMessage, round, maxRounds int) (schemas.Decision, error) {
	return d.Decide(&schemas.Facts{Role: role, Meta: meta, Round: round, MaxRounds: maxRounds})
}

// Moderate makes a plain function the workflow's moderator. Round counts the
// results so far. The function must be pure: it may be asked about a round more
// than once, in any process, and about many threads at a time. It is asked only about
// results; [Role.Catch] among the rules routes a failure.
//
// Prefer [Of.Routes] where it will do, since routes can be checked and drawn.
func (o Of[W]) Moderate(moderate func(sig Signal[W], round, maxRounds int) Next[W], rules ...Rule[W]) (*Definition, error) {
	d, err := o.define(rules)
	if err != nil {
		return nil, err
	}
	if moderate == nil {
		d.mistake("the moderator function is nil")
	}
	if slices.ContainsFunc(rules, func(r Rule[W]) bool { return r.apply == nil }) {
		d.mistake("a moderator function takes the place of routes; remove them, or use Routes")
	}
	d.next = func(role string, meta json.RawMessage, turn Turn) (decision schemas.Decision, err error) {
		chosen := choiceOf(moderate(Signal[W]{Role: role, Meta: meta, Turn: turn}, turn.Round, turn.MaxRounds))
		if err := d.vetWhole(chosen); err != nil {
			return decision, fmt.Errorf("it chose %w", err)
		}
		decision = schemas.Decision{To: chosen.to, Fail: chosen.fail}
		if role != schemas.START {
			decision.Values = values(meta)
		}
		return decision, nil
	}
	return d.finished()
}

// define returns a Definition that has the rules, and lacks its moderator.
func (o Of[W]) define(rules []Rule[W]) (*Definition, error) {
	if o.name == "" {
		return nil, fmt.Errorf("this %T has no name and no roles; get it from workflow.Declare", *new(W))
	}
	d := &Definition{name: o.name, declared: map[string]*declared{}, inputs: o.inputs, needsOutput: o.needsOutput}
	for _, call := range o.calls {
		d.roles = append(d.roles, call.Role)
		d.declared[call.Role] = &declared{Call: call}
	}
	for _, r := range rules {
		if r.apply == nil {
			continue
		} else if err := r.apply(d); err != nil {
			d.mistake("%v", err)
		}
	}
	if len(d.mistakes) == 0 {
		d.check()
	}
	return d, nil
}

func (d *Definition) mistake(format string, args ...any) {
	d.mistakes = append(d.mistakes, fmt.Errorf("workflow %q: %s", d.name, fmt.Sprintf(format, args...)))
}

func (d *Definition) finished() (*Definition, error) {
	if len(d.mistakes) > 0 {
		return nil, errors.Join(d.mistakes...)
	}
	d.draw()
	return d, nil
}

// vetWhole is vet where the role of one item will not do.
func (d *Definition) vetWhole(c choice) error {
	if c.item {
		return fmt.Errorf("the One of %q; use the Each itself", c.to)
	}
	return d.vet(c)
}

// vet finds the wrong choices that the compiler lets through. Its error is a
// noun phrase.
func (d *Definition) vet(c choice) error {
	switch {
	case c == choice{}:
		return errors.New("nil or a zero Role; use the fields of the value that workflow.Declare returned")
	case c.workflow != "" && (c.workflow != d.name || d.declared[c.to] == nil):
		return fmt.Errorf("role %q of workflow %q; use the roles of %q", c.to, c.workflow, d.name)
	}
	return nil
}
