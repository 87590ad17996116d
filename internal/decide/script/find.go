package script

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/decide/script/internal/vm"
	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/textfile"
	"github.com/rondo/rondo/schemas"
)

const (
	maxListed   = 30
	maxIncludes = 256
)

var (
	savedFolders     = []string{".rondo", ".claude", ".pi"}
	scriptExtensions = []string{".js", ".mjs"}
	allExtensions    = []string{".js", ".mjs", ".yaml", ".yml", ".json"}
)

type notFound string

func (e notFound) Error() string { return string(e) }
func (notFound) Unwrap() error   { return fs.ErrNotExist }

// Find returns the path of a saved script or workflow file. It looks in
// .rondo/workflows, .claude/workflows and .pi/workflows of cwd, of each folder
// above it, and of the home folder. In each, a file's name counts before a
// script's meta.name. If there is none, the error lists the saved workflows and
// wraps fs.ErrNotExist.
func Find(name, cwd string) (path string, err error) { return find(name, cwd, allExtensions) }

func find(name, cwd string, extensions []string) (string, error) {
	var others []string
	for _, root := range textfile.Roots(cwd) {
		files := savedIn(root, extensions)
		for _, file := range files {
			if stem(file) == name || filepath.Base(file) == name {
				return file, nil
			}
		}
		for _, file := range files {
			if metaName(file) == name && name != "" {
				return file, nil
			}
			others = append(others, stem(file))
		}
	}
	slices.Sort(others)
	others = slices.Compact(others)
	message := fmt.Sprintf("there is no saved workflow %.200q in .rondo/workflows, .claude/workflows or .pi/workflows", name)
	message += text.DidYouMean(name, others)
	if len(others) > maxListed {
		others = append(others[:maxListed], "…")
	}
	if len(others) > 0 {
		message += "; there are: " + strings.Join(others, ", ")
	}
	return "", notFound(message)
}

// Dialect returns the dialect that the script's folder implies.
func (s *Script) Dialect() schemas.Dialect {
	path, _ := filepath.Abs(s.Path)
	if strings.Contains(filepath.ToSlash(path), "/.pi/workflows/") {
		return schemas.DialectPi
	}
	return schemas.DialectClaude
}

func savedIn(root string, extensions []string) []string {
	var files []string
	for _, folder := range savedFolders {
		dir := filepath.Join(root, folder, "workflows")
		entries, _ := os.ReadDir(dir) // Most of these folders don't exist.
		for _, entry := range entries {
			if file := filepath.Join(dir, entry.Name()); slices.Contains(extensions, filepath.Ext(file)) && disk.IsFile(file) {
				files = append(files, file)
			}
		}
	}
	return files
}

func stem(file string) string { return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) }

// metaName also gives the name of a script that has mistakes, if it can be parsed,
// so that it is found and those are reported.
func metaName(file string) string {
	var s Script
	if slices.Contains(scriptExtensions, filepath.Ext(file)) {
		if source, err := textfile.Read(file, schemas.MaxSource); err == nil {
			s.check(bodyOf(source))
		}
	}
	return s.Name
}

func isPath(reference string) bool {
	return strings.ContainsAny(reference, `/\`) || slices.Contains(allExtensions, filepath.Ext(reference))
}

func isWorkflowFile(path string) bool {
	return slices.Contains(allExtensions[len(scriptExtensions):], strings.ToLower(filepath.Ext(path)))
}

// allowed refuses a path in a thread that may call only saved workflows.
func allowed(reference string, start *schemas.Start) error {
	if start.SavedOnly && isPath(reference) {
		return fmt.Errorf("%.200q is a path, but a script that was sent over HTTP can call only saved workflows; "+
			"save it in .rondo/workflows, and call it by its name", reference)
	}
	return nil
}

// locate returns the path of what a workflow() call means, in a thread that was
// started from the script at main.
func locate(reference string, start *schemas.Start, main string) (string, error) {
	if err := allowed(reference, start); err != nil {
		return "", err
	}
	cwd := start.Cwd
	if isPath(reference) {
		for _, dir := range []string{cwd, filepath.Dir(within(cwd, main))} {
			if path := within(dir, reference); disk.IsFile(path) {
				return path, nil
			}
		}
	}
	path, err := find(reference, cwd, scriptExtensions)
	if err != nil {
		path, err = find(reference, cwd, allExtensions)
	}
	if err != nil && isWorkflowFile(reference) {
		err = notFound(fmt.Sprintf("there is no file %s, nor one of that name in the script's folder", within(cwd, reference)))
	} else if err != nil && isPath(reference) {
		// Scripts written for Claude Code look for these words.
		err = notFound(fmt.Sprintf("Workflow script file not found: %s", within(cwd, reference)))
	}
	return path, err
}

// resolve returns the script that a workflow() call means.
func resolve(reference string, start *schemas.Start, main string) (*Script, error) {
	path, err := locate(reference, start, main)
	if err != nil {
		return nil, err
	} else if isWorkflowFile(path) {
		return nil, fmt.Errorf("%.200q is a workflow file that was not pinned when the thread started; "+
			"write its name as a literal in the call, as in workflow('./check.yaml')", reference)
	}
	return Load(path)
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func (s *Script) pinned() schemas.Source {
	return schemas.Source{Path: s.Path, Text: schemas.Inline(s.Source)}
}

// Includes returns, by reference, the scripts that workflow() calls with a
// literal name or path reach from this one, directly or not. Pinning them when
// a thread starts lets it run on a moderator that lacks the files. One
// that is missing or has a mistake is left for the call to report.
func (s *Script) Includes(start *schemas.Start) map[string]schemas.Source {
	found, _ := s.reach(start)
	return found
}

// reach also returns the literal references that are to no script.
func (s *Script) reach(start *schemas.Start) (found map[string]schemas.Source, others []string) {
	found, tried := map[string]schemas.Source{}, map[string]bool{}
	for todo := slices.Clone(s.references); len(todo) > 0 && len(found) < maxIncludes; todo = todo[1:] {
		if tried[todo[0]] {
			continue
		}
		tried[todo[0]] = true
		if inner, err := resolve(todo[0], start, s.Path); err == nil {
			found[todo[0]] = inner.pinned()
			todo = append(todo, inner.references...)
		} else {
			others = append(others, todo[0])
		}
	}
	return found, others
}

// A Child is a workflow file that a script calls. With no Path it is a name under which
// nothing is saved, and which may be that of a registered workflow.
type Child struct{ Reference, Path string }

// ChildKey returns the key under which a thread pins the Child with that reference.
func ChildKey(reference string) string { return vm.ChildKey(reference) }

// Children returns the workflow files that literal workflow() calls reach from this script,
// also through other scripts. It is an error if one is missing or may not be called.
func (s *Script) Children(start *schemas.Start) (children []Child, err error) {
	_, others := s.reach(start)
	for _, reference := range others {
		switch path, err := locate(reference, start, s.Path); {
		case err != nil && isWorkflowFile(reference):
			return nil, fmt.Errorf("%s: workflow(%.200q): %s", s.Path, reference, err.Error()) // It must not pass for the script being missing.
		case err != nil && !isPath(reference), isWorkflowFile(path):
			children = append(children, Child{reference, path})
		}
	}
	return children, nil
}
