package file

import (
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/schemas"
)

var integer = &metatype.Type{Kind: metatype.Integer}

// A grouping finds the type of each role's message, which for a group is made of its members'.
type grouping struct {
	*reader
	// inside has the groups that are being looked into, from the outermost.
	inside []string
	// steps and height count the steps that a role opens, and the levels of groups in it.
	steps, height map[string]int
}

// groups completes the types that expressions see.
func (r *reader) groups() {
	g := grouping{reader: r, steps: map[string]int{}, height: map[string]int{}}
	var last, runs []metatype.Field
	for _, role := range r.file.Roles {
		last = append(last, metatype.Field{Name: role.Name, Type: g.meta(role.Name)})
		runs = append(runs, metatype.Field{Name: role.Name, Type: integer})
	}
	r.file.last, r.file.runs = metatype.NewObject(last...), metatype.NewObject(runs...)
}

func (g *grouping) meta(name string) *metatype.Type {
	i, ok := g.file.index[name]
	if !ok {
		return metatype.Anything
	}
	role, plan := &g.file.Roles[i], g.file.plans[i]
	if plan.meta != nil {
		return plan.meta
	}
	if g.steps[name] = 1; role.Kind == schemas.RoleAll {
		if members := g.members(role); plan.own == nil {
			plan.own = members
		}
	}
	if plan.meta = plan.own; role.Each != "" {
		result := *plan.own
		result.Nullable = role.Tolerate > 0 && result.Kind != metatype.Any
		plan.meta = metatype.NewObject(
			metatype.Field{Name: "results", Required: true, Type: &metatype.Type{Kind: metatype.Array, Elem: &result}},
			metatype.Field{Name: "failed", Required: true, Type: &metatype.Type{Kind: metatype.Array, Elem: integer}})
	}
	return plan.meta
}

func (g *grouping) members(group *Role) *metatype.Type {
	given := g.roleKeys[group.Name]["all"].value
	g.inside = append(g.inside, group.Name)
	defer func() { g.inside = g.inside[:len(g.inside)-1] }()
	var fields []metatype.Field
	for _, member := range group.Members {
		if i := slices.Index(g.inside, member); i >= 0 {
			g.refuse(given.at, "role %s would wait for itself: %s → %s; take it out of one group", quote(member), strings.Join(g.inside[i:], " → "), member)
			g.vague = true
			return metatype.Anything
		}
		if len(g.inside) <= schemas.MaxNesting {
			fields = append(fields, metatype.Field{Name: member, Required: true, Type: g.meta(member)})
		}
		if len(g.inside)+g.height[member] > schemas.MaxNesting {
			g.refuse(given.at, "the nesting of groups is %w of %d levels", schemas.ErrLimit, schemas.MaxNesting)
			g.vague = true
			return metatype.Anything
		}
		g.groupsOf[member] = append(g.groupsOf[member], group.Name)
		g.height[group.Name] = max(g.height[group.Name], g.height[member]+1)
		if g.steps[group.Name] += g.steps[member]; g.steps[group.Name] > schemas.MaxItems+1 {
			g.refuse(given.at, "the members of role %s, with their own, are %w of %d", quote(group.Name), schemas.ErrLimit, schemas.MaxItems)
			g.steps[group.Name], g.vague = 1, true
			return metatype.Anything
		}
	}
	if len(fields) == 0 || len(fields) < len(given.items) { // One was refused.
		return metatype.Anything
	}
	return metatype.NewObject(fields...)
}

// outerItem returns the type of the item that a role has from the groups around it, or nil
// if it can also run with none.
func (r *reader) outerItem(name string) *metatype.Type {
	if r.routed[name] || name == r.file.finally {
		return nil
	}
	var items []*metatype.Type
	for _, group := range r.groupsOf[name] {
		i := r.file.index[group]
		r.compileRole(i)
		items = append(items, r.file.plans[i].scope.item)
	}
	if len(items) == 0 || slices.Contains(items, nil) {
		return nil
	}
	return metatype.Union(items...)
}

// each returns the list of a role, and the type of its items.
func (r *reader) each(n *node, in scope) (*formula, *metatype.Type) {
	each := r.formula("each", n, in)
	if kind := each.result.Kind; kind != metatype.Array && kind != metatype.Any {
		r.refuse(n.at, "each needs a list, such as last.plan.tasks, but this has the type %s", each.result)
	} else if len(n.items) > schemas.MaxItems {
		r.refuse(n.at, "each has %d items, which is %w of %d", len(n.items), schemas.ErrLimit, schemas.MaxItems)
	}
	return each, each.result.Item()
}

// checkSees refuses to wait for a message that never comes.
func (r *reader) checkSees(role *Role) {
	for _, name := range role.Sees {
		switch groups := r.groupsOf[name]; {
		case r.routed[name] || r.vague:
		case len(groups) > 0:
			r.refuse(r.roleKeys[role.Name]["sees"].value.at, "role %s has no message of its own; name its group, %s", quote(name), quote(groups[0]))
		case name == r.file.finally:
			r.refuse(r.roleKeys[role.Name]["sees"].value.at, "role %s has no message, since it runs only at the end; remove it", quote(name))
		}
	}
}
