// Package file reads workflow files and moderates their threads.
//
// The format is described in docs/workflow-files.md.
package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// ErrNotMapping is wrapped by the error for text that no version of the format
// could accept.
var ErrNotMapping = errors.New("a workflow file is a mapping")

// ErrNoChildren is what a Finder returns for text that was not read from a file.
var ErrNoChildren = errors.New("this text comes from no file, so it can name no other; save both, and start it by its path")

// A File is a workflow file in which no mistake was found. It is safe for
// concurrent use as long as nobody changes it.
type File struct {
	Name        string
	Description string
	// Path is the path that was given to Parse.
	Path string
	// Source is the file as UTF-8 with "\n" line ends.
	Source string
	// Redacted is the text to pin: Source without the literal urls and secrets of its triggers
	// and notices. RepeatsSecret says that it still has one elsewhere, such as in a comment.
	Redacted      string
	RepeatsSecret bool
	// Workspace says whether the file's threads have files of their own.
	Workspace Workspace
	// Triggers and Notify take effect once the file is registered.
	Triggers []*Trigger
	Notify   []Notify
	// Roles are in the order of the file.
	Roles []Role
	// InputSchema is the JSON Schema of the inputs, or empty if there are none.
	InputSchema string
	// Warnings point at what is allowed, but may not do what was meant.
	Warnings []string

	index   map[string]int // into Roles and plans
	plans   []*plan
	edges   []schemas.Edge
	routes  map[string][]*route
	finally string
	output  *formula

	// These are the types of the variables.
	inputs, last, runs *metatype.Type
	defaults           map[string]json.RawMessage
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
	// Prompt has {{ }} to fill in if Template is set.
	Prompt   string
	Template bool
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
	// HasEnv says that the role sets variables for its program.
	HasEnv bool
	// Members are the roles of an all.
	Members []string
	// Workflow is the key of a child workflow; see Finder.
	Workflow string
	Event    string
	Sleep    time.Duration
	// Each is the role's list as it is written, or empty. Concurrency is 0 for the default.
	Each                  string
	Concurrency, Tolerate int
	// Runs stands for the keys that say what runs, as they are written.
	Runs schemas.Runs
	// Schema is the JSON Schema of the meta of one step, or empty if it declares none.
	Schema string
	// Attempts is at least 1.
	Attempts int
	// Timeout bounds each attempt; zero means none.
	Timeout time.Duration
}

// HTTP is an http role's url as it is written, and its method, which may be empty.
// File.Invocation has the rest.
type HTTP struct{ URL, Method string }

// Parse checks and compiles the text of a workflow file that names no other. It reads
// no file: path serves for positions and ${dir}. Its error has a line for each mistake,
// in the order of the file.
func Parse(path, source string) (*File, error) {
	return ParseWith(path, source, func(string) (*File, error) { return nil, ErrNoChildren })
}

// ParseWith is Parse for a file whose children are got from find.
func ParseWith(path, source string, find Finder) (*File, error) {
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
	r := newReader(&File{
		Path: path, Source: source, index: map[string]int{}, routes: map[string][]*route{},
		inputs: metatype.NewObject(), last: metatype.Anything, runs: metatype.Anything,
	})
	r.dir, r.find = dir, find
	if root := r.document(); root != nil {
		r.workflow(root)
		r.redact(root)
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

// MetaType returns the type of the meta of one step of a role: for an each, of one item.
func (f *File) MetaType(role string) *metatype.Type { return f.plans[f.index[role]].own }

// ItemType returns the type of a role's item, or nil if it has none.
func (f *File) ItemType(role string) *metatype.Type { return f.plans[f.index[role]].scope.item }

// OutputType returns the type of the output, which has no fields if there is none.
func (f *File) OutputType() *metatype.Type {
	if f.output == nil {
		return metatype.NewObject()
	}
	return f.output.result
}

// A reader builds a File, and goes on after a mistake to find the others.
type reader struct {
	file       *File
	dir        string
	find       Finder
	mistakes   []mistake
	inChildren []*mistakes
	// vague is set when a role's name or a route was refused, so that nothing can be
	// called unreachable.
	vague bool

	// setup is the workspace's setup command as it is written.
	setup string
	// roleKeys has every role's name before the roles are read, and then its keys.
	roleKeys map[string]map[string]pair
	// groupsOf has, for a member, the groups that name it.
	groupsOf map[string][]string
	// routed has the roles that a route can lead to.
	routed map[string]bool

	checker     *checker
	schemaTypes map[string]*metatype.Type
	// unguarded has, by role, the expressions that need it to have spoken.
	unguarded map[string][]*expression
	// literals are the settings that are no variables.
	literals []*node
}

func newReader(f *File) *reader {
	return &reader{
		file: f, roleKeys: map[string]map[string]pair{}, groupsOf: map[string][]string{}, routed: map[string]bool{},
		schemaTypes: map[string]*metatype.Type{}, unguarded: map[string][]*expression{},
	}
}

func (r *reader) workflow(root *node) {
	if root.kind != mapping {
		r.refuse(root.at, "%w with name, roles and routes, but this is %s", ErrNotMapping, root.describe())
		return
	}
	keys := r.keys(root, "the workflow", "name", "description", "workspace", "inputs", "roles", "routes", "finally", "output", "triggers", "notify", "$schema")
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
	if p, ok := keys.found["inputs"]; ok {
		r.inputs(p.value)
	} else if !keys.lacks("inputs") {
		r.file.inputs = metatype.Anything
	}
	r.logic(keys)
	if p, ok := keys.found["triggers"]; ok {
		r.triggers(p)
	}
	if p, ok := keys.found["notify"]; ok {
		r.notify(p)
	}
}

// logic reads the roles and all that refers to them. Expressions come after the types that they read.
func (r *reader) logic(keys keySet) {
	roles, ok := keys.found["roles"]
	known := ok && r.roles(roles.value)
	if known {
		r.groups()
	}
	if p, ok := keys.found["finally"]; ok && known {
		r.file.finally = r.roleName(p.value, "finally")
	} else if !ok && !keys.lacks("finally") {
		r.vague = true
	}
	if p, ok := keys.found["routes"]; ok {
		r.routes(p, known)
	}
	if !known {
		return
	}
	for i := range r.file.Roles {
		r.compileRole(i)
		r.checkSees(&r.file.Roles[i])
	}
	if p, ok := keys.found["output"]; ok && p.value.kind == mapping {
		r.file.output = r.formula("output", p.value, scope{role: schemas.END})
	} else if ok && p.value.kind != null {
		r.refuse(p.value.at, "output must map each field to a CEL expression, as in ok: last.tests.ok, but is %s", p.value.describe())
	}
	r.refuseUnguarded()
}
