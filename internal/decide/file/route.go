package file

import (
	"strings"

	"github.com/rondo/rondo/schemas"
)

// A route is one entry of a role's routes.
type route struct {
	schemas.Edge
	when *condition // nil on the last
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

// A routeReader reads the routes section.
type routeReader struct {
	*reader
	// names is nil if the roles could not be read; any name then passes.
	names []string
	// vague is set when some route leads nobody knows where, so that nothing can
	// be called unreachable.
	vague bool
}

func (r *reader) routes(section pair, rolesKnown bool) {
	n := section.value
	if n.kind != mapping {
		r.refuse(n.at, "routes must map START and each role to what comes next, as in START: coder, but is %s", n.describe())
		return
	}
	rr := routeReader{reader: r, vague: !rolesKnown}
	if rolesKnown {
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

func (r *routeReader) entries(from string, p pair) []route {
	n := p.value
	items := n.items
	switch {
	case n.scalar():
		return []route{{Edge: schemas.Edge{From: from, To: r.target(n)}}}
	case n.kind == mapping:
		items = []*node{n}
	case len(items) == 0:
		r.refuse(n.at, "%s has no route; name a role or END, or list entries such as {if: meta.ok, to: END}", quote(p.key))
		r.vague = true
	}
	var routes []route
	always := 0 // the line of an entry with no condition
	for i, item := range items {
		if item.kind != mapping {
			r.refuse(item.at, "an entry must be a mapping, such as {to: END}, but is %s", item.describe())
			r.vague = true
			continue
		}
		if always > 0 {
			r.refuse(item.at, `this entry is never tried, since the one on line %d has no "if"; give that one a condition, or put it last`, always)
		}
		keys := r.keys(item, "a route", "if", "to", "fail")
		next := route{Edge: r.outcome(from, item, keys)}
		if when, ok := keys.found["if"]; ok {
			next.Condition = strings.TrimSpace(r.filled(when))
			if next.when = r.condition(next.Edge, when.value.at); i == len(items)-1 && always == 0 {
				r.refuse(when.at, `the last route of %s has an "if", so none may match; add an entry without one, such as {to: END} or {fail: MESSAGE}`, quote(p.key))
				r.vague = true
			}
		} else if keys.lacks("if") && always == 0 && (next.To != "" || next.Fail != "") {
			always = item.at.line
		}
		routes = append(routes, next)
	}
	return routes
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
	reached := map[string]bool{schemas.START: true}
	for queue := []string{schemas.START}; len(queue) > 0; queue = queue[1:] {
		for _, next := range routes[queue[0]] {
			if next.To != "" && !reached[next.To] {
				reached[next.To] = true
				queue = append(queue, next.To)
			}
		}
	}
	for i, role := range r.file.Roles {
		if _, ok := routes[role.Name]; !ok {
			r.refuse(r.declared[i].at, "role %s has no route; under routes, say which role or END comes after it", quote(role.Name))
		}
		if !reached[role.Name] && !r.vague {
			r.refuse(r.declared[i].at, "role %s is unreachable from START; add a route to it, or remove it", quote(role.Name))
		}
	}
	if !reached[schemas.END] && !r.vague {
		r.refuse(section, "END is unreachable from START, so no thread could complete; add a route to END")
	}
}
