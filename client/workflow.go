package client

import (
	"os"
	"path/filepath"
	"strings"

	routes "github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/decide/script"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// A Workflow is something to start: a workflow file, a script, or with neither,
// the name of a Go workflow that a moderator hosts.
type Workflow struct {
	Name   string
	File   *routes.File
	Script *script.Script
}

// Named returns the Go workflow of that name.
func Named(name string) Workflow { return Workflow{Name: name} }

// Load reads and checks a workflow file (.yaml, .yml, .json) or a script (.js,
// .mjs). Any other ref is the name of one that is saved in the nearest
// .rondo/workflows, .claude/workflows or .pi/workflows folder. If there is no
// such thing, the error wraps fs.ErrNotExist.
func Load(ref string) (Workflow, error) {
	path := ref
	if KindOf(ref) == schemas.KindGo {
		cwd, err := os.Getwd()
		if err != nil {
			return Workflow{}, err
		}
		if path, err = script.Find(ref, cwd); err != nil {
			if info, missing := os.Stat(ref); missing == nil && !info.IsDir() && filepath.Ext(ref) != "" {
				err = thread.Refuse("%s: a workflow file's name ends in .yaml, .yml or .json, and a script's in .js or .mjs; rename it", ref)
			}
			return Workflow{}, err
		}
	}
	if KindOf(path) == schemas.KindScript {
		s, err := script.Load(path)
		if err != nil {
			return Workflow{}, err
		}
		return Workflow{Name: s.Name, Script: s}, nil
	}
	f, err := routes.Load(path)
	if err != nil {
		return Workflow{}, err
	}
	return Workflow{Name: f.Name, File: f}, nil
}

// KindOf returns the kind of workflow that a file's name stands for, and
// schemas.KindGo if it stands for none.
func KindOf(path string) schemas.Kind {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".yaml", ".yml", ".json":
		return schemas.KindFile
	case ".js", ".mjs":
		return schemas.KindScript
	default:
		return schemas.KindGo
	}
}

// Kind says which of the three w is.
func (w Workflow) Kind() schemas.Kind { return w.pin().Kind }

// pin returns what a thread records of its workflow.
func (w Workflow) pin() schemas.Start {
	switch {
	case w.File != nil:
		return schemas.Start{Workflow: w.File.Name, Kind: schemas.KindFile,
			Source: schemas.Source{Path: w.File.Path, Text: schemas.Inline(w.File.Source)}}
	case w.Script != nil:
		return schemas.Start{Workflow: w.Script.Name, Kind: schemas.KindScript, Engine: script.Engine(),
			Source: schemas.Source{Path: w.Script.Path, Text: schemas.Inline(w.Script.Source)}}
	default:
		return schemas.Start{Workflow: w.Name, Kind: schemas.KindGo}
	}
}
