package file

import (
	"encoding/json"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/schemas"
)

var (
	methods = []string{"GET", "POST", "PUT", "PATCH", "DELETE"}

	envMark    = regexp.MustCompile(`\$\{env\.[A-Za-z_][A-Za-z0-9_]*\}`)
	headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
)

// An invocation has the keys that a worker fills in from its own file.
type invocation struct {
	env, headers []named
	cwd, url     *template
	body         *formula
	// reads has the roles whose part of last or runs these read.
	reads []string
}

type named struct {
	name  string
	value *template
}

// An Invocation is a role's env, cwd and http keys, filled in for one step. In their
// written parts, ${env.NAME} is still to be replaced.
type Invocation struct {
	Env     map[string]Parts
	Cwd     string
	URL     Parts
	Headers map[string]Parts
	// Body is nil if the role has none.
	Body json.RawMessage
}

// Invocation fills in what a worker takes from its own file.
func (f *File) Invocation(role string, facts *schemas.Facts) (out Invocation, err error) {
	i, ok := f.index[role]
	if !ok {
		return out, f.errNoRole(role)
	}
	in, v := f.plans[i].invocation, f.evaluate(facts)
	fill := func(t *template) (parts Parts) {
		if t != nil && err == nil {
			parts, err = v.fill(t)
		}
		return parts
	}
	fillAll := func(templates []named) map[string]Parts {
		all := map[string]Parts{}
		for _, t := range templates {
			all[t.name] = fill(t.value)
		}
		return all
	}
	out.Env, out.Cwd, out.URL, out.Headers = fillAll(in.env), fill(in.cwd).String(), fill(in.url), fillAll(in.headers)
	if in.body != nil && err == nil {
		out.Body, err = v.json(in.body)
	}
	return out, err
}

func (r *reader) invocation(role *Role, plan *plan, keys map[string]pair) {
	if p, ok := keys["env"]; ok {
		plan.env = r.variables(p.value, plan.scope)
		role.HasEnv = len(plan.env) > 0
	}
	if p, ok := keys["cwd"]; ok {
		plan.cwd = r.cwd(p, plan.scope)
	}
	if role.Kind == schemas.RoleHTTP {
		r.http(keys["http"].value, &role.HTTP, plan)
	}
	all := slices.Concat(plan.cwd.expressions(), plan.url.expressions(), plan.body.expressions())
	for _, t := range slices.Concat(plan.env, plan.headers) {
		all = append(all, t.value.expressions()...)
	}
	read := map[string]bool{}
	for _, e := range all {
		for _, p := range e.reads {
			for _, name := range r.file.rolesRead(p) {
				read[name] = true
			}
		}
	}
	plan.reads = slices.Sorted(maps.Keys(read))
}

func (r *reader) variables(n *node, in scope) (env []named) {
	if n.kind != mapping && n.kind != null {
		r.refuse(n.at, `env must map each variable to its value, as in VERSION: "{{ inputs.version }}", but is %s`, n.describe())
	}
	for _, p := range n.pairs {
		key := "env " + p.key
		if !identifier.MatchString(p.key) {
			r.refuse(p.at, "%s cannot be the name of a variable; use letters, digits and _", quote(p.key))
		}
		value, _ := r.text(p.value, key)
		t := r.template(key, value, p.value.at, in)
		r.onlyEnv("env", t, dirMark)
		for i, written := range t.written {
			t.written[i] = r.word(t.at, written)
		}
		env = append(env, named{p.key, t})
	}
	return env
}

func (r *reader) cwd(p pair, in scope) *template {
	t := r.template("cwd", r.filled(p), p.value.at, in)
	// A value is checked when it is known.
	if written := strings.Join(t.written, "x"); written != "" && (!filepath.IsLocal(written) || strings.HasPrefix(written, "~") || anyMark.MatchString(written)) {
		r.refuse(t.at, "cwd %s must be a folder within the role's own, such as packages/api", quote(p.value.text))
	}
	return t
}

func (r *reader) http(n *node, h *HTTP, plan *plan) {
	if n.kind != mapping {
		r.refuse(n.at, "http must be a mapping, such as {url: https://example.com/review}, but is %s", n.describe())
		return
	}
	keys := r.keys(n, "http", "url", "headers", "method", "body")
	if p, ok := keys.found["url"]; ok {
		h.URL = r.filled(p)
		plan.url = r.url(h.URL, p.value.at, plan.scope)
	} else if keys.lacks("url") {
		r.refuse(n.at, `http has no "url"; add one`)
	}
	if p, ok := keys.found["method"]; ok {
		if h.Method = strings.ToUpper(r.filled(p)); h.Method != "" && !slices.Contains(methods, h.Method) {
			r.refuse(p.value.at, "unknown method %s%s", quote(p.value.text), r.hint(h.Method, methods))
		}
	}
	if p, ok := keys.found["body"]; ok && h.Method == "GET" {
		r.refuse(p.at, "a GET has no body; put the values in the url, or choose another method")
	} else if ok {
		plan.body = r.formula("body", p.value, plan.scope)
	}
	if p, ok := keys.found["headers"]; ok && p.value.kind != null {
		plan.headers = r.headers(p.value, plan.scope)
	}
}

func (r *reader) url(source string, at position, in scope) *template {
	t := r.template("url", source, at, in)
	switch {
	case source == "" || !r.onlyEnv("http", t, ""):
	case len(t.values) > 0 && !endsHost(t.written[0]):
		r.refuse(at, "a value cannot choose the server, which gets the role's headers; put {{ }} after the / that ends the host, or use ${env.NAME}")
	case !plausibleURL(strings.Join(t.written, "x")):
		r.refuse(at, "url %s is not a URL that begins with http:// or https:// and a host", quote(source))
	}
	return t
}

func (r *reader) headers(n *node, in scope) (headers []named) {
	if n.kind != mapping {
		r.refuse(n.at, "headers must map each name to its value, but is %s", n.describe())
	}
	seen := map[string]bool{}
	for _, header := range n.pairs {
		value, _ := r.text(header.value, "header "+quote(header.key))
		t := r.template("header "+header.key, strings.TrimSpace(value), header.value.at, in)
		switch lower := strings.ToLower(header.key); {
		case !headerName.MatchString(header.key):
			r.refuse(header.at, "%s cannot be the name of a header; use letters, digits and hyphens", quote(header.key))
		case seen[lower]:
			r.refuse(header.at, "duplicate header %s, since case does not count; remove one", quote(header.key))
		case strings.ContainsAny(strings.Join(t.written, ""), "\r\n\x00"):
			r.refuse(t.at, "header %s has a line break or NUL; put it on one line", quote(header.key))
		case lower == "host" && len(t.values) > 0:
			r.refuse(t.at, "a value cannot choose the server, which gets the role's headers; write the host, or use ${env.NAME}")
		default:
			seen[lower] = true
			r.onlyEnv("http", t, "")
		}
		headers = append(headers, named{header.key, t})
	}
	return headers
}

// onlyEnv refuses any ${...} in t but ${env.NAME} and one other.
func (r *reader) onlyEnv(key string, t *template, other string) bool {
	for _, written := range t.written {
		if mark := anyMark.FindString(strings.ReplaceAll(envMark.ReplaceAllString(written, ""), other, "")); mark != "" {
			r.refuse(t.at, "%s is not replaced in %s; for a variable of the worker's environment write ${env.NAME}", quote(mark), key)
			return false
		}
	}
	return true
}

// endsHost reports whether the beginning of a URL goes past its host.
func endsHost(beginning string) bool {
	if scheme, rest, ok := strings.Cut(beginning, "://"); ok && !strings.ContainsAny(scheme, "/?#") {
		beginning = rest
	}
	return strings.IndexAny(beginning, "/?#") > 0
}

// plausibleURL judges only the part of s that no variable can change.
func plausibleURL(s string) bool {
	if fixed, _, variable := strings.Cut(strings.ToLower(s), "${"); variable {
		return slices.ContainsFunc([]string{"http://", "https://"}, func(scheme string) bool {
			return strings.HasPrefix(fixed, scheme) || strings.HasPrefix(scheme, fixed)
		})
	}
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}
