package decide

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/decide/script"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/textfile"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// A Workflow is something to start: a workflow file or a script that has passed
// its check, or the name of a Go workflow.
type Workflow struct {
	Name string
	// Path and Source are empty for a Go workflow. Source is the text that a thread pins,
	// which lacks the literal urls and secrets of triggers and notices.
	Path, Source string
	// File has the roles that a worker can play. It is nil unless the workflow is
	// a workflow file.
	File *file.File
	// SavedOnly keeps a script, and every fork of its thread, from calling another by
	// its path. Set it for text from someone who may not read this machine's files.
	SavedOnly bool

	script *script.Script
	// children has, by key, all the workflows that it names, directly or not.
	children map[string]Workflow
	// bundle is what a registered workflow was made from.
	bundle *Bundle
}

// Named returns the Go workflow of that name.
func Named(name string) Workflow { return Workflow{Name: name} }

// Load reads and checks the workflow at a path, or the saved workflow of that
// name, with all that it names. If there is neither, the error wraps fs.ErrNotExist.
func Load(ref string) (w Workflow, err error) {
	path := ref
	if KindOf(ref) == schemas.KindGo {
		if path, err = Find(ref, "."); err != nil {
			if info, missing := os.Stat(ref); missing == nil && !info.IsDir() && filepath.Ext(ref) != "" {
				err = errExtension(ref)
			}
			return w, err
		}
	}
	source, err := textfile.Read(path, schemas.MaxSource)
	if err != nil {
		return w, err
	}
	return LoadText(path, source)
}

// LoadText is Load for a workflow whose own text is at hand.
func LoadText(path, source string) (Workflow, error) {
	return (&loader{read: readChild, onDisk: true}).load(KindOf(path), path, source)
}

// Find returns the path of the workflow that is saved under a name, in dir or
// above it. If there is none, the error wraps fs.ErrNotExist.
func Find(name, dir string) (string, error) { return script.Find(name, dir) }

// Parse checks the text of a workflow, whose kind is that of path's extension.
// It reads no file, so the text can name no child workflow.
func Parse(path, source string) (Workflow, error) {
	return (&loader{read: func(string) (string, string, error) { return "", "", file.ErrNoChildren }}).load(KindOf(path), path, source)
}

func errExtension(path string) error {
	return thread.Refuse("%s: a workflow file's name ends in .yaml, .yml or .json, and a script's in .js or .mjs; rename it", path)
}

// KindOf returns the kind of workflow that a file's name stands for, and
// schemas.KindGo if it stands for none.
func KindOf(path string) schemas.Kind {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".yaml", ".yml", ".json":
		return schemas.KindFile
	case ".js", ".mjs":
		return schemas.KindScript
	}
	return schemas.KindGo
}

// Kind returns the kind of w.
func (w Workflow) Kind() schemas.Kind {
	switch {
	case w.File != nil:
		return schemas.KindFile
	case w.script != nil:
		return schemas.KindScript
	}
	return schemas.KindGo
}

// Pin returns what a thread records of w when it starts.
func (w Workflow) Pin() schemas.Start {
	start := schemas.Start{
		Workflow: w.Name, Kind: w.Kind(), Source: schemas.Source{Path: text.Valid(w.Path), Text: schemas.Inline(w.Source)},
	}
	start.Source.Version = w.Version()
	if w.script != nil {
		start.Engine, start.Dialect, start.SavedOnly = script.Engine(), w.script.Dialect(), w.SavedOnly
	} else if w.File != nil {
		start.Finally = w.File.Finally()
	}
	return start
}

// Includes records in a new thread the other files that w is seen to need, so
// that its moderator reads none.
func (w Workflow) Includes(tx *thread.Tx) {
	for _, pin := range w.Pins() {
		tx.Pin(pin)
	}
	called := w.calledScripts(tx.Start)
	for _, reference := range slices.Sorted(maps.Keys(called)) {
		tx.Load(reference, called[reference])
	}
}

// Args returns what a thread of w records as its args, given its prompt and the args that it
// was started with, if any. Those of a workflow file are its inputs, checked and completed.
func (w Workflow) Args(prompt string, args json.RawMessage) (schemas.Blob, error) {
	blob, err := Args(w.Kind(), prompt, args)
	if err == nil && w.Kind() == schemas.KindGo && args != nil && !gjson.ParseBytes(args).IsObject() {
		err = thread.Refuse(`the args of a Go workflow are its inputs, so they must be a JSON object, such as {"name": "value"}`)
	}
	if err != nil || w.File == nil {
		return blob, err
	}
	inputs, err := w.File.Inputs(args)
	return schemas.Inline(string(inputs)), err
}

// Args is Workflow.Args where only the kind is known.
func Args(kind schemas.Kind, prompt string, args json.RawMessage) (schemas.Blob, error) {
	switch {
	case args != nil:
		return schemas.Inline(text.Valid(string(args))), schemas.CheckJSON("args", args)
	case kind == schemas.KindScript && prompt != "" && len(prompt) <= schemas.MaxContent:
		return schemas.Inline(text.JSON(prompt)), nil
	}
	return schemas.Blob{}, nil
}

// Fork adjusts the copy of a parent's start that a fork begins with.
func Fork(start *schemas.Start) error {
	if start.Kind == schemas.KindScript {
		start.Engine, start.Dialect = script.Engine(), cmp.Or(start.Dialect, schemas.DialectPi) // Format 1 recorded no dialect.
	}
	_, err := lookUp(start.Kind)
	return err
}

// SeenFrom returns w for a thread that was started in cwd. A script finds its
// children by its own path, which is relative to this process's folder.
func (w Workflow) SeenFrom(cwd string) Workflow {
	if here, err := os.Getwd(); err == nil && here != cwd && w.script != nil && !filepath.IsAbs(w.Path) {
		w.Path, w.script = filepath.Join(here, w.Path), new(*w.script)
		w.script.Path = w.Path
	}
	return w
}

// Call returns what w's file asks of a role, or if it has no such role, only the name.
func (w Workflow) Call(role string) schemas.Call {
	if w.File != nil {
		if call, ok := w.File.Call(role); ok {
			return call
		}
	}
	return schemas.Call{Role: role}
}

// NoSuchRole returns the refusal of a role that none of the workflow files has.
func NoSuchRole(name string, files ...Workflow) error {
	var names []string
	for _, w := range files {
		for _, role := range w.File.Roles {
			names = append(names, role.Name)
		}
	}
	all := " (its roles are " + text.Head(strings.Join(names, ", "), 300) + ")"
	return thread.Refuse("%s has no role %.60q%s", files[0].Path, name, cmp.Or(text.DidYouMean(name, names), all))
}

// Graph returns the routes that w declares.
func (w Workflow) Graph() ([]schemas.Edge, error) {
	if w.File == nil {
		return nil, fmt.Errorf("%s: %w", w.Path, errNoRoutes)
	}
	return w.File.Graph(), nil
}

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
