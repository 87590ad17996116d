package workflow

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rondo/rondo/schemas"
)

// A Definition is a workflow with its moderator and with its types erased: what
// a moderator service hosts. It is safe for concurrent use.
type Definition struct {
	name  string
	roles []string
	calls map[string]schemas.Call
	next  func(role string, meta json.RawMessage, turn Turn) (schemas.Decision, error)
}

// Name returns the workflow's name.
func (d *Definition) Name() string { return d.name }

// Roles returns the names of the roles, in the order of their fields.
func (d *Definition) Roles() []string { return append([]string(nil), d.roles...) }

// Call returns what a step of the role asks for, if there is such a role. It has
// no schema if any object would do.
func (d *Definition) Call(role string) (schemas.Call, bool) {
	call, ok := d.calls[role]
	return call, ok
}

// Next asks the moderator what follows the signal {role, meta}, and why.
func (d *Definition) Next(role string, meta json.RawMessage, round, maxRounds int) (schemas.Decision, error) {
	return d.next(role, meta, Turn{Round: round, MaxRounds: maxRounds})
}

// Moderate makes a plain function the workflow's moderator. Round counts the
// results so far. The function must be pure: it may be asked about a round more
// than once, in any process, and about many threads at a time.
//
// Prefer [Of.Routes] where it will do, since routes can be checked and drawn.
func (o Of[W]) Moderate(moderate func(sig Signal[W], round, maxRounds int) Next[W]) (*Definition, error) {
	d, err := o.define()
	if err != nil {
		return nil, err
	}
	if moderate == nil {
		return nil, fmt.Errorf("workflow %q: the moderator function is nil", o.name)
	}
	d.next = func(role string, meta json.RawMessage, turn Turn) (decision schemas.Decision, err error) {
		defer func() {
			if p := recover(); p != nil {
				bad, ok := p.(unreadable)
				if !ok {
					panic(p)
				}
				err = bad.error
			}
		}()
		chosen := choiceOf(moderate(Signal[W]{Role: role, Meta: meta}, turn.Round, turn.MaxRounds))
		if err := d.vet(chosen); err != nil {
			return decision, fmt.Errorf("it chose %w", err)
		}
		decision = schemas.Decision{To: chosen.to, Fail: chosen.fail}
		if role != schemas.START {
			decision.Values = values(meta)
		}
		return decision, nil
	}
	return d, nil
}

func (o Of[W]) define() (*Definition, error) {
	if o.name == "" {
		return nil, fmt.Errorf("this %T has no name and no roles; get it from workflow.Declare", *new(W))
	}
	d := &Definition{name: o.name, calls: map[string]schemas.Call{}}
	for _, call := range o.calls {
		d.roles = append(d.roles, call.Role)
		d.calls[call.Role] = call
	}
	return d, nil
}

// vet finds the wrong choices that the compiler lets through. Its error is a
// noun phrase.
func (d *Definition) vet(c choice) error {
	switch {
	case c == choice{}:
		return errors.New("nil or a zero Role; use the fields of the value that workflow.Declare returned")
	case c.workflow != "" && c.workflow != d.name:
		return fmt.Errorf("role %q of workflow %q; use the roles of %q", c.to, c.workflow, d.name)
	}
	return nil
}
