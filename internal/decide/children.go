package decide

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/decide/script"
	"github.com/rondo/rondo/internal/textfile"
	"github.com/rondo/rondo/schemas"
)

// maxDescendants bounds the workflows that one file names, directly or not.
const maxDescendants = 256

// A loader checks a workflow together with all that it names.
type loader struct {
	// read returns the path and the text of the workflow that has a key.
	read func(key string) (path, source string, err error)
	// savedOnly keeps the outermost file from naming a path.
	savedOnly bool
	// onDisk says that the files which a script calls are to be found and read.
	onDisk bool
	// inside has the paths of the files that are being checked, from the outermost.
	inside []string
	loaded map[string]*loaded
}

type loaded struct {
	Workflow
	err error
	// height counts the levels of children below it.
	height int
}

func (l *loader) load(kind schemas.Kind, path, source string) (Workflow, error) {
	l.loaded = map[string]*loaded{}
	root := l.parse(kind, path, source)
	if root.err != nil {
		return Workflow{}, root.err
	}
	return root.Workflow, checkNames(append([]Workflow{root.Workflow}, root.Descendants()...))
}

func (l *loader) parse(kind schemas.Kind, path, source string) *loaded {
	out := &loaded{Workflow: Workflow{children: map[string]Workflow{}}}
	l.inside = append(l.inside, filepath.Clean(path))
	defer func() { l.inside = l.inside[:len(l.inside)-1] }()
	switch kind {
	case schemas.KindFile:
		f, err := file.ParseWith(path, source, func(key string) (*file.File, error) {
			if l.savedOnly && len(l.inside) == 1 && file.IsPath(key) {
				return nil, errors.New("text that is sent over HTTP can name only saved or registered workflows; save it in .rondo/workflows, and give its name")
			}
			child := l.child(key, func() (string, string, error) { return l.read(key) })
			return child.File, l.adopt(out, key, child)
		})
		if out.err = err; err == nil {
			out.Workflow = Workflow{Name: f.Name, Path: f.Path, Source: f.Redacted, File: f, children: out.children}
		}
	case schemas.KindScript:
		s, err := script.Parse(path, source)
		if out.err = err; err == nil {
			out.Workflow = Workflow{Name: s.Name, Path: s.Path, Source: s.Source, script: s, children: out.children}
			out.err = l.scriptChildren(out)
		}
	default:
		out.err = errExtension(path)
	}
	return out
}

// adopt makes a workflow, with its descendants, a child of another.
func (l *loader) adopt(caller *loaded, key string, child *loaded) error {
	if caller.height = max(caller.height, child.height+1); child.err == nil && len(l.inside)+child.height > schemas.MaxNesting {
		return errTooDeep
	}
	maps.Copy(caller.children, child.children)
	caller.children[key] = child.Workflow
	return child.err
}

// scriptChildren loads the workflow files that a script calls.
func (l *loader) scriptChildren(caller *loaded) error {
	if !l.onDisk {
		return nil
	}
	start := &schemas.Start{SavedOnly: l.savedOnly && KindOf(l.inside[0]) == schemas.KindScript}
	start.Cwd, _ = os.Getwd() // A folder that is gone has no files.
	children, err := caller.script.Children(start)
	for _, c := range children {
		key := script.ChildKey(c.Reference)
		path, source, err := l.read(cmp.Or(filepath.ToSlash(c.Path), c.Reference))
		if err != nil && c.Path == "" {
			continue // It may be a script that an agent is yet to write.
		}
		child := l.child(key, func() (string, string, error) { return path, source, err })
		if err = l.adopt(caller, key, child); err == nil && child.Path != path {
			err = fmt.Errorf("another script calls %s by that name; rename one of the two files", child.Path)
		}
		if err != nil {
			return fmt.Errorf("%s: workflow(%q): %w", caller.Path, c.Reference, err)
		}
	}
	return err
}

var errTooDeep = fmt.Errorf("the nesting of child workflows is %w of %d levels", schemas.ErrLimit, schemas.MaxNesting)

func (l *loader) child(key string, read func() (path, source string, err error)) *loaded {
	switch child, ok := l.loaded[key]; {
	case ok:
		return child
	case len(l.inside) > schemas.MaxNesting:
		return &loaded{err: errTooDeep}
	case len(l.loaded) >= maxDescendants:
		return &loaded{err: fmt.Errorf("the workflows that one file names are %w of %d", schemas.ErrLimit, maxDescendants)}
	}
	path, source, err := read()
	if err != nil {
		return &loaded{err: err}
	}
	if i := slices.Index(l.inside, filepath.Clean(path)); i >= 0 {
		return &loaded{err: fmt.Errorf("these call one another in a circle: %s → %s; to repeat work, route back to a role",
			strings.Join(l.inside[i:], " → "), l.inside[i])}
	}
	child := l.parse(KindOf(path), path, source)
	l.loaded[key] = child
	return child
}

// checkNames refuses two roles that workers could not tell apart.
func checkNames(all []Workflow) error {
	type address struct{ workflow, role string }
	first := map[address]*file.File{}
	for _, w := range all {
		if w.File == nil {
			continue
		}
		for _, role := range w.File.Roles {
			other := first[address{w.Name, role.Name}]
			if role.Runs == "" {
				continue
			} else if other == nil {
				first[address{w.Name, role.Name}] = w.File
			} else if theirs, _ := other.Role(role.Name); theirs.Runs != role.Runs || !slices.Equal(theirs.Argv, role.Argv) || !slices.Equal(theirs.Agents(), role.Agents()) {
				return fmt.Errorf("%s and %s are both named %q, so workers cannot tell their roles %q apart; give one another name", other.Path, w.Path, w.Name, role.Name)
			}
		}
	}
	return nil
}

// readChild reads a child workflow from this machine.
func readChild(key string) (path, source string, err error) {
	if path = filepath.FromSlash(key); !file.IsPath(key) {
		path, err = Find(key, ".")
	} else if KindOf(path) == schemas.KindGo {
		err = errExtension(path)
	}
	if err == nil {
		source, err = textfile.Read(path, schemas.MaxSource)
	}
	if errors.Is(err, fs.ErrNotExist) && file.IsPath(key) {
		err = fmt.Errorf("there is no file %s; a path starts from the folder of the file that has it", path)
	}
	return path, source, err
}

// ParseSaved is Parse for text from someone who may not read this machine's files. It may name
// a workflow that is saved here, or else one that registered returns, if that is not nil.
func ParseSaved(path, source string, registered func(name string) (Workflow, error)) (Workflow, error) {
	l := &loader{savedOnly: true, onDisk: true}
	kept := map[string]Workflow{} // the descendants of the registered ones
	l.read = func(key string) (string, string, error) {
		if w, ok := kept[key]; ok {
			return w.Path, w.whole(), nil
		}
		path, source, missing := readChild(key)
		if !errors.Is(missing, fs.ErrNotExist) || registered == nil {
			return path, source, missing
		}
		w, err := registered(key)
		if err != nil {
			return "", "", fmt.Errorf("%w, and %w", missing, err)
		}
		for childKey, child := range w.children {
			if other, ok := kept[childKey]; ok && other.whole() != child.whole() {
				return "", "", fmt.Errorf("it and another registered workflow have different files named %s; register one by its absolute path", childKey)
			}
			kept[childKey] = child
		}
		return w.Path, w.whole(), nil
	}
	w, err := l.load(KindOf(path), path, source)
	w.SavedOnly = w.script != nil
	return w, err
}

// FromPins returns the workflow that Pin and Pins were called on. The Blobs must hold their text.
func FromPins(source schemas.Source, pins []schemas.Pinned) (Workflow, error) {
	return fromPins(KindOf(source.Path), source.Path, source.Text.Text, pins, func(b schemas.Blob) (string, error) { return b.Text, nil })
}

func fromPins(kind schemas.Kind, path, source string, pins []schemas.Pinned, fetch func(schemas.Blob) (string, error)) (Workflow, error) {
	l := loader{read: func(key string) (string, string, error) {
		i := slices.IndexFunc(pins, func(p schemas.Pinned) bool { return p.Key == key })
		if i < 0 {
			return "", "", errors.New("it was not pinned")
		}
		source, err := fetch(pins[i].Start.Source.Text)
		return pins[i].Start.Source.Path, source, err
	}}
	return l.load(kind, path, source)
}

// Calling returns a Workflow that has only descendants: the workflows at these paths, and all
// that they name. It has the roles that go with a script which is pinned already.
func Calling(paths []string) (Workflow, error) {
	w := Workflow{children: map[string]Workflow{}}
	for _, path := range paths {
		child, err := Load(path)
		if err != nil {
			return w, err
		}
		maps.Copy(w.children, child.children)
		w.children[path] = child
	}
	return w, nil
}

// Descendants returns the workflows that w names, directly or not.
func (w Workflow) Descendants() (all []Workflow) {
	for _, key := range slices.Sorted(maps.Keys(w.children)) {
		all = append(all, w.children[key])
	}
	return all
}

// Pins returns what a thread records of w's descendants when it starts.
func (w Workflow) Pins() (pins []schemas.Pinned) {
	for _, key := range slices.Sorted(maps.Keys(w.children)) {
		pins = append(pins, schemas.Pinned{Key: key, Start: w.children[key].Pin()})
	}
	return pins
}

// Warnings returns those of w's file and of its descendants.
func (w Workflow) Warnings() (all []string) {
	for _, w := range append([]Workflow{w}, w.Descendants()...) {
		if w.File != nil {
			all = append(all, w.File.Warnings...)
		}
	}
	return all
}
