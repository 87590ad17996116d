package workflow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rondo/rondo/schemas"
)

// A Rule says something of the workflow W that is no ordinary route: a group's members, a
// child, a list, a prompt, a catch. Give rules to [Of.Routes] among the routes, in any order,
// or to [Of.Moderate].
type Rule[W any] = Route[W]

// ruleFor returns a rule about one role.
func ruleFor[W any](role choice, name string, apply func(*Definition, *declared) error) Rule[W] {
	return Rule[W]{apply: func(d *Definition) error {
		if err := d.vet(role); err != nil {
			return fmt.Errorf("%s was given %w", name, err)
		}
		if err := apply(d, d.declared[role.to]); err != nil {
			return fmt.Errorf("%s of role %q: %w", name, role.to, err)
		}
		return nil
	}}
}

// AnyRole is a [Role] or an [Each] of the workflow W, whatever its meta.
type AnyRole[W any] interface {
	Next[W]
	Name() string
}

// Finally returns the rule that runs a role each time that a thread completes, fails or is
// cancelled. It is a step, but no part of the chain or the result, and needs no route.
func (Of[W]) Finally(role AnyRole[W]) Rule[W] {
	self := choiceOf[W](role)
	return ruleFor[W](self, "Finally", func(d *Definition, _ *declared) error {
		if d.finally != "" {
			return fmt.Errorf("%q has that place already; to run both, make them members of an all", d.finally)
		}
		d.finally = self.to
		return nil
	})
}

// Sees returns the rule that leaves r only the first message, and the newest one of each of
// these roles.
func (r Role[W, M]) Sees(roles ...AnyRole[W]) Rule[W] {
	return ruleFor[W](r.self, "Sees", func(d *Definition, own *declared) error {
		if own.Sees != nil {
			return errors.New("it is given twice; name all the roles in one")
		}
		own.Sees = []string{schemas.START}
		for _, role := range roles {
			seen := choiceOf[W](role)
			if err := d.vet(seen); err != nil {
				return fmt.Errorf("it names %w", err)
			} else if !slices.Contains(own.Sees, seen.to) {
				own.Sees = append(own.Sees, seen.to)
			}
		}
		return nil
	})
}

// Prompt returns the rule that makes the prompt of each of r's steps: the question to a
// person, an agent's instructions, or a child's first message.
func (r Role[W, M]) Prompt(prompt func(Turn) string) Rule[W] {
	return ruleFor[W](r.self, "Prompt", func(_ *Definition, own *declared) error {
		if prompt == nil || own.prompt != nil || !own.Prompt.IsZero() {
			return errors.New("give one prompt: a function, or a tag")
		}
		own.prompt = prompt
		return nil
	})
}

// A Failure is a way in which a role can use up its attempts.
type Failure = schemas.Failure

// The failures that a route can catch. Failed stands for any.
const (
	Failed   = schemas.FailureOther
	Timeout  = schemas.FailureTimeout
	Conflict = schemas.FailureConflict
)

type catch struct {
	arm
	kind  Failure
	holds func(Turn) bool
}

// Catch returns the rule that goes to next when r has used up its attempts in that way. That
// takes a round: the chain gains a message from r, with the error as its content. A role's
// catches are tried in order, and with none that fits the thread fails.
func (r Role[W, M]) Catch(kind Failure, next Next[W]) Rule[W] { return r.CatchIf(kind, nil, next) }

// CatchIf is [Role.Catch] for when the condition holds.
func (r Role[W, M]) CatchIf(kind Failure, condition func(Turn) bool, next Next[W]) Rule[W] {
	c := catch{arm{funcName(condition), choiceOf(next)}, kind, condition}
	return ruleFor[W](r.self, "Catch", func(d *Definition, own *declared) error {
		switch err := d.vetWhole(c.choice); {
		case err != nil:
			return fmt.Errorf("it leads to %w", err)
		case r.self.item:
			return errors.New("one item has no route; catch the Each, or give it tolerate=N")
		case kind != Failed && kind != Timeout && kind != Conflict:
			return fmt.Errorf("there is no failure %q; use Failed, Timeout or Conflict", kind)
		case slices.ContainsFunc(own.catches, func(earlier catch) bool { return earlier.holds == nil && earlier.takes(kind) }):
			return fmt.Errorf("an earlier one takes every failure of the kind %s; put this one first", kind)
		}
		own.catches = append(own.catches, c)
		return nil
	})
}

func (c catch) takes(kind Failure) bool { return c.kind == Failed || c.kind == kind }

// check finds what no single rule can show to be wrong.
func (d *Definition) check() {
	if d.needsOutput && d.output == nil {
		d.mistake("nothing makes its output; add the rule of Output")
	}
	for _, name := range d.roles {
		switch r := d.declared[name]; {
		case r.Each != nil && r.items == nil:
			d.mistake("role %q has no list; give it one with Over", name)
		case r.Sees != nil && !r.Kind.Dispatched():
			d.mistake("no worker plays role %q, so it sees no messages; remove its Sees", name)
		case r.prompt != nil && slices.Contains([]schemas.RoleKind{schemas.RoleAll, schemas.RoleEvent, schemas.RoleSleep}, r.Kind):
			d.mistake("role %q is of the kind %s, which has no prompt; remove it", name, r.Kind)
		case d.within(r.Members, map[string]bool{})[name]:
			d.mistake("role %q is a member of itself; to repeat work, route back to it", name)
		}
	}
}

// within adds roles to a set, with their members, and returns it.
func (d *Definition) within(roles []string, set map[string]bool) map[string]bool {
	for _, name := range roles {
		if r := d.declared[name]; r != nil && !set[name] {
			set[name] = true
			d.within(r.Members, set)
		}
	}
	return set
}
