package file

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

const maxEventName = 200 // bytes

var (
	kindKeys = []string{"run", "check", "agent", "http", "human", "all", "workflow", "event", "sleep"}
	roleKeys = append(slices.Clip(kindKeys), "prompt", "template", "access", "meta", "attempts", "timeout", "sees", "session", "pool",
		"env", "cwd", "each", "concurrency", "tolerate", "with")
	// runsKeys say what runs and with what rights. A worker takes them from its own file.
	runsKeys = []string{"run", "check", "agent", "http", "access", "env", "cwd", "session"}
	accesses = []string{"read", "write", "full"}

	// unsuited gives, for each kind, the keys that it would ignore, and why.
	unsuited = map[schemas.RoleKind]map[string]string{
		schemas.RoleCheck: {
			"prompt template sees": "a check reads no input",
			"meta":                 "a check's meta is always {ok, exitCode}",
		},
		schemas.RoleHTTP:   {"env cwd": "it runs no program"},
		schemas.RoleRemote: {"env cwd pool": "this file does not say what plays it"},
		schemas.RoleHuman: {
			"attempts":     "a person is asked until the answer fits",
			"sees":         "a person can read the whole thread",
			"env cwd pool": "a person takes no worker",
		},
		schemas.RoleAll: {"prompt template meta attempts sees env cwd pool": "each of its members has its own"},
		schemas.RoleWorkflow: {
			"env cwd pool": "each role of that workflow has its own",
			"sees":         "a child thread has a chain of its own",
		},
		schemas.RoleEvent: {"prompt template attempts sees env cwd pool": "it only waits for its event"},
		schemas.RoleSleep: {"prompt template meta attempts timeout sees env cwd pool": "it only waits"},
	}
)

// A plan is what is compiled of a role.
type plan struct {
	at position
	// own is the type of the meta of one step, and meta that of the role's message.
	own, meta *metatype.Type
	// scope is that of all its expressions but each.
	scope      scope
	each, with *formula
	template   *template
	child      *File // nil for a script
	// agent is the role's agent as it is written, in this file or in the one that it is taken from.
	agent string
	invocation
}

// roles reports whether it learnt the names of the roles.
func (r *reader) roles(n *node) bool {
	if n.kind != mapping {
		r.refuse(n.at, "roles must map each role's name to its keys, as in tests: {check: [make, test]}, but is %s", n.describe())
		return false
	}
	for _, p := range n.pairs {
		r.roleKeys[p.key] = nil
	}
	for _, p := range n.pairs {
		switch {
		case r.full():
			return false
		case strings.TrimSpace(p.key) == "":
			r.refuse(p.at, "this role's name is empty; give it one")
		case wireName(p.key) == schemas.START, wireName(p.key) == schemas.END:
			r.refuse(p.at, "the name %s is reserved for routes; give this role another", quote(p.key))
		default:
			rr := roleReader{reader: r, Role: Role{Name: p.key, Kind: schemas.RoleRemote, Attempts: 1}, plan: &plan{at: p.at}, owner: "role " + quote(p.key)}
			rr.read(p.value)
			r.file.index[p.key] = len(r.file.Roles)
			r.file.Roles, r.file.plans = append(r.file.Roles, rr.Role), append(r.file.plans, rr.plan)
		}
	}
	return true
}

// A roleReader reads those keys of one role that hold no expression.
type roleReader struct {
	*reader
	Role
	plan  *plan
	owner string
	given keySet
}

func (r *roleReader) read(n *node) {
	if n.kind != mapping && n.kind != null {
		r.refuse(n.at, "%s must be a mapping, such as {run: [program]} or {agent: claude}, but is %s", r.owner, n.describe())
		r.plan.own = metatype.Anything
		return
	}
	r.given = r.keys(n, r.owner, roleKeys...)
	for _, p := range n.pairs {
		if slices.Contains(kindKeys, p.key) {
			r.kind(p)
		}
	}
	unsure := slices.ContainsFunc(r.given.misspelt, func(key string) bool { return slices.Contains(kindKeys, key) })
	runs := map[string]string{}
	for _, p := range n.pairs {
		if why := r.whyUnsuited(p.key); why != "" && !unsure {
			r.refuse(p.at, "%s cannot have %q, since %s; remove it", r.owner, p.key, why)
			delete(r.given.found, p.key)
			continue
		}
		if r.key(p); slices.Contains(runsKeys, p.key) && (p.key != "session" || r.Session) {
			runs[p.key] = p.value.canonical()
		}
	}
	if r.plan.agent != "" {
		runs["agent"] = r.plan.agent
	}
	if len(runs) > 0 {
		runs["setup"] = r.setup
	}
	r.Runs, r.roleKeys[r.Name] = schemas.NewRuns(runs), r.given.found
	// Meta that cannot be known passes for anything, so that one mistake does not show again in every condition.
	if unsure || slices.Contains(r.given.misspelt, "meta") {
		r.plan.own = metatype.Anything
	} else if r.plan.own == nil && r.Kind != schemas.RoleAll {
		r.plan.own = r.typeOfSchema(r.Schema)
	}
}

// typeOfSchema gives equal schemas one type, so that their roles share one environment of CEL's.
func (r *reader) typeOfSchema(schema string) *metatype.Type {
	if r.schemaTypes[schema] == nil {
		r.schemaTypes[schema] = metatype.Of(schema)
	}
	return r.schemaTypes[schema]
}

func (r *roleReader) whyUnsuited(key string) string {
	for keys, why := range unsuited[r.Kind] {
		if slices.Contains(strings.Fields(keys), key) {
			return why
		}
	}
	switch {
	case key == "access" && r.Kind != schemas.RoleAgent:
		return "that limits an agent role only"
	case key == "with" && r.Kind != schemas.RoleWorkflow:
		return `that gives its inputs to a "workflow"`
	case (key == "concurrency" || key == "tolerate") && r.given.lacks("each"):
		return `that is for the items of an "each"`
	case key == "prompt" && !r.given.lacks("template"):
		return `it has a "template"`
	case key == "meta" && r.plan.child != nil:
		return "its meta is the output of that workflow"
	case (key == "env" || key == "cwd") && r.Agent != "" && !slices.ContainsFunc(r.Agents(), isProgram):
		return "a model runs no program"
	}
	return ""
}

func (r *roleReader) key(p pair) {
	switch p.key {
	case "prompt":
		r.Prompt, _ = r.text(p.value, p.key)
		r.warnOfPlaceholders(p.value, `"prompt" is sent as it is written; to fill it in, name it "template"`)
	case "template":
		r.Prompt, r.Template = r.text(p.value, p.key)
	case "access":
		if r.Access = r.filled(p); r.Access != "" && !slices.Contains(accesses, r.Access) {
			r.refuse(p.value.at, "unknown access %s%s", quote(r.Access), r.hint(r.Access, accesses))
		}
	case "meta":
		before := len(r.mistakes)
		if r.Schema = r.fields("meta", p.value, nil); len(r.mistakes) > before {
			r.plan.own = metatype.Anything
		} else if r.Kind == schemas.RoleWorkflow && r.Workflow != "" {
			r.plan.own = nil
		}
	case "attempts":
		r.Attempts = r.count(p, 1)
	case "timeout":
		r.Timeout = r.duration(p)
	case "sees":
		r.Sees = r.roleNames(p)
	case "session":
		if r.Session = r.boolean(p); r.Session && !r.HasCodingAgent() && !slices.Contains(r.given.misspelt, "agent") {
			r.refuse(p.at, `%s cannot have "session", since only a coding agent (%s) keeps one; remove it`, r.owner, strings.Join(codingAgents, ", "))
		}
	case "pool":
		if r.Pool = r.filled(p); r.Pool != "" && schemas.CheckPool(r.Pool) != nil {
			r.refuse(p.value.at, "%w", schemas.CheckPool(r.Pool))
		}
	case "each":
		if r.Each = p.value.json(); p.value.kind == str && p.value.text != "" {
			r.Each = p.value.text
		}
	case "concurrency":
		r.Concurrency = r.count(p, 1)
	case "tolerate":
		r.Tolerate = r.count(p, 0)
	}
}

func (r *roleReader) kind(p pair) {
	switch kind := schemas.RoleKind(p.key); {
	case kind == schemas.RoleHuman && p.value.kind != boolean:
		r.refuse(p.value.at, "human must be true or false, but is %s; a question goes in prompt", p.value.describe())
	case kind == schemas.RoleHuman && !p.value.isTrue():
	case r.Kind != schemas.RoleRemote:
		r.refuse(p.at, "%s has both %q and %q; keep one, or make two roles", r.owner, r.Kind, kind)
		r.plan.own = metatype.Anything
	default:
		switch r.Kind = kind; kind {
		case schemas.RoleRun:
			r.Argv = r.argv(p)
		case schemas.RoleCheck:
			r.Argv, r.Schema = r.argv(p), checkSchema
		case schemas.RoleAgent:
			if p.value.kind == mapping {
				r.agentOfOther(p.value)
			} else {
				r.Agent, r.Fallbacks = r.agents(p)
				r.plan.agent = p.value.canonical()
			}
		case schemas.RoleAll:
			if r.Members = r.roleNames(p); p.value.kind == list && len(p.value.items) == 0 {
				r.refuse(p.value.at, "all has no members; name the roles to run at once")
			}
		case schemas.RoleWorkflow:
			r.child(p)
		case schemas.RoleEvent:
			if r.Event = r.filled(p); len(r.Event) > maxEventName {
				r.refuse(p.value.at, "the name of this event is %w of %d bytes", schemas.ErrLimit, maxEventName)
			}
		case schemas.RoleSleep:
			r.Sleep = r.duration(p)
		default:
		}
	}
}

// compileRole compiles the expressions of a role, once the groups that have it are compiled.
func (r *reader) compileRole(i int) {
	role, plan := &r.file.Roles[i], r.file.plans[i]
	if plan.scope.role != "" {
		return
	}
	keys := r.roleKeys[role.Name]
	plan.scope.role = role.Name
	plan.scope.item = r.outerItem(role.Name)
	if p, ok := keys["each"]; ok {
		plan.each, plan.scope.item = r.each(p.value, plan.scope)
	}
	if role.Template {
		plan.template = r.template("template", role.Prompt, keys["template"].value.at, plan.scope)
	}
	if role.Session && plan.scope.item != nil {
		r.refuse(keys["session"].at, `role %s cannot have "session", since each item is a conversation of its own; remove it`, quote(role.Name))
	}
	if role.Kind == schemas.RoleWorkflow {
		r.with(role, plan, keys)
	}
	r.invocation(role, plan, keys)
}

// roleNames reads a list of different roles. It never returns nil.
func (r *reader) roleNames(p pair) []string {
	names, seen := []string{}, map[string]bool{}
	if p.value.kind != list {
		r.refuse(p.value.at, "%s must be a list of roles, such as [coder, tests], but is %s", p.key, p.value.describe())
	}
	for _, item := range p.value.items {
		if name := r.roleName(item, "each role of "+p.key); seen[name] {
			r.refuse(item.at, "%s names role %s twice; remove one", p.key, quote(name))
		} else if name != "" {
			names, seen[name] = append(names, name), true
		}
	}
	return names
}

// roleName returns "" unless n names a role.
func (r *reader) roleName(n *node, what string) string {
	name, ok := r.text(n, what)
	if _, known := r.roleKeys[name]; known {
		return name
	} else if ok && !r.full() {
		r.refuse(n.at, "unknown role %s%s", quote(name), r.hint(name, slices.Sorted(maps.Keys(r.roleKeys))))
	}
	r.vague = true
	return ""
}

func (r *reader) count(p pair, least int) int {
	n := p.value
	f, err := strconv.ParseFloat(jsonNumber(n.text), 64)
	if n.kind != number || err != nil || f < float64(least) || f > math.MaxInt32 || f != math.Trunc(f) {
		r.refuse(n.at, "%s must be a whole number from %d, such as 3, but is %s", p.key, least, n.describe())
		return least
	}
	return int(f)
}

func (r *reader) duration(p pair) time.Duration {
	n := p.value
	d, ok := text.Duration(n.text)
	switch {
	case ok && d < time.Millisecond:
		r.refuse(n.at, "%s must be at least 1ms, but is %s; leave it out for none", p.key, n.text)
	case !ok && n.kind == number:
		r.refuse(n.at, "%s %s has no unit; write it as %[2]ss or %[2]sm", p.key, n.describe())
	case !ok:
		r.refuse(n.at, "%s must be a duration such as 90s, 10m, 1h30m or 2d, but is %s", p.key, n.describe())
	}
	return d
}
