package file

import (
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/rondo/rondo/schemas"
)

// This file refuses last.ROLE wherever that role may not have spoken: within an
// expression by its guards, and between expressions by the routes.

// spoken lists the roles that a boolean expression shows to have spoken.
type spoken struct{ ifTrue, ifFalse []string }

// lastRole returns ROLE if e selects last.ROLE, or tests for it.
func lastRole(e ast.Expr) (string, bool) {
	if e.Kind() != ast.SelectKind || e.AsSelect().Operand().AsIdent() != "last" {
		return "", false
	}
	return e.AsSelect().FieldName(), true
}

// guardPresenceTests makes has(last.ROLE.FIELD) false where ROLE has not spoken.
// CEL alone would fail there.
func (t *tree) guardPresenceTests() {
	visit(t.root, func(e ast.Expr) {
		p, ok := pathOf(e)
		if !ok || p[0] != "last" || len(p) < 3 || !e.AsSelect().IsTestOnly() {
			return
		}
		role := factory.NewPresenceTest(t.newID(), factory.NewIdent(t.newID(), "last"), p[1])
		field := factory.NewPresenceTest(t.newID(), e.AsSelect().Operand(), e.AsSelect().FieldName())
		t.byID[role.ID()], t.byID[field.ID()] = role, field
		e.SetKindCase(factory.NewCall(e.ID(), operators.LogicalAnd, role, field))
	})
}

// guards calls unguarded for each last.ROLE in e that neither known nor a test in e protects.
func guards(e ast.Expr, known []string, unguarded func(role string)) spoken {
	within := func(e ast.Expr, more ...string) spoken { return guards(e, slices.Concat(known, more), unguarded) }
	if role, ok := lastRole(e); ok {
		if e.AsSelect().IsTestOnly() {
			return spoken{ifTrue: []string{role}}
		} else if !slices.Contains(known, role) {
			unguarded(role)
		}
		return spoken{}
	}
	switch args := e.AsCall().Args(); e.AsCall().FunctionName() {
	case operators.In:
		if role, ok := args[0].AsLiteral().(types.String); ok && args[1].AsIdent() == "last" {
			return spoken{ifTrue: []string{string(role)}}
		}
	case operators.LogicalNot:
		inner := within(args[0])
		return spoken{inner.ifFalse, inner.ifTrue}
	case operators.LogicalAnd:
		a := within(args[0])
		b := within(args[1], a.ifTrue...)
		return spoken{slices.Concat(a.ifTrue, b.ifTrue), common(a.ifFalse, b.ifFalse)}
	case operators.LogicalOr:
		a := within(args[0])
		b := within(args[1], a.ifFalse...)
		return spoken{common(a.ifTrue, b.ifTrue), slices.Concat(a.ifFalse, b.ifFalse)}
	case operators.Conditional:
		test := within(args[0])
		within(args[1], test.ifTrue...)
		within(args[2], test.ifFalse...)
		return spoken{}
	}
	for _, inner := range operands(e) {
		within(inner)
	}
	return spoken{}
}

// operands returns the expressions directly inside e in which last is the variable.
func operands(e ast.Expr) (all []ast.Expr) {
	switch e.Kind() {
	case ast.SelectKind:
		all = append(all, e.AsSelect().Operand())
	case ast.CallKind:
		if all = slices.Clone(e.AsCall().Args()); e.AsCall().IsMemberFunction() {
			all = append(all, e.AsCall().Target())
		}
	case ast.ListKind:
		all = e.AsList().Elements()
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			all = append(all, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	case ast.ComprehensionKind:
		if all = append(all, e.AsComprehension().IterRange()); e.AsComprehension().IterVar() != "last" {
			all = append(all, e.AsComprehension().LoopStep())
		}
	default:
	}
	return all
}

func common(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(role string) bool { return !slices.Contains(b, role) })
}

// A silence is where a thread can be while one role has not spoken.
type silence struct {
	file *File
	role string
	// speaks has the role, and the groups whose result includes its own.
	speaks map[string]bool
	// routed has each role, and END, that a route can lead to, with the role before it.
	routed map[string]string
	// begun has each role that can begin, by a route or as a member.
	begun map[string]bool
}

func (r *reader) silenceOf(role string) *silence {
	s := &silence{
		file: r.file, role: role, speaks: map[string]bool{role: true}, routed: map[string]string{schemas.START: ""}, begun: map[string]bool{},
	}
	for todo := []string{role}; len(todo) > 0; todo = todo[1:] {
		for _, group := range r.groupsOf[todo[0]] {
			if !s.speaks[group] && r.file.Roles[r.file.index[group]].Each == "" {
				s.speaks[group], todo = true, append(todo, group)
			}
		}
	}
	for todo := []string{schemas.START}; len(todo) > 0; todo = todo[1:] {
		s.begin(todo[0])
		shown := false
		for _, next := range r.file.routes[todo[0]] {
			_, seen := s.routed[next.To]
			if !seen && s.lasts(next, shown) && (next.when == nil || !slices.Contains(next.when.shows.ifTrue, role)) {
				s.routed[next.To], todo = todo[0], append(todo, next.To)
			}
			shown = shown || s.rejectionShows(next)
		}
	}
	s.begin(r.file.finally)
	return s
}

func (s *silence) begin(name string) {
	if !s.begun[name] {
		s.begun[name] = true
		role, _ := s.file.Role(name)
		for _, member := range role.Members {
			s.begin(member)
		}
	}
}

// rejectionShows reports whether the role has spoken if a result has passed this entry by.
func (s *silence) rejectionShows(entry *route) bool {
	return entry.Catch == "" && entry.when != nil && slices.Contains(entry.when.shows.ifFalse, s.role)
}

// lasts reports whether the silence can last until an entry is tried.
func (s *silence) lasts(entry *route, shown bool) bool {
	return entry.Catch != "" || !shown && !s.speaks[entry.From]
}

func (s *silence) reaches(in scope) bool {
	if in.route == nil {
		return s.begun[in.role]
	}
	entries := s.file.routes[in.role]
	_, routed := s.routed[in.role]
	return routed && s.lasts(in.route, slices.ContainsFunc(entries[:slices.Index(entries, in.route)], s.rejectionShows))
}

// way names the last few roles on a way to a place.
func (s *silence) way(to string) string {
	const most = 8
	if _, ok := s.routed[to]; !ok {
		return ""
	}
	way := fileName(to)
	for n := 0; to != schemas.START; n++ {
		if n == most {
			return ", as after … → " + way
		}
		to = s.routed[to]
		way = fileName(to) + " → " + way
	}
	return ", as after " + way
}

func (r *reader) refuseUnguarded() {
	for _, role := range slices.Sorted(maps.Keys(r.unguarded)) {
		if r.full() {
			return
		}
		s, guard := r.silenceOf(role), fmt.Sprintf("has(last.%s)", role)
		if !identifier.MatchString(role) {
			guard = fmt.Sprintf("'%s' in last", role)
		}
		for _, e := range slices.Compact(r.unguarded[role]) {
			if s.reaches(e.scope) {
				r.refuse(e.at, "%s: role %s may not have spoken here%s; guard it, as in %s ? ... : ...", e, quote(role), s.way(e.scope.role), guard)
			}
		}
	}
}
