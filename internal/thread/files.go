package thread

import (
	"cmp"
	"errors"
	"iter"
	"path"
	"slices"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// files is what a moderator, which has no git, knows of a thread's workspace.
//
// A change that shares no path with those recorded since it began is recorded at once. Any
// other result is held, and a worker is asked to merge it. Held results finish one at a time
// and in the order in which they came, so a conflict is always the later step's.
type files struct {
	name  string // of the newest files, or "" without a workspace
	found bool   // the first files are known
	// merger is the role of the last step that changed files.
	merger *schemas.ChildChange
	held   []*step

	// The changes are numbered, as far back as an open step may have begun. The maps give
	// the number of the last change before the files of a name, to a path, and within a folder.
	count                 int
	names, paths, folders map[string]int
	unlisted              int // the last change that did not list all of its paths
}

// stepFiles is a step's part in that.
type stepFiles struct {
	from string // names the files that it begins from
	held *schemas.Kept
	// session is that of the held result.
	session *schemas.Session
	// draft is the change that came with the step's draft.
	draft *schemas.Change
	// finding says that a dispatch was issued before the first files were known.
	finding bool
	// lost says that its last result, or in a fork that of the same call of the parent, lost a conflict.
	lost bool
}

// maxPackParts is far more than a change of the largest size takes.
const maxPackParts = 1024

// applyFiles is called before the rest of an event is applied, while its step is still open.
func (s *State) applyFiles(e *schemas.Event) error {
	f := &s.files
	if e.Start != nil && e.Start.Workspace != nil {
		w := e.Start.Workspace
		if slices.Contains(w.Changes, nil) {
			return errors.New("a field is missing")
		}
		f.name, f.found = cmp.Or(w.Files, schemas.FirstFiles), w.Base != nil || w.Thread != ""
	}
	switch {
	case f.name == "" && (e.Change != nil || e.Base != nil || e.Type == schemas.StepHeld):
		return errors.New("the thread has no workspace")
	case e.Type == schemas.StepHeld && (e.Kept == nil || e.Kept.Change == nil), e.Type == schemas.ChangeKept && e.Change == nil:
		return errors.New("a field is missing")
	case f.name == "":
		return nil
	}
	f.found = f.found || e.Base != nil
	st := s.open[e.Step]
	if c := e.Change; c != nil && c.Branch == "" {
		if s.Kind.Moderated() && len(s.open) <= 1 { // No other step began from earlier files.
			f.names, f.paths, f.folders, f.name = nil, nil, nil, schemas.FilesAfter(f.name, c)
		} else {
			f.add(c)
		}
		if st != nil {
			f.merger = s.mergerOf(st)
		}
	}
	if st == nil {
		return nil
	} else if e.Type == schemas.StepHeld && st.files.held != nil {
		return errors.New("the step is held already")
	}
	s.applyStepFiles(st, e)
	return nil
}

// filesAtOpening names the files that a new step begins from. A member has those of its group.
func (s *State) filesAtOpening(st *step) string {
	if st.parent != nil && st.call.Replaces == 0 {
		return st.parent.files.from
	}
	return cmp.Or(st.call.Files, s.files.name)
}

func (s *State) applyStepFiles(st *step, e *schemas.Event) {
	f, a := &s.files, cmp.Or(e.Attempt, &schemas.Attempt{})
	if a.WorkDone {
		st.files.draft = a.Change
	} else if !a.Draft.IsZero() {
		st.files.draft = nil
	}
	switch {
	case e.Type == schemas.StepHeld:
		st.files.held, st.files.session = e.Kept, a.Session
		f.held = append(f.held, st)
		delete(s.kept.ready, st.number)
	case e.Type == schemas.StepDispatched:
		// From the same files a step would conflict again. And a finally role may have run since a round's last attempt.
		if st.files.lost || s.Kind.Moderated() && st.parent == nil {
			st.files.from = f.name
		}
		st.files.finding = !f.found
	case e.Type == schemas.ChildStarted && st.files.lost:
		st.files.from = f.name
	case e.Type == schemas.StepNoted:
	case e.Message != nil, e.Result != nil, e.Type == schemas.StepFailed, e.Type == schemas.StepCancelled, a.Outcome.UsesAttempt():
		st.files.lost = st.files.lost || st.files.held != nil && a.Failure == schemas.FailureConflict
		f.release(st)
	}
}

func (f *files) release(st *step) {
	if st.files.held != nil {
		st.files.held, f.held = nil, slices.DeleteFunc(f.held, func(other *step) bool { return other == st })
	}
}

func (f *files) add(c *schemas.Change) {
	put(&f.names, f.name, f.count)
	f.count++
	f.name = schemas.FilesAfter(f.name, c)
	if c.Count > len(c.Paths) {
		f.unlisted = f.count
	}
	for _, p := range c.Paths {
		put(&f.paths, p, f.count)
		for folder := range foldersOf(p) {
			put(&f.folders, folder, f.count)
		}
	}
}

// foldersOf yields the folders that hold a path.
func foldersOf(p string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for p = path.Dir(p); p != "." && p != "/"; p = path.Dir(p) {
			if !yield(p) {
				return
			}
		}
	}
}

// needsMerge reports whether c may touch a path that has changed since it began.
func (f *files) needsMerge(c *schemas.Change) bool {
	since, known := f.names[c.From]
	switch {
	case c.Child != nil:
		return true
	case c.From == f.name:
		return false
	case !known || c.Count > len(c.Paths) || f.unlisted > since:
		return true
	}
	for _, p := range c.Paths {
		if f.paths[p] > since || f.folders[p] > since {
			return true
		}
		for folder := range foldersOf(p) {
			if f.paths[folder] > since {
				return true
			}
		}
	}
	return false
}

// filesOptional reports whether a step may still run in a worker's own folder.
func (s *State) filesOptional() bool {
	return s.Start.Workspace.Offered && s.files.name == schemas.FirstFiles
}

// signalFiles returns what a step's signal says of the files.
func (s *State) signalFiles(st *step) *schemas.StepFiles {
	if s.files.name == "" {
		return nil
	}
	files := &schemas.StepFiles{From: st.files.from, Optional: s.filesOptional()}
	switch {
	case st.files.held != nil:
		files.From, files.Merge, files.Optional = s.files.name, st.files.held.Change, false
	case !st.draft.IsZero() && st.files.draft != nil:
		files.Draft, files.Optional = st.files.draft, false
	}
	if !s.files.found {
		files.From = ""
	}
	return files
}

// InheritChanges gives a fork changes of its parent, as those of its newest step. Before any
// step, they are those that the parent had from the threads that called it.
func (tx *Tx) InheritChanges(changes []*schemas.Change) {
	for _, c := range changes {
		tx.emit(schemas.Event{Type: schemas.ChangeKept, Step: tx.steps, Change: c})
	}
}

// keptChange returns the change of a result that a forked script is offered, and whether it began from
// files that the fork has had. The parent's merge serves again if the files are the same.
func (f *files) keptChange(kept *schemas.Kept) (c *schemas.Change, fits bool) {
	if c = kept.Change; kept.Merged != nil && kept.Merged.From == f.name {
		c = kept.Merged
	}
	if c == nil {
		return nil, true
	}
	_, known := f.names[c.From]
	return c, known || c.From == f.name
}

// childWorkspace returns the workspace of a step's child thread, which names the step's files.
func (s *State) childWorkspace(st *step) *schemas.Workspace {
	if s.files.name == "" {
		return nil
	}
	w := &schemas.Workspace{Offered: s.filesOptional()}
	if s.files.found {
		w.Thread, w.Files = s.ID, st.files.from
	}
	return w
}

// work returns a child thread's changes as its caller takes them, or nil if it has made none.
func (s *State) work() *schemas.Change {
	if s.files.merger == nil {
		return nil
	}
	child := *s.files.merger
	child.Thread = s.ID
	return &schemas.Change{From: cmp.Or(s.Start.Workspace.Files, schemas.FirstFiles), Child: &child}
}

// boundChange bounds the change that a worker reports, and fails an attempt whose change cannot be one.
func (s *State) boundChange(reported, into *schemas.Attempt) {
	c := reported.Change
	if c == nil || s.files.name == "" {
		return
	}
	if c.Commit == "" || c.Child != nil || !storedPacks(c.Blobs()) || !s.files.found || len(text.JSON(withoutPaths(c))) > 4*schemas.MaxInline {
		into.Outcome, into.Error = schemas.OutcomeFailed, cmp.Or(into.Error, "the worker's account of the changed files is malformed")
		return
	}
	into.Change, into.WorkDone = withoutPaths(c), reported.WorkDone && !into.Draft.IsZero()
	for _, p := range c.Paths[:min(len(c.Paths), schemas.MaxPaths)] {
		if len(p) <= maxLine {
			into.Change.Paths = append(into.Change.Paths, text.Valid(p))
		}
	}
}

func withoutPaths(c *schemas.Change) *schemas.Change {
	bare := *c
	bare.Paths, bare.Count = nil, max(c.Count, len(c.Paths))
	return &bare
}

// storedPacks reports whether each part is stored apart. Bytes that are no text must not reach a record.
func storedPacks(parts []*schemas.Blob) bool {
	return len(parts) <= maxPackParts && !slices.ContainsFunc(parts, func(part *schemas.Blob) bool { return !part.Stored() })
}
