package file

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/schemas"
)

var (
	kindKeys = []string{"run", "check", "agent", "http", "human"}
	roleKeys = append(slices.Clip(kindKeys), "prompt", "access", "meta", "attempts", "timeout", "sees", "session", "pool")
	// runsKeys say what runs and with what rights. A worker takes them from its own file.
	runsKeys = []string{"run", "check", "agent", "http", "access"}
	accesses = []string{"read", "write", "full"}

	// unsuited gives, for each kind, the keys that it would ignore, and why.
	unsuited = map[schemas.RoleKind]map[string]string{
		schemas.RoleCheck: {
			"prompt": "a check reads no input",
			"sees":   "a check reads no input",
			"meta":   "a check's meta is always {ok, exitCode}",
		},
		schemas.RoleHuman: {
			"attempts": "a person is asked until the answer fits",
			"sees":     "a person can read the whole thread",
			"pool":     "a person takes no worker",
			"timeout":  "a person may take any time",
		},
	}
)

// roles reports whether it learnt the names of the roles.
func (r *reader) roles(n *node) bool {
	if n.kind != mapping {
		r.refuse(n.at, "roles must map each role's name to its keys, as in tests: {check: [make, test]}, but is %s", n.describe())
		return false
	}
	r.names = map[string]bool{}
	for _, p := range n.pairs {
		r.names[p.key] = true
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
			role, badMeta := r.role(p.key, p.value)
			r.file.index[p.key] = len(r.file.Roles)
			r.file.Roles = append(r.file.Roles, role)
			r.declared = append(r.declared, declared{p.at, badMeta})
		}
	}
	return true
}

func (r *reader) role(name string, n *node) (role Role, badMeta bool) {
	role = Role{Name: name, Kind: schemas.RoleRemote, Attempts: 1}
	owner := "role " + quote(name)
	if n.kind != mapping && n.kind != null {
		r.refuse(n.at, "%s must be a mapping, such as {run: [program]} or {agent: claude}, but is %s", owner, n.describe())
		return role, true
	}
	keys := r.keys(n, owner, roleKeys...)
	badMeta = slices.Contains(keys.misspelt, "meta") || slices.Contains(keys.misspelt, "check")
	for _, p := range n.pairs {
		if slices.Contains(kindKeys, p.key) && !r.roleKind(&role, owner, p) {
			badMeta = true
		}
	}
	runs := map[string]string{}
	for _, p := range n.pairs {
		if slices.Contains(runsKeys, p.key) {
			runs[p.key] = p.value.canonical()
		}
		if why, ok := unsuited[role.Kind][p.key]; ok {
			r.refuse(p.at, "%s cannot have %q, since %s; remove it", owner, p.key, why)
			continue
		}
		switch p.key {
		case "prompt":
			role.Prompt, _ = r.text(p.value, "prompt")
		case "access":
			role.Access = r.filled(p)
			if keys.lacks("agent") {
				r.refuse(p.at, `%s cannot have "access", which limits an agent role only; remove it`, owner)
			} else if role.Access != "" && !slices.Contains(accesses, role.Access) {
				r.refuse(p.value.at, "unknown access %s%s", quote(role.Access), r.hint(role.Access, accesses))
			}
		case "meta":
			before := len(r.mistakes)
			role.Schema = r.meta(p.value)
			badMeta = badMeta || len(r.mistakes) > before
		case "attempts":
			role.Attempts = r.attempts(p.value)
		case "timeout":
			role.Timeout = r.timeout(p.value)
		case "sees":
			role.Sees = r.roleNames(p)
		case "session":
			if role.Session = r.boolean(p); role.Session && !role.HasCodingAgent() && !slices.Contains(keys.misspelt, "agent") {
				r.refuse(p.at, `%s cannot have "session", since only a coding agent (%s) keeps one; remove it`, owner, strings.Join(codingAgents, ", "))
			}
		case "pool":
			role.Pool = strings.TrimSpace(r.filled(p))
		}
	}
	if len(runs) > 0 {
		runs["setup"] = r.setup
	}
	role.Runs = schemas.NewRuns(runs)
	return role, badMeta
}

// roleKind reports false if the role has a kind already.
func (r *reader) roleKind(role *Role, owner string, p pair) bool {
	switch kind := schemas.RoleKind(p.key); {
	case kind == schemas.RoleHuman && p.value.kind != boolean:
		r.refuse(p.value.at, "human must be true or false, but is %s; a question goes in prompt", p.value.describe())
	case kind == schemas.RoleHuman && !p.value.isTrue():
	case role.Kind != schemas.RoleRemote:
		r.refuse(p.at, "%s has both %q and %q; keep one, or make two roles", owner, role.Kind, kind)
		return false
	default:
		switch role.Kind = kind; kind {
		case schemas.RoleRun:
			role.Argv = r.argv(p)
		case schemas.RoleCheck:
			role.Argv, role.Schema = r.argv(p), checkSchema
		case schemas.RoleAgent:
			role.Agent, role.Fallbacks = r.agents(p)
		case schemas.RoleHTTP:
			role.HTTP = r.http(p.value)
		}
	}
	return true
}

// roleNames reads a list of different roles. It never returns nil.
func (r *reader) roleNames(p pair) []string {
	names, seen := []string{}, map[string]bool{}
	if p.value.kind != list {
		r.refuse(p.value.at, "%s must be a list of roles, such as [coder, tests], but is %s", p.key, p.value.describe())
	}
	for _, item := range p.value.items {
		switch name, ok := r.text(item, "each role of "+p.key); {
		case !ok, r.full():
		case !r.names[name]:
			r.refuse(item.at, "unknown role %s%s", quote(name), r.hint(name, slices.Sorted(maps.Keys(r.names))))
		case seen[name]:
			r.refuse(item.at, "%s names role %s twice; remove one", p.key, quote(name))
		default:
			names, seen[name] = append(names, name), true
		}
	}
	return names
}

func (r *reader) attempts(n *node) int {
	f, err := strconv.ParseFloat(jsonNumber(n.text), 64)
	if n.kind != number || err != nil || f < 1 || f > math.MaxInt32 || f != math.Trunc(f) {
		r.refuse(n.at, "attempts must be a whole number from 1, such as 3, but is %s", n.describe())
		return 1
	}
	return int(f)
}

func (r *reader) timeout(n *node) time.Duration {
	d, err := time.ParseDuration(n.text)
	switch {
	case err == nil && d < time.Millisecond:
		r.refuse(n.at, "timeout must be at least 1ms, but is %s; leave it out for none", n.text)
	case err != nil && n.kind == number:
		r.refuse(n.at, "timeout %s has no unit; write it as %[1]ss or %[1]sm", n.describe())
	case err != nil:
		r.refuse(n.at, "timeout must be a duration such as 90s, 10m or 1h30m, but is %s", n.describe())
	}
	return d
}
