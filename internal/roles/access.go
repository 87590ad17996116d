package roles

import (
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/schemas"
)

// The levels of access, as flags and files name them.
const (
	Read  = "read"
	Write = "write"
	Full  = "full"
)

// Accesses lists the levels from the lowest up.
var Accesses = []string{Read, Write, Full}

// LowerAccess returns the lower of two levels, or if one is empty, the other.
func LowerAccess(a, b string) string {
	if a == "" || b != "" && slices.Index(Accesses, b) < slices.Index(Accesses, a) {
		return b
	}
	return a
}

// ObeysAccess reports whether an access level bounds what a role can do. It does not bound a
// program, a URL or another worker, nor an agent whose environment the file sets, which can
// name code to load. A group or a child workflow does only what its own roles do.
func ObeysAccess(role file.Role) bool {
	program := slices.ContainsFunc(role.Agents(), func(spec string) bool { return strings.HasPrefix(spec, "exec:") })
	return !role.Kind.Dispatched() || role.Kind == schemas.RoleAgent && !program && !role.HasEnv
}
