// Package workspace moves a thread's files between machines, with the git program.
//
// The files are a [schemas.Base] and a list of [schemas.Change], each with a git pack of
// what is new. [Capture] makes the first, and [Copy.Record] the others. Each list stands for
// one commit, which is the same on every machine.
//
// All that comes from the bus is taken as hostile: IDs and paths are checked, packs pass
// git's fsck, and git runs in a repository whose settings only this package writes.
//
// An error that a person must mend is [workflow.Misconfigured].
package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// Files are a thread's files at one moment.
type Files struct {
	Base *schemas.Base
	// Changes are in the order in which they were accepted. Each began from the files that
	// some of the first of them make, and has no path in common with those in between.
	Changes []*schemas.Change
	// Branches are changes that were kept apart. A copy has a branch for each.
	Branches []*schemas.Change
	// Fetch returns the text of a part of a pack that is stored apart.
	Fetch func(context.Context, schemas.Blob) (string, error)
}

// names returns the name of the first files, and then of those after each change.
func (f Files) names() []string {
	names := []string{schemas.FirstFiles}
	for i, c := range f.Changes {
		names = append(names, nameAfter(names[i], c))
	}
	return names
}

// nameAfter counts a change even if it was kept apart on a branch.
func nameAfter(name string, c *schemas.Change) string {
	return schemas.FilesAfter(name, &schemas.Change{Commit: c.Commit})
}

// Name is what a Change that begins from these files has as its From.
func (f Files) Name() string { return f.names()[len(f.Changes)] }

// First returns the files after the first n changes.
func (f Files) First(n int) Files {
	f.Changes = f.Changes[:n:n]
	return f
}

// With returns what c left: the files that it began from, and then c.
func (f Files) With(c *schemas.Change) (Files, error) {
	n := slices.Index(f.names(), c.From)
	if n < 0 {
		return f, fmt.Errorf("a change began from the files %.40q, which the thread never had", c.From)
	}
	f = f.First(n)
	f.Changes = append(f.Changes, c)
	return f, nil
}

var objectID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// check refuses what git or the file system could take for an option or another place.
func (f Files) check() error {
	if f.Base == nil {
		return errors.New("the thread has no first files yet")
	}
	ids := slices.Concat([]string{f.Base.Head, f.Base.Commit}, f.Base.Needs, f.Base.Shallow)
	modules := slices.Clone(f.Base.Modules)
	for _, c := range slices.Concat(f.Changes, f.Branches) {
		if ids, modules = append(ids, c.Commit), append(modules, c.Modules...); c.Head != "" {
			ids = append(ids, c.Head)
		}
	}
	for _, m := range modules {
		if ids = append(append(ids, m.Commit), m.Needs...); !inside(m.Path) {
			return fmt.Errorf("the thread's files are damaged: the submodule %.200q is not inside them", m.Path)
		}
	}
	for _, id := range ids {
		if !objectID.MatchString(id) || len(id) != len(f.Base.Head) {
			return fmt.Errorf("the thread's files are damaged: %.80q is no commit ID", id)
		}
	}
	if f.Base.Dir != "" && !inside(f.Base.Dir) {
		return fmt.Errorf("the thread's files are damaged: the folder %.200q is not inside them", f.Base.Dir)
	}
	return nil
}

func inside(path string) bool {
	return filepath.IsLocal(path) && !slices.ContainsFunc(strings.Split(filepath.ToSlash(path), "/"), func(name string) bool {
		return name == "." || name == ".." || strings.EqualFold(name, ".git")
	})
}

// A busError is one of Files.Fetch, which its caller knows best how to treat.
type busError struct{ error }

func (e busError) Unwrap() error { return e.error }

// classify marks as misconfigured each error that says no better what should happen next.
func classify(ctx context.Context, err *error) {
	_, marked := errors.AsType[*workflow.Error](*err)
	_, ofBus := errors.AsType[busError](*err)
	_, conflict := errors.AsType[*ConflictError](*err)
	if *err != nil && !marked && !ofBus && !conflict && ctx.Err() == nil {
		*err = workflow.Misconfigured(*err)
	}
}

// list names the first few paths.
func list(paths []string) string {
	const most = 10
	shown := text.Valid(strings.Join(paths[:min(len(paths), most)], ", "))
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", shown, len(paths)-most)
	}
	return shown
}
