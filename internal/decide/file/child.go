package file

import (
	"errors"
	"maps"
	slashpath "path"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// A Finder returns the workflow that a role runs as a child: a File, or nil for a script.
// The key is the child's path from where its caller's was given, or else the name of a
// saved workflow.
type Finder func(key string) (*File, error)

// IsPath tells the key of a path from that of a name.
func IsPath(key string) bool {
	return strings.Contains(key, "/") || slices.Contains([]string{".yaml", ".yml", ".json", ".js", ".mjs"}, strings.ToLower(slashpath.Ext(key)))
}

// childKey goes by the text of the paths alone, so that it gives the same on every machine.
func childKey(caller, reference string) string {
	slashed := func(s string) string { return strings.ReplaceAll(s, `\`, "/") }
	switch reference = slashed(strings.Replace(reference, dirMark, ".", 1)); {
	case !IsPath(reference):
		return reference
	case slashpath.IsAbs(reference), strings.Index(reference, ":/") == 1:
		return slashpath.Clean(reference)
	}
	key := slashpath.Join(slashpath.Dir(slashed(caller)), reference)
	if !IsPath(key) {
		return "./" + key
	}
	return key
}

func (r *roleReader) child(p pair) {
	r.plan.own = metatype.Anything
	if r.Workflow, r.plan.child = r.named(p); r.plan.child != nil {
		r.plan.own = r.plan.child.OutputType()
	}
}

// agentOfOther reads {file, role}, which stands for the agent of that role in that file.
func (r *roleReader) agentOfOther(n *node) {
	keys := r.keys(n, "agent", "file", "role")
	path, hasPath := keys.found["file"]
	name, hasName := keys.found["role"]
	if !hasPath || !hasName {
		if len(keys.misspelt) == 0 {
			r.refuse(n.at, "to use the agent of another file, name that and its role, as in {file: ./fix.yaml, role: coder}")
		}
		return
	}
	key, other := r.named(path)
	wanted := r.filled(name)
	if key != "" && other == nil {
		r.refuse(path.value.at, "%s is a script, which has no roles; name a workflow file", key)
	}
	if other == nil || wanted == "" {
		return
	}
	switch role, ok := other.Role(wanted); {
	case !ok:
		r.refuse(name.value.at, "%s has no role %s%s", key, quote(wanted), r.hint(wanted, slices.Sorted(maps.Keys(other.index))))
	case role.Kind != schemas.RoleAgent:
		r.refuse(name.value.at, "role %s of %s has no agent; name a role that has one", quote(wanted), key)
	default:
		r.Agent, r.Fallbacks, r.plan.agent = role.Agent, role.Fallbacks, other.plans[other.index[wanted]].agent
	}
}

// named finds the workflow that p names. The key is empty after a mistake, and the File nil for a script.
func (r *reader) named(p pair) (key string, _ *File) {
	reference := strings.TrimSpace(r.filled(p))
	if reference == "" {
		return "", nil
	} else if strings.Contains(reference, "{{") {
		r.refuse(p.value.at, "workflow %s cannot be a template, since it is pinned when the thread starts; make a role for each, and route between them", quote(reference))
		return "", nil
	}
	key = childKey(r.file.Path, reference)
	child, err := r.find(key)
	if theirs, ok := errors.AsType[*mistakes](err); ok {
		r.refuse(p.value.at, "workflow %s has a mistake, which is listed below", quote(reference))
		r.inChildren = append(r.inChildren, theirs)
		return "", nil
	} else if errors.Is(err, schemas.ErrLimit) {
		r.refuse(p.value.at, "workflow %s: %w", quote(reference), err)
		return "", nil
	} else if err != nil { // That a child is missing must not pass for its caller being so.
		r.refuse(p.value.at, "workflow %s: %s", quote(reference), err.Error())
		return "", nil
	}
	return key, child
}

// with compiles the inputs of a child.
func (r *reader) with(role *Role, plan *plan, keys map[string]pair) {
	plan.with = r.inputsFor(plan.child, role.Workflow, plan.at, keys, plan.scope)
}

// inputsFor compiles a "with", and checks it against the inputs of the file with that name, unless that is nil.
func (r *reader) inputsFor(f *File, name string, at position, keys map[string]pair, in scope) (with *formula) {
	given := &node{kind: mapping, at: at}
	if p, ok := keys["with"]; ok && p.value.kind != null {
		if given = p.value; given.kind != mapping {
			r.refuse(given.at, "with must map each input to a CEL expression, as in task: item, but is %s", given.describe())
			return nil
		}
		with = r.formula("with", given, in)
	}
	if f == nil || f.inputs == metatype.Anything {
		return with
	}
	named := map[string]bool{}
	for i, p := range given.pairs {
		input, has := f.inputs.Field(p.key), with.parts[i].result
		if named[p.key] = true; input == nil && !r.full() {
			r.refuse(p.at, "%s has no input %s%s", name, quote(p.key), r.hint(p.key, f.inputs.Names()))
			named[text.Suggest(p.key, f.inputs.Names())] = true
		} else if input != nil {
			if err := metatype.Fit(has, input.Type); err != nil {
				r.refuse(p.value.at, "the input %s of %s %w", quote(p.key), name, err)
			}
		}
	}
	for _, input := range f.inputs.Fields {
		if input.Required && !named[input.Name] {
			r.refuse(given.at, `%s needs the input %s (%s); give it under "with"`, name, quote(input.Name), about(input))
		}
	}
	return with
}
