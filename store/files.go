package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rondo/rondo/internal/workspace"
	"github.com/rondo/rondo/schemas"
)

// A FileLog is what a thread's log says of its files. One that has been returned never changes.
type FileLog struct {
	// Files are the newest. They have no Base if the thread has no workspace, or no first files yet.
	workspace.Files
	// Workspace is that of the thread's start.
	Workspace *schemas.Workspace
	// Inherited counts the first changes, which a child thread has from its callers.
	Inherited int
	// Edits are those of the thread's own steps, in the log's order.
	Edits []Edit
	// Round counts the thread's results, and Finished says that it has completed, failed or been cancelled.
	Round    int
	Finished bool

	id    string
	seq   uint64
	roles []string // by step
	name  string   // of the newest files
}

// An Edit is what one run of a step did to the files.
type Edit struct {
	Step int
	Role string
	// Round is the first round that comes after it.
	Round  int
	Change *schemas.Change
	// Taken says that it is among the thread's changes. Any other is kept apart on a
	// branch, waits for a merge, or is that of an attempt which gave no result.
	Taken bool
}

// ReadFiles returns what a thread's log says of its files.
func (s *Store) ReadFiles(ctx context.Context, id string) (*FileLog, error) {
	return s.ReadMoreFiles(ctx, id, nil, 0)
}

// ReadMoreFiles is ReadFiles that goes on from an earlier answer, if there is one. Until is as in ReadTo.
func (s *Store) ReadMoreFiles(ctx context.Context, id string, earlier *FileLog, until uint64) (*FileLog, error) {
	return s.readFiles(ctx, id, earlier, until, "", 0)
}

var errFilesFound = errors.New("the files are found")

// readFiles stops at the files with the wanted name, if one is given. So each child of a long list
// does not read what its caller has recorded of the earlier ones.
func (s *Store) readFiles(ctx context.Context, id string, earlier *FileLog, until uint64, wanted string, depth int) (*FileLog, error) {
	l := *cmp.Or(earlier, &FileLog{id: id})
	if until != 0 && until <= l.seq {
		return earlier, nil
	}
	l.Changes, l.Branches, l.Edits, l.roles = slices.Clip(l.Changes), slices.Clip(l.Branches), slices.Clip(l.Edits), slices.Clip(l.roles)
	err := s.ReadTo(ctx, id, l.seq, until, func(rec *schemas.Record) error {
		for i := range rec.Events {
			switch e := &rec.Events[i]; {
			case e.Type == schemas.ThreadDeleted:
				return notFound(id)
			case e.Start != nil: // Also of a thread that was removed and imported again.
				l = FileLog{id: id, name: schemas.FirstFiles, Workspace: e.Start.Workspace}
				if err := s.beginFiles(ctx, &l, depth); err != nil {
					return err
				}
			default:
				l.add(e)
			}
			if l.Base != nil && l.name == wanted {
				return errFilesFound
			}
		}
		l.seq = rec.Seq
		return nil
	})
	if errors.Is(err, errFilesFound) {
		return &l, nil
	}
	return &l, err
}

// beginFiles gives l its first files. A child's stay stored with its callers.
func (s *Store) beginFiles(ctx context.Context, l *FileLog, depth int) error {
	id, w := l.id, l.Workspace
	l.Fetch = func(ctx context.Context, blob schemas.Blob) (string, error) { return s.Fetch(ctx, id, blob) }
	if w == nil {
		return nil
	}
	switch l.name = cmp.Or(w.Files, l.name); {
	case w.Thread == "" || w.Base != nil:
		l.Base, l.Changes, l.Inherited = w.Base, slices.Clip(w.Changes), len(w.Changes)
		return nil
	case depth > schemas.MaxNesting:
		return fmt.Errorf("thread %s has more than %d callers", id, schemas.MaxNesting)
	}
	caller, err := s.readFiles(ctx, w.Thread, nil, 0, w.Files, depth+1)
	if err != nil {
		// With %w, the child itself would be taken for missing.
		if errors.Is(err, ErrNotFound) {
			return fmt.Errorf("%w: the first files of thread %s are kept with thread %s, which called it and is not here; import that one", ErrContent, id, w.Thread)
		}
		return err
	}
	files, err := caller.Named(w.Files)
	if err != nil {
		return err
	}
	theirs, own := map[string]bool{}, l.Fetch
	for _, blob := range packsOf(files) {
		theirs[blob.SHA256] = true
	}
	l.Base, l.Changes, l.Inherited = files.Base, slices.Clip(files.Changes), len(files.Changes)
	l.Fetch = func(ctx context.Context, blob schemas.Blob) (string, error) {
		if theirs[blob.SHA256] {
			return files.Fetch(ctx, blob)
		}
		return own(ctx, blob)
	}
	return nil
}

func packsOf(files workspace.Files) []*schemas.Blob {
	all := files.Base.Blobs()
	for _, c := range files.Changes {
		all = append(all, c.Blobs()...)
	}
	return all
}

func (l *FileLog) add(e *schemas.Event) {
	edit := func(c *schemas.Change, taken bool) {
		if c == nil || c.Child != nil {
			return
		}
		made := Edit{Step: e.Step, Round: l.Round + 1, Change: c, Taken: taken}
		if e.Step >= 1 && e.Step <= len(l.roles) {
			made.Role = l.roles[e.Step-1]
		}
		l.Edits = append(l.Edits, made)
	}
	l.name = schemas.FilesAfter(l.name, e.Change)
	switch c := e.Change; {
	case c == nil:
	case c.Branch != "":
		l.Branches = append(l.Branches, c)
		edit(c, false)
	case e.Step == 0: // A fork of a child has what that had from its callers.
		l.Changes = append(l.Changes, c)
		l.Inherited++
	default:
		l.Changes = append(l.Changes, c)
		edit(c, true)
	}
	switch {
	case e.Attempt != nil && e.Attempt.Change != nil:
		edit(e.Attempt.Change, false)
	case e.Type == schemas.StepHeld && e.Kept != nil:
		edit(e.Kept.Change, false)
	}
	switch {
	case e.Base != nil:
		l.Base = e.Base
	case e.Type == schemas.StepOpened && e.Call != nil:
		l.roles = append(l.roles, cmp.Or(e.Call.Label, e.Call.Role))
	case e.Message != nil:
		l.Round++
	case e.Type == schemas.ThreadStopped && e.Stop != nil:
		l.Finished = e.Stop.Status.Finished()
	case e.Type == schemas.ThreadResumed:
		l.Finished = false
	}
}

// Named returns the files as they were when they had that name.
func (l *FileLog) Named(name string) (workspace.Files, error) {
	for n, at := 0, schemas.FirstFiles; l.Base != nil; n++ {
		if at == name {
			return l.First(n), nil
		} else if n == len(l.Changes) {
			break
		}
		at = schemas.FilesAfter(at, l.Changes[n])
	}
	return workspace.Files{}, fmt.Errorf("%w: the log of thread %s does not have the files %.40q", ErrContent, l.id, name)
}

// PutPacks stores the parts of packs with the thread. They are no text, so none stays inline.
func (s *Store) PutPacks(ctx context.Context, id string, parts ...*schemas.Blob) error {
	for _, part := range parts {
		if err := s.PutApart(ctx, id, part); err != nil {
			return err
		}
	}
	return nil
}
