package decide

import (
	"cmp"
	"slices"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/schemas"
)

// Effect says how a role may act outside its thread's files, or returns "". Access is the
// level that the user gave for all roles, if any.
func Effect(role file.Role, access string) string {
	switch {
	case role.Kind == schemas.RoleHTTP:
		return "sends an HTTP request"
	case role.Kind == schemas.RoleAgent && cmp.Or(role.Access, access) == "full" && cmp.Or(access, "full") == "full":
		return "has full access"
	}
	return ""
}

// Reach returns a role of w's file, and every role that a step of it may run: its members,
// and the roles of its child workflows. A script's calls are one agent role.
func (w Workflow) Reach(name string) (roles []file.Role) {
	role, ok := w.File.Role(name)
	if !ok {
		return nil
	}
	roles = append(roles, role)
	for _, member := range role.Members {
		roles = append(roles, w.Reach(member)...)
	}
	for keys, i := []string{role.Workflow}, 0; i < len(keys); i++ {
		child, ok := w.children[keys[i]]
		if !ok {
			continue
		} else if child.File == nil {
			roles = append(roles, file.Role{Name: child.Name, Kind: schemas.RoleAgent, Agent: "claude"})
			continue
		}
		for _, inner := range child.File.Roles {
			if roles = append(roles, inner); !slices.Contains(keys, inner.Workflow) {
				keys = append(keys, inner.Workflow)
			}
		}
	}
	return roles
}
