package roles

import (
	"fmt"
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

// Unbounded names the first part of a file that no access level bounds, or returns "". Such is a
// program, a URL, another worker, or an agent whose environment the file sets, which can name
// code to load. A group or a child workflow does only what its own roles do.
func Unbounded(f *file.File) string {
	for _, role := range f.Roles {
		program := slices.ContainsFunc(role.Agents(), func(spec string) bool { return strings.HasPrefix(spec, "exec:") })
		if role.Kind.Dispatched() && (role.Kind != schemas.RoleAgent || program || role.HasEnv) {
			return fmt.Sprintf("role %q", role.Name)
		}
	}
	if len(f.Workspace.Setup) > 0 {
		return "the workspace's setup"
	}
	return ""
}
