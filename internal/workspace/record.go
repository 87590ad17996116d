package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// Record returns what a role did to the copy, or nil if that is nothing. subject is the
// message of its commit. Call it once, whether or not the role failed.
//
// If the change cannot be recorded, the error names a folder in which the edits are kept.
// For a change that is too large it is [workflow.Permanent].
func (w *Copy) Record(ctx context.Context, subject string) (change *schemas.Change, err error) {
	defer classify(ctx, &err)
	if !realFolder(w.place.dir, "files") {
		return nil, workflow.Permanent(fmt.Errorf("the role removed %s, its copy of the thread's files", w.Root))
	}
	s := &snapshot{subject: subject, time: w.repo.base.Time}
	defer s.close()
	change, err = w.record(ctx, s)
	for _, line := range s.notes {
		w.note(line)
	}
	if err == nil || ctx.Err() != nil {
		return change, err
	}
	kept, moveErr := w.cache.move(w.Root, "kept", w.thread+"-")
	if moveErr != nil {
		kept = w.Root
	}
	_ = os.Chtimes(kept, time.Now(), time.Now())
	if errors.Is(err, schemas.ErrLimit) {
		return nil, workflow.Permanent(fmt.Errorf("the step's change is %w; have git ignore such files, or the role write them elsewhere. Its edits are kept on the worker, in %s", err, kept))
	}
	return nil, fmt.Errorf("cannot record the step's change: %w\nits edits are kept on the worker, in %s", err, kept)
}

func (w *Copy) record(ctx context.Context, s *snapshot) (*schemas.Change, error) {
	r := w.repo
	left := w.at
	head, err := w.roleHead(ctx)
	if err != nil {
		return nil, err
	} else if head != w.head {
		left.head = head
	}
	links := map[string]string{}
	maps.Copy(links, w.Links)
	edited, err := s.stage(ctx, w.tree, "", links, func(e *git.Edits) (err error) {
		if err = w.followIndex(ctx, e, head != w.head); err == nil {
			e.Written, err = w.siftFiltered(ctx, e.Written)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var deltas []git.Delta
	tree := w.at.commit + "^{tree}"
	if edited {
		if tree, err = w.tree.Run(ctx, "write-tree"); err != nil {
			return nil, err
		}
		if deltas, err = r.Deltas(ctx, w.at.commit, tree); err != nil {
			return nil, err
		}
	}
	s.note("", s.converted, "line ends were changed, as .gitattributes asks")
	if err := w.rewrite(ctx, s.converted); err != nil {
		return nil, err
	}
	// Only a reset applies new attributes, and brings submodules up to what was recorded.
	reusable := !slices.ContainsFunc(deltas, func(d git.Delta) bool {
		return d.Mode == git.Gitlink || d.OldMode == git.Gitlink || isAttributes(d.Path)
	})
	for link := range links {
		reusable = reusable && realFolder(w.Root, link+"/.git")
	}
	if len(deltas) == 0 && left.head == w.at.head {
		return nil, w.save(w.Name, reusable)
	}
	if left.commit, err = w.commit(ctx, tree, left.head, s.subject); err != nil {
		return nil, err
	}
	change, err := r.change(ctx, w.Name, w.at, left, deltas, maxChange)
	if err != nil {
		return nil, err
	}
	change.Modules = s.modules
	name := nameAfter(w.Name, change)
	if len(s.modules) == 0 { // Otherwise their packs are still to be unpacked here.
		err = r.remember(name, left)
	}
	return change, errors.Join(err, w.save(name, reusable))
}

// commit returns a commit of tree that follows the copy's state, and the role's head.
func (w *Copy) commit(ctx context.Context, tree, head, subject string) (string, error) {
	r, from := w.repo, w.at.commit
	if head == w.at.head {
		return commitTree(ctx, r.Repo, tree, subject, from)
	}
	if err := r.adopt(ctx, w.gitDir("objects"), maxChange, head, from); err != nil {
		return "", err
	}
	if onTop, err := r.isAncestor(ctx, from, head); err != nil {
		return "", err
	} else if !onTop { // It committed the edits of earlier steps, or rewrote commits.
		return commitTree(ctx, r.Repo, tree, subject, from, head)
	}
	if rest, err := r.Deltas(ctx, head, tree); err != nil || len(rest) == 0 && head != from {
		return head, err
	}
	return commitTree(ctx, r.Repo, tree, subject, head)
}

// rewrite writes files from the index, as every other copy will have them.
func (w *Copy) rewrite(ctx context.Context, paths []string) error {
	paths = slices.DeleteFunc(paths, func(path string) bool { return !inside(path) || os.Remove(filepath.Join(w.Root, path)) != nil })
	if len(paths) == 0 {
		return nil
	}
	_, err := w.tree.Feed(ctx, git.Join(paths), "checkout-index", "--index", "--force", "-z", "--stdin")
	return err
}

// save says that the copy has the named files, so that a step which begins from them runs no git.
func (w *Copy) save(name string, reusable bool) error {
	if !reusable {
		return nil
	}
	w.Name = name
	data, err := json.Marshal(w.contents)
	if err != nil {
		return err
	}
	return os.WriteFile(w.path("contents"), data, 0o666)
}
