// Package file reads workflow files and moderates their threads.
//
// The format is described in docs/workflow-files.md.
package file

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// ErrNotMapping is wrapped by the error for text that no version of the format
// could accept.
var ErrNotMapping = errors.New("a workflow file is a mapping")

// A File is a workflow file in which no mistake was found. It is safe for
// concurrent use as long as nobody changes it.
type File struct {
	Name        string
	Description string
	// Path is the path that was given to Parse.
	Path string
	// Source is the file as UTF-8 with "\n" line ends: the text to pin.
	Source string
	// Workspace says whether the file's threads have files of their own.
	Workspace Workspace
	// Roles are in the order of the file.
	Roles []Role

	index  map[string]int // into Roles
	edges  []schemas.Edge
	routes map[string][]route
}

// A Role is one entry under roles.
type Role struct {
	Name string
	Kind schemas.RoleKind
	// Argv is the command of a run or check role, with ${dir} replaced.
	Argv []string
	// Agent is an agent role's SPEC, with ${dir} replaced.
	Agent string
	// Fallbacks are the SPECs after the first, where agent is a list.
	Fallbacks []string
	Prompt    string
	// Sees names the roles whose newest messages the role gets, after the first
	// message. If it is nil, and not just empty, the role gets the whole chain.
	Sees []string
	// Session says that a coding agent goes on with its own conversation.
	Session bool
	// Pool is what the role's steps count against, if the file says.
	Pool string
	// Access is "read", "write", "full", or empty for the worker's default.
	Access string
	HTTP   HTTP
	// Runs stands for the keys that say what runs, as they are written.
	Runs schemas.Runs
	// Schema is the JSON Schema of the role's meta, or empty if it declares none.
	Schema string
	// Attempts is at least 1.
	Attempts int
	// Timeout bounds each attempt; zero means none.
	Timeout time.Duration
}

// HTTP says where an http role posts. ${env.NAME} is left for the worker to
// fill in, so that no secret is pinned to a thread.
type HTTP struct {
	URL     string
	Headers map[string]string
}

// Parse checks and compiles the text of a workflow file. It reads no file: path
// serves for positions and ${dir}. Its error has a line for each mistake, in the
// order of the file.
func Parse(path, source string) (*File, error) {
	if len(source) > schemas.MaxSource {
		return nil, fmt.Errorf("%s: the file is %w of %d MiB", path, schemas.ErrLimit, schemas.MaxSource>>20)
	}
	source, err := text.Decode(path, []byte(source))
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: finding its folder: %w", path, err)
	}
	r := &reader{dir: dir, checkers: map[string]*checker{}, file: &File{
		Path: path, Source: source, index: map[string]int{}, routes: map[string][]route{},
	}}
	if root := r.document(); root != nil {
		r.workflow(root)
	}
	if len(r.mistakes) > 0 {
		return nil, r.joinMistakes()
	}
	return r.file, nil
}

// Role returns the role of that name, if there is one.
func (f *File) Role(name string) (Role, bool) {
	i, ok := f.index[name]
	if !ok {
		return Role{}, false
	}
	return f.Roles[i], true
}

// A reader builds a File, and goes on after a mistake to find the others.
type reader struct {
	file     *File
	dir      string
	mistakes []mistake
	// declared holds, for each of file.Roles, what only checking needs.
	declared []declared
	checkers map[string]*checker // by schema
	// names holds every role's name before the roles are read.
	names map[string]bool
	// setup is the workspace's setup command as it is written.
	setup string
}

type declared struct {
	at position
	// badMeta keeps one mistake in meta from showing again in every condition.
	badMeta bool
}

func (r *reader) workflow(root *node) {
	if root.kind != mapping {
		r.refuse(root.at, "%w with name, roles and routes, but this is %s", ErrNotMapping, root.describe())
		return
	}
	keys := r.keys(root, "the workflow", "name", "description", "workspace", "roles", "routes", "$schema")
	for _, need := range [][2]string{
		{"name", "name: review"}, {"roles", "roles: {tests: {check: [make, test]}}"}, {"routes", "routes: {START: tests, tests: END}"},
	} {
		if keys.lacks(need[0]) {
			r.refuse(root.at, "the workflow has no %q; add one, such as %s", need[0], need[1])
		}
	}
	if p, ok := keys.found["name"]; ok {
		r.file.Name = r.filled(p)
	}
	if p, ok := keys.found["description"]; ok && p.value.kind != null {
		r.file.Description, _ = r.text(p.value, "description")
	}
	if p, ok := keys.found["workspace"]; ok {
		r.file.Workspace = r.workspace(p.value)
	}
	roles, ok := keys.found["roles"]
	known := ok && r.roles(roles.value)
	if p, ok := keys.found["routes"]; ok {
		r.routes(p, known)
	}
}
