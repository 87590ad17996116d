package workflow

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// Decide is Next as the engine asks it. It gives no decision for a failure that no rule catches.
func (d *Definition) Decide(f *schemas.Facts) (decision schemas.Decision, err error) {
	defer recoverUnreadable(&err)
	if f.Failure != "" {
		return d.catch(f), nil
	}
	if f.Role == schemas.START { // A starter that has only the workflow's name cannot check them.
		if _, err := d.Inputs(f.Inputs); err != nil {
			return decision, err
		}
	}
	if decision, err = d.next(f.Role, f.Meta, turnOf(f)); err == nil && f.Round == 0 {
		decision.Graph = slices.Clone(d.graph)
	}
	return decision, err
}

func (d *Definition) catch(f *schemas.Facts) schemas.Decision {
	r := d.declared[f.Role]
	if r == nil {
		return schemas.Decision{}
	}
	var rejected []string
	for i, c := range r.catches {
		if !c.takes(f.Failure) {
			continue
		} else if c.holds == nil || c.holds(turnOf(f)) {
			return schemas.Decision{To: c.to, Fail: c.fail, Route: r.arms + i + 1, Condition: c.condition, Rejected: rejected}
		}
		rejected = append(rejected, c.condition)
	}
	return schemas.Decision{}
}

// Items returns the list that a role is run for.
func (d *Definition) Items(role string, f *schemas.Facts) (items []json.RawMessage, err error) {
	r := d.declared[role]
	if r == nil || r.items == nil {
		return nil, fmt.Errorf("workflow %q has no Each named %q", d.name, role)
	}
	list, err := r.items(turnOf(f))
	if err == nil {
		err = json.Unmarshal(list, &items)
	}
	if err != nil {
		return nil, fmt.Errorf("the list of role %q cannot be made: %w", role, err)
	}
	return items, nil
}

// Fill returns a call as one step is to get it.
func (d *Definition) Fill(call schemas.Call, f *schemas.Facts) (_ schemas.Call, err error) {
	defer recoverUnreadable(&err)
	r := d.declared[call.Role]
	if r == nil {
		return call, fmt.Errorf("workflow %q has no role %q", d.name, call.Role)
	}
	if r.prompt != nil {
		call.Prompt = schemas.Inline(text.Valid(r.prompt(turnOf(f))))
		call.Template = call.Prompt.IsZero() // By this a child tells an empty prompt from none.
	}
	if r.Kind != schemas.RoleWorkflow {
		call.Inputs = remembered(turnOf(f), "defaults", func() (schemas.Blob, error) { return d.inputs.withDefaults(f.Inputs) })
		return call, nil
	}
	var inputs json.RawMessage
	if r.inputs != nil {
		if inputs, err = r.inputs(turnOf(f)); err != nil {
			return call, fmt.Errorf("the inputs of its child cannot be made: %w", err)
		}
	}
	inputs, err = d.Workflow(r.Workflow).Inputs(inputs)
	call.Inputs = schemas.Inline(string(inputs))
	return call, err
}

// Output returns the output of a thread that has reached End, or nil.
func (d *Definition) Output(f *schemas.Facts) (json.RawMessage, error) {
	if d.output == nil {
		return nil, nil
	}
	output, err := d.output(turnOf(f))
	if string(output) == "null" { // As for a meta.
		output = json.RawMessage("{}")
	}
	return output, err
}

// Finally returns the role that runs whenever a thread finishes, or "".
func (d *Definition) Finally() string { return d.finally }

// Pins returns what a thread records of the workflows that it may call.
func (d *Definition) Pins() (pins []schemas.Pinned) {
	for _, child := range d.descendants {
		pins = append(pins, schemas.Pinned{Key: child.name, Start: schemas.Start{Workflow: child.name, Kind: schemas.KindGo, Finally: child.finally}})
	}
	return pins
}

// draw adds to the routes' edges those of the rules.
func (d *Definition) draw() {
	for _, name := range d.roles {
		for _, c := range d.declared[name].catches {
			d.graph = append(d.graph, schemas.Edge{From: name, To: c.to, Fail: c.fail, Condition: c.condition, Catch: c.kind})
		}
		for _, member := range d.declared[name].Members {
			d.graph = append(d.graph, schemas.Edge{From: name, To: member, Link: schemas.LinkMember})
		}
	}
	if d.finally != "" {
		d.graph = append(d.graph, schemas.Edge{From: schemas.END, To: d.finally, Link: schemas.LinkFinally})
	}
	for i, edge := range d.graph {
		if r := d.declared[edge.To]; r != nil {
			d.graph[i].Does = r.Does("")
		}
	}
}
