package decide

import (
	"slices"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/schemas"
)

// Workspace returns what a thread of w gets if its start does not say: schemas.WorkspaceGit
// or schemas.WorkspaceNone, or "" if that is up to the workers of a script.
func (w Workflow) Workspace(onServices bool) string {
	if w.File != nil && w.File.Workspace.Mode != "" {
		return w.File.Workspace.Mode
	}
	edits := func(role file.Role) bool { return role.HasCodingAgent() && role.Access != "read" }
	mode := schemas.WorkspaceNone
	for _, one := range append(w.Descendants(), w) {
		if f := one.File; f != nil && (f.Workspace.Mode == schemas.WorkspaceGit || f.Workspace.Mode == "" && onServices && slices.ContainsFunc(f.Roles, edits)) {
			return schemas.WorkspaceGit
		}
		if one.script != nil && onServices {
			mode = ""
		}
	}
	return mode
}
