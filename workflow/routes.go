package workflow

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/rondo/rondo/schemas"
)

// A Turn is what a condition knows besides the meta.
type Turn struct {
	// Round counts the results so far, with the one that is being routed.
	Round     int
	MaxRounds int
}

// A Route says what follows START or one role of the workflow W.
type Route[W any] struct{ route }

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
	return Route[W]{route{from: choice{to: schemas.START}, arms: []arm{{choice: choiceOf(next)}}}}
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
	return Route[W]{route{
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

// Routes makes a table of routes the workflow's moderator. START and every role
// need exactly one, and every role and END must be reachable. The error lists
// each mistake on a line of its own.
func (o Of[W]) Routes(routes ...Route[W]) (*Definition, error) {
	d, err := o.define()
	if err != nil {
		return nil, err
	}
	t := &table{Definition: d, routes: map[string]route{}}
	for i, r := range routes {
		t.add(i+1, r.route)
	}
	t.checkWhole()
	if len(t.mistakes) > 0 {
		return nil, errors.Join(t.mistakes...)
	}
	d.next = t.decide
	return d, nil
}

type table struct {
	*Definition
	routes   map[string]route
	graph    []schemas.Edge
	mistakes []error
}

func (t *table) mistake(format string, args ...any) {
	t.mistakes = append(t.mistakes, fmt.Errorf("workflow %q: %s", t.name, fmt.Sprintf(format, args...)))
}

func describe(role string) string {
	if role == schemas.START {
		return "START"
	}
	return fmt.Sprintf("role %q", role)
}

func (t *table) add(number int, r route) {
	if err := t.vet(r.from); err != nil {
		t.mistake("route %d begins at %v", number, err)
		return
	}
	from := r.from.to
	if _, twice := t.routes[from]; twice {
		t.mistake("%s has two routes; join them with If, ElseIf and Else", describe(from))
		return
	}
	t.routes[from] = r
	for i, a := range r.arms {
		if err := t.vet(a.choice); err != nil {
			t.mistake("the route of %s leads to %v", describe(from), err)
		}
		if a.condition == "" && i < len(r.arms)-1 {
			t.mistake("condition %d of %s is nil", i+1, describe(from))
		}
		t.graph = append(t.graph, schemas.Edge{From: from, To: a.to, Fail: a.fail, Condition: a.condition})
	}
}

func (t *table) checkWhole() {
	for _, role := range append([]string{schemas.START}, t.roles...) {
		if _, ok := t.routes[role]; !ok {
			t.mistake("%s has no route; give it one with Then or If", describe(role))
		}
	}
	if len(t.mistakes) > 0 {
		return // What cannot be reached may only follow from those.
	}
	reached := map[string]bool{}
	var visit func(string)
	visit = func(role string) {
		if !reached[role] {
			reached[role] = true
			for _, a := range t.routes[role].arms {
				visit(a.to)
			}
		}
	}
	visit(schemas.START)
	for _, role := range t.roles {
		if !reached[role] {
			t.mistake("role %q is unreachable from START; route to it, or remove it", role)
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
	if turn.Round == 0 {
		decision.Graph = slices.Clone(t.graph)
	}
	return decision, nil
}
