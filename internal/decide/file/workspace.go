package file

import "slices"

var workspaceModes = []string{"git", "none"}

// A Workspace is a file's workspace key.
type Workspace struct {
	// Mode is "git", "none", or empty if the file does not say.
	Mode string
	// Setup is the command for each new copy, with ${dir} replaced. It is part of
	// the Runs of every role that a worker takes from the file.
	Setup []string
}

func (r *reader) workspace(n *node) Workspace {
	switch {
	case n.kind == mapping:
		w := Workspace{Mode: "git"}
		if p, ok := r.keys(n, "workspace", "setup").found["setup"]; ok {
			w.Setup, r.setup = r.argv(p), p.value.canonical()
		}
		return w
	case n.kind != str:
		r.refuse(n.at, "workspace must be git, none, or a mapping such as {setup: [npm, ci]}, but is %s", n.describe())
	case !slices.Contains(workspaceModes, n.text):
		r.refuse(n.at, "unknown workspace %s%s", quote(n.text), r.hint(n.text, workspaceModes))
	}
	return Workspace{Mode: n.text}
}
