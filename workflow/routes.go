package workflow

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/rondo/rondo/schemas"
)

// A Route says what follows START or one role of the workflow W, or is a [Rule].
type Route[W any] struct {
	route
	apply func(*Definition) error // of a Rule
}

type route struct {
	from choice
	// The last of the arms has no condition.
	arms []arm
	// pick returns the index of the first arm that holds.
	pick func(meta json.RawMessage, turn Turn) (int, error)
}

type arm struct {
	condition string
	choice
}

// Then returns the route to the first role.
func (Start[W]) Then(next Next[W]) Route[W] {
	return Route[W]{route: route{from: choice{to: schemas.START}, arms: []arm{{choice: choiceOf(next)}}}}
}

// Then returns the route that always goes from r to next.
func (r Role[W, M]) Then(next Next[W]) Route[W] { return Branch[W, M]{from: r}.Else(next) }

// If begins a route that goes from r to next when the condition holds. The
// condition must be pure. Its name is recorded with each decision, so a named
// function reads better than a literal.
func (r Role[W, M]) If(condition func(M, Turn) bool, next Next[W]) Branch[W, M] {
	return Branch[W, M]{from: r}.ElseIf(condition, next)
}

// A Branch is a route that still lacks its Else.
type Branch[W, M any] struct {
	from       Role[W, M]
	arms       []arm
	conditions []func(M, Turn) bool
}

// ElseIf adds a condition, which is tried if those before it do not hold.
func (b Branch[W, M]) ElseIf(condition func(M, Turn) bool, next Next[W]) Branch[W, M] {
	// Clip, so that two routes can grow from one Branch.
	b.arms = append(slices.Clip(b.arms), arm{funcName(condition), choiceOf(next)})
	b.conditions = append(slices.Clip(b.conditions), condition)
	return b
}

// Else ends the route with what follows when no condition holds.
func (b Branch[W, M]) Else(next Next[W]) Route[W] {
	return Route[W]{route: route{
		from: b.from.choice(nil),
		arms: append(slices.Clip(b.arms), arm{choice: choiceOf(next)}),
		pick: b.pick,
	}}
}

func (b Branch[W, M]) pick(raw json.RawMessage, turn Turn) (int, error) {
	meta, err := decodeMeta[M](b.from.Name(), raw)
	if err != nil {
		return 0, err
	}
	for i, holds := range b.conditions {
		if holds(meta, turn) {
			return i, nil
		}
	}
	return len(b.conditions), nil
}

var literalName = regexp.MustCompile(`\.func\d+(\.\d+)*$`)

// funcName returns a function's name without its package, or where a literal
// stands. It is empty for nil.
func funcName(f any) string {
	fn := runtime.FuncForPC(reflect.ValueOf(f).Pointer())
	if fn == nil {
		return ""
	}
	_, name, _ := strings.Cut(path.Base(fn.Name()), ".")
	if literalName.MatchString(name) {
		file, line := fn.FileLine(fn.Entry())
		return fmt.Sprintf("func at %s:%d", path.Base(file), line)
	}
	return strings.TrimSuffix(name, "-fm") // The compiler's mark of a method value.
}

// Routes makes a table of routes, with any rules, the workflow's moderator. START and every
// role need exactly one route, unless the role is only a member or runs finally, and every
// role and END must be reachable. The error lists each mistake on a line of its own.
func (o Of[W]) Routes(routes ...Route[W]) (*Definition, error) {
	d, err := o.define(routes)
	if err != nil {
		return nil, err
	}
	t := &table{Definition: d, routes: map[string]route{}}
	for i, r := range routes {
		if r.apply == nil {
			t.add(i+1, r.route)
		}
	}
	t.checkWhole()
	d.next = t.decide
	return d.finished()
}

type table struct {
	*Definition
	routes map[string]route
}

func describe(role string) string {
	if role == schemas.START {
		return "START"
	}
	return fmt.Sprintf("role %q", role)
}

func (t *table) add(number int, r route) {
	if err := t.vetWhole(r.from); err != nil {
		t.mistake("route %d begins at %v", number, err)
		return
	}
	from := r.from.to
	if _, twice := t.routes[from]; twice {
		t.mistake("%s has two routes; join them with If, ElseIf and Else", describe(from))
		return
	}
	if t.routes[from] = r; from != schemas.START {
		t.declared[from].arms = len(r.arms)
	}
	for i, a := range r.arms {
		if err := t.vetWhole(a.choice); err != nil {
			t.mistake("the route of %s leads to %v", describe(from), err)
		}
		if a.condition == "" && i < len(r.arms)-1 {
			t.mistake("condition %d of %s is nil", i+1, describe(from))
		}
		t.graph = append(t.graph, schemas.Edge{From: from, To: a.to, Fail: a.fail, Condition: a.condition})
	}
}

// targets returns where a role's route and its catches lead.
func (t *table) targets(role string) (to []string) {
	for _, a := range t.routes[role].arms {
		to = append(to, a.to)
	}
	if r := t.declared[role]; r != nil {
		for _, c := range r.catches {
			to = append(to, c.to)
		}
	}
	return to
}

func (t *table) checkWhole() {
	reached := map[string]bool{}
	var visit func(string)
	visit = func(role string) {
		if !reached[role] {
			reached[role] = true
			for _, next := range t.targets(role) {
				visit(next)
			}
		}
	}
	visit(schemas.START)
	unrouted := t.within([]string{t.finally}, map[string]bool{})
	for _, r := range t.declared {
		t.within(r.Members, unrouted)
	}
	for _, role := range append([]string{schemas.START}, t.roles...) {
		if _, ok := t.routes[role]; !ok && (reached[role] || !unrouted[role]) {
			t.mistake("%s has no route; give it one with Then or If", describe(role))
		}
	}
	if len(t.mistakes) > 0 {
		return // What cannot be reached may only follow from those.
	}
	runs := t.within(append(slices.Collect(maps.Keys(reached)), t.finally), map[string]bool{})
	for _, role := range t.roles {
		if !runs[role] {
			t.mistake("role %q is unreachable from START; route to it, or remove it", role)
		} else if !reached[role] && len(t.targets(role)) > 0 {
			t.mistake("no route leads to role %q, so its own route or catch is never taken; remove that", role)
		} else if r := t.declared[role]; len(r.Sees) > 0 {
			if at := slices.IndexFunc(r.Sees, func(seen string) bool { return !reached[seen] }); at >= 0 {
				t.mistake("role %q sees %q, which has no message of its own; name its group", role, r.Sees[at])
			}
		}
	}
	if !reached[schemas.END] {
		t.mistake("END is unreachable from START, so no thread could complete; route to End")
	}
}

func (t *table) decide(role string, meta json.RawMessage, turn Turn) (schemas.Decision, error) {
	var decision schemas.Decision
	r, ok := t.routes[role]
	if !ok {
		return decision, fmt.Errorf("workflow %q has no role %q, and so no route from it", t.name, role)
	}
	taken := 0
	if len(r.arms) > 1 {
		var err error
		if taken, err = r.pick(meta, turn); err != nil {
			return decision, err
		}
		decision.Values = values(meta)
	}
	for _, a := range r.arms[:taken] {
		decision.Rejected = append(decision.Rejected, a.condition)
	}
	a := r.arms[taken]
	decision.To, decision.Fail, decision.Route, decision.Condition = a.to, a.fail, taken+1, a.condition
	return decision, nil
}
