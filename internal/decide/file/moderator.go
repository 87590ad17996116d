package file

import (
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// Decide is the moderator function: the first route that matches. The decision also
// says which conditions were tried, and what they read. It is empty for a failure that
// no route catches.
func (f *File) Decide(facts *schemas.Facts) (schemas.Decision, error) {
	var decision schemas.Decision
	v := f.evaluate(facts)
	for i, next := range f.routes[facts.Role] {
		if !next.takes(facts.Failure) {
			continue
		}
		if next.when != nil {
			holds, err := v.holds(next.when)
			if err != nil {
				return schemas.Decision{}, err
			}
			if !holds {
				decision.Rejected = append(decision.Rejected, next.Condition)
				continue
			}
		}
		decision.To, decision.Fail, decision.Condition, decision.Route = next.To, next.Fail, next.Condition, i+1
		if len(v.read) > 0 {
			decision.Values = v.values()
		}
		return decision, nil
	}
	if facts.Failure != "" {
		return schemas.Decision{}, nil
	}
	return schemas.Decision{}, f.errNoRole(facts.Role)
}

func (f *File) errNoRole(name string) error {
	return fmt.Errorf("%s has no role %s with a route", f.Path, quote(name))
}

// Call returns what the file says of a role, if there is such a role.
func (f *File) Call(name string) (schemas.Call, bool) {
	i, ok := f.index[name]
	if !ok {
		return schemas.Call{}, false
	}
	role, plan := &f.Roles[i], f.plans[i]
	call := schemas.Call{
		Role: name, Kind: role.Kind, Prompt: schemas.Inline(role.Prompt), Template: role.Template, Schema: schemas.Inline(role.Schema),
		Runs: role.Runs, Reads: plan.reads, Attempts: role.Attempts, TimeoutMs: role.Timeout.Milliseconds(),
		Members: role.Members, Workflow: role.Workflow, Event: role.Event, SleepMs: role.Sleep.Milliseconds(),
	}
	if role.Sees != nil {
		call.Sees = append([]string{schemas.START}, role.Sees...)
	}
	if role.Each != "" {
		call.Each = &schemas.Each{Concurrency: role.Concurrency, Tolerate: role.Tolerate}
	}
	return call, true
}

// Items returns the list that a role is run for.
func (f *File) Items(role string, facts *schemas.Facts) ([]json.RawMessage, error) {
	i, ok := f.index[role]
	if !ok || f.plans[i].each == nil {
		return nil, fmt.Errorf(`%s has no role %s with "each"`, f.Path, quote(role))
	}
	each := f.plans[i].each
	list, err := f.evaluate(facts).json(each)
	if err != nil {
		return nil, err
	}
	if list[0] != '[' {
		return nil, fmt.Errorf("%s: each needs a list, but got %s", f.place(each.at), text.Head(string(list), maxValue))
	}
	if n := gjson.GetBytes(list, "#").Int(); n > schemas.MaxItems {
		return nil, fmt.Errorf("%s: each has %d items, which is %w of %d; give each item a batch", f.place(each.at), n, schemas.ErrLimit, schemas.MaxItems)
	}
	items := []json.RawMessage{}
	return items, json.Unmarshal(list, &items)
}

// Fill returns a call as one step is to get it: with its template filled in, and for a
// child workflow with its inputs.
func (f *File) Fill(call schemas.Call, facts *schemas.Facts) (schemas.Call, error) {
	i, ok := f.index[call.Role]
	if !ok {
		return call, f.errNoRole(call.Role)
	}
	v, plan := f.evaluate(facts), f.plans[i]
	if call.Template {
		t, err := v.prompt(i, call.Prompt.Text)
		if err != nil {
			return call, err
		}
		parts, err := v.fill(t)
		if err != nil {
			return call, err
		}
		// What was put in must never be filled in again. But a child tells an empty prompt from none by Template.
		call.Prompt = schemas.Inline(text.Valid(parts.String()))
		call.Template = call.Prompt.IsZero()
	}
	if call.Kind != schemas.RoleWorkflow {
		call.Inputs = f.CompletedInputs(facts)
		return call, nil
	}
	var inputs json.RawMessage
	var err error
	if plan.with != nil {
		if inputs, err = v.json(plan.with); err != nil {
			return call, err
		}
	}
	if plan.child != nil {
		if inputs, err = plan.child.Inputs(inputs); err != nil {
			return call, fmt.Errorf("%s: role %s: %w", f.place(plan.at), quote(call.Role), err)
		}
	}
	call.Inputs = schemas.Inline(string(inputs))
	return call, nil
}

// prompt returns the template of a role's call. A resume may have mended its text.
func (v *evaluation) prompt(role int, source string) (*template, error) {
	plan := v.file.plans[role]
	if plan.template != nil && source == v.file.Roles[role].Prompt {
		return plan.template, nil
	}
	key := "template " + plan.scope.role + " " + source
	if t, ok := v.memo[key].(*template); ok {
		return t, nil
	}
	r := newReader(v.file)
	t := r.template("the mended template", source, plan.at, plan.scope)
	if len(r.mistakes) > 0 {
		return nil, fmt.Errorf("%w\nthe thread has the inputs and meta that it pinned; to give it the whole new file, use: rondo repin", r.joinMistakes())
	}
	v.memo[key] = t
	return t, nil
}

// Output returns the output of a thread that has reached END, or nil if the file declares none.
func (f *File) Output(facts *schemas.Facts) (json.RawMessage, error) {
	if f.output == nil {
		return nil, nil
	}
	return f.evaluate(facts).json(f.output)
}

// Finally returns the role that runs whenever a thread finishes, or "".
func (f *File) Finally() string { return f.finally }
