package file

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/schemas"
)

var failures = []string{string(schemas.FailureOther), string(schemas.FailureTimeout), string(schemas.FailureConflict)}

// A route is one entry of a role's routes.
type route struct {
	schemas.Edge
	at   position
	when *expression // nil if it has no condition
}

// takes reports whether the entry is for this failure, or if that is empty, for a result.
func (r *route) takes(failure schemas.Failure) bool {
	return r.Catch == failure || r.Catch == schemas.FailureOther && failure != ""
}

// wireName turns a name in a file into the one in signals and decisions.
func wireName(name string) string {
	switch name {
	case "START":
		return schemas.START
	case "END":
		return schemas.END
	}
	return name
}

// fileName is the reverse of wireName.
func fileName(name string) string {
	switch name {
	case schemas.START:
		return "START"
	case schemas.END:
		return "END"
	}
	return name
}

// A routeReader reads the routes section.
type routeReader struct {
	*reader
	// names is nil if the roles could not be read; any name then passes.
	names []string
	// vagueRoles is set if a role may have been meant as a member, which needs no route.
	vagueRoles bool
}

func (r *reader) routes(section pair, rolesKnown bool) {
	n := section.value
	if n.kind != mapping {
		r.refuse(n.at, "routes must map START and each role to what comes next, as in START: coder, but is %s", n.describe())
		r.vague = true
		return
	}
	rr := routeReader{reader: r, vagueRoles: r.vague}
	if r.vague = r.vague || !rolesKnown; rolesKnown {
		rr.names = make([]string, 0, len(r.file.Roles)+1)
		for _, role := range r.file.Roles {
			rr.names = append(rr.names, role.Name)
		}
	}
	for _, p := range n.pairs {
		from := wireName(p.key)
		_, repeated := r.file.routes[from]
		switch {
		case r.full():
			return
		case from == schemas.END:
			r.refuse(p.at, "nothing comes after END; remove this route")
			continue
		case repeated:
			r.refuse(p.at, "START has routes already; remove one of the two")
		case from != schemas.START:
			rr.known(p.at, p.key, "START")
		}
		r.file.routes[from] = rr.entries(from, p)
		for _, next := range r.file.routes[from] {
			r.file.edges = append(r.file.edges, next.Edge)
		}
	}
	rr.paths(section.at)
}

func (r *routeReader) known(at position, name, other string) {
	if _, ok := r.file.index[name]; !ok && r.names != nil {
		r.refuse(at, "unknown role %s%s", quote(name), r.hint(name, append(r.names, other)))
		r.vague = true
	}
}

func (r *routeReader) entries(from string, p pair) []*route {
	n := p.value
	items := n.items
	switch {
	case n.scalar():
		return []*route{{Edge: schemas.Edge{From: from, To: r.target(n)}, at: n.at}}
	case n.kind == mapping:
		items = []*node{n}
	case len(items) == 0:
		r.refuse(n.at, "%s has no route; name a role or END, or list entries such as {if: meta.ok, to: END}", quote(p.key))
		r.vague = true
	}
	var routes, always []*route // the latter have no condition
	var lastIf *pair
	whole := len(items) > 0
	for _, item := range items {
		if item.kind != mapping {
			r.refuse(item.at, "an entry must be a mapping, such as {to: END}, but is %s", item.describe())
			r.vague, whole = true, false
			continue
		}
		keys := r.keys(item, "a route", "if", "to", "fail", "catch")
		next := &route{Edge: r.outcome(from, item, keys), at: item.at}
		if catch, ok := keys.found["catch"]; ok {
			next.Catch = r.failure(from, catch)
		}
		if i := slices.IndexFunc(always, func(earlier *route) bool { return earlier.takes(next.Catch) }); i >= 0 && len(keys.misspelt) == 0 {
			r.refuse(item.at, `this entry is never tried, since the one on line %d has no "if"; give that one a condition, or put it last`, always[i].at.line)
		}
		if when, ok := keys.found["if"]; ok {
			if r.condition(next, when); next.Catch == "" {
				lastIf = &when
			}
		} else if len(keys.misspelt) > 0 || next.To == "" && next.Fail == "" {
			whole = false
		} else if len(always) <= len(failures) {
			always = append(always, next)
		}
		routes = append(routes, next)
	}
	switch {
	case !whole || slices.ContainsFunc(always, func(entry *route) bool { return entry.Catch == "" }):
	case lastIf != nil:
		r.refuse(lastIf.at, `the last route of %s has an "if", so none may match; add an entry without one, such as {to: END} or {fail: MESSAGE}`, quote(p.key))
		r.vague = true
	default:
		r.refuse(n.at, `%s has routes only for failures; add one for its result, such as {to: END}`, quote(p.key))
		r.vague = true
	}
	return routes
}

func (r *routeReader) failure(from string, p pair) schemas.Failure {
	kind := r.filled(p)
	if from == schemas.START {
		r.refuse(p.at, `START cannot fail, so it has nothing to catch; remove this entry`)
	} else if kind != "" && !slices.Contains(failures, kind) {
		r.refuse(p.value.at, "unknown kind of failure %s%s", quote(kind), r.hint(kind, failures))
	}
	return schemas.Failure(cmp.Or(kind, "unknown"))
}

// condition compiles the "if" of an entry.
func (r *routeReader) condition(entry *route, p pair) {
	if entry.Condition = strings.TrimSpace(r.filled(p)); entry.Condition == "" {
		return
	}
	in := scope{role: entry.From, route: entry, meta: metatype.Anything}
	if i, ok := r.file.index[entry.From]; entry.Catch != "" {
		in.meta = nil
	} else if ok {
		in.meta = r.file.plans[i].meta
	} else if entry.From == schemas.START {
		in.meta = r.typeOfSchema(startSchema)
	}
	entry.when = r.expression("condition", entry.Condition, p.value.at, in)
	if t := entry.when.result; t.Kind != metatype.Boolean && t.Kind != metatype.Any {
		r.refuse(p.value.at, "condition %s is %s, not boolean; compare it with something", quote(entry.Condition), t)
	}
}

func (r *routeReader) outcome(from string, entry *node, keys keySet) schemas.Edge {
	next := schemas.Edge{From: from}
	to, hasTo := keys.found["to"]
	fail, hasFail := keys.found["fail"]
	if hasTo {
		next.To = r.target(to.value)
	}
	if hasFail {
		next.Fail = strings.TrimSpace(r.filled(fail))
		r.warnOfPlaceholders(fail.value, `a "fail" message is kept as it is written`)
	}
	if hasTo && hasFail {
		r.refuse(fail.at, `a route has both "to" and "fail"; keep one`)
	}
	if keys.lacks("to") && keys.lacks("fail") {
		r.refuse(entry.at, `a route needs "to" with a role or END, or "fail" with a message`)
	}
	r.vague = r.vague || !hasTo && !hasFail
	return next
}

func (r *routeReader) target(n *node) string {
	name, ok := r.text(n, `"to"`)
	switch to := wireName(name); {
	case !ok:
		r.vague = true
	case to == schemas.START:
		r.refuse(n.at, "a route cannot lead back to START; name a role or END")
		r.vague = true
	case to != schemas.END:
		r.known(n.at, name, "END")
	}
	return wireName(name)
}

// paths refuses what a thread could not leave or could not reach.
func (r *routeReader) paths(section position) {
	routes := r.file.routes
	if _, ok := routes[schemas.START]; !ok {
		r.refuse(section, "there is no route from START; add START: and the first role")
		r.vague = true
	}
	r.routed[schemas.START] = true
	for queue := []string{schemas.START}; len(queue) > 0; queue = queue[1:] {
		for _, next := range routes[queue[0]] {
			if next.To != "" && !r.routed[next.To] {
				r.routed[next.To] = true
				queue = append(queue, next.To)
			}
		}
	}
	for i, role := range r.file.Roles {
		// A member whose group is unreachable is reported with that group.
		entries, name, at := routes[role.Name], quote(role.Name), r.file.plans[i].at
		aside := !r.routed[role.Name] && (len(r.groupsOf[role.Name]) > 0 || role.Name == r.file.finally)
		if _, ok := routes[role.Name]; !ok && !aside && (r.routed[role.Name] || !r.vagueRoles) {
			r.refuse(at, "role %s has no route; under routes, say which role or END comes after it", name)
		}
		switch {
		case r.vague, r.routed[role.Name]:
		case !aside:
			r.refuse(at, "role %s is unreachable from START; add a route to it, or remove it", name)
		case len(entries) > 1 || len(entries) == 1 && entries[0].To != schemas.END:
			r.refuse(entries[0].at, "no route leads to role %s, which runs only in a group or at the end, so these are never tried; remove them", name)
		}
	}
	if !r.routed[schemas.END] && !r.vague {
		r.refuse(section, "END is unreachable from START, so no thread could complete; add a route to END")
	}
}
