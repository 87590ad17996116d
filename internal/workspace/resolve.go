package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/schemas"
)

// A state is what some Files stand for.
type state struct {
	// commit has the files, after a commit for each change.
	commit string
	// head is that commit or an ancestor: the last that a person or a role made. It is
	// the HEAD of a copy, so that a role sees as uncommitted what others left so.
	head string
}

// recall returns a state whose objects are all here.
func (r *repo) recall(name string) (s state, ok bool) {
	s.commit, s.head, ok = strings.Cut(disk.Text(r.path("names", name)), " ")
	return s, ok
}

func (r *repo) remember(name string, s state) error {
	return disk.Replace(r.path("names", name), s.commit+" "+s.head, false)
}

// resolve unpacks what is new of the files, and returns the state before and after each change.
func (r *repo) resolve(ctx context.Context, files Files) ([]state, error) {
	names := files.names()
	states := make([]state, len(names))
	for i, name := range names {
		var known bool
		if states[i], known = r.recall(name); known {
			continue
		}
		var err error
		if i == 0 {
			states[0], err = state{files.Base.Commit, files.Base.Head}, r.unpackBase(ctx, files)
		} else if from := slices.Index(names[:i], files.Changes[i-1].From); from < 0 {
			err = fmt.Errorf("the thread's files are damaged: change %d began from files that the thread never had", i)
		} else if states[i], err = r.apply(ctx, files, files.Changes[i-1], states[from], states[i-1]); err != nil {
			err = fmt.Errorf("cannot apply change %d of the thread's files: %w", i, err)
		}
		if err == nil {
			err = r.remember(name, states[i])
		}
		if err != nil {
			return nil, err
		}
	}
	return states, nil
}

func (r *repo) last(ctx context.Context, files Files) (state, error) {
	if s, ok := r.recall(files.Name()); ok {
		return s, nil
	}
	states, err := r.resolve(ctx, files)
	if err != nil {
		return state{}, err
	}
	return states[len(states)-1], nil
}

func (r *repo) unpackBase(ctx context.Context, files Files) error {
	base := files.Base
	if err := r.need(ctx, "", base.Needs); err != nil {
		return err
	}
	if !has(ctx, r.Repo, base.Head) {
		if err := errors.Join(addLines(r.path("shallow"), base.Shallow...), r.unpackHistory(ctx, files)); err != nil {
			return err
		}
	} else if c := r.source(ctx, ""); c != nil && len(base.Pack) > 0 && has(ctx, c.Repo, base.Head) {
		if err := c.fillIn(ctx, []string{base.Head}); err != nil {
			return err
		}
	}
	if err := files.unpack(ctx, r.Repo, base.Edits, strict); err != nil {
		return err
	}
	return r.unpackModules(ctx, files, base.Modules)
}

// unpackHistory is not strict, since old repositories have faults that git only warns of.
// Git checks each path again as it writes the files.
func (r *repo) unpackHistory(ctx context.Context, files Files) error {
	base := files.Base
	if r.histories == "" || len(base.Needs) > 0 || len(base.Pack) == 0 {
		return files.unpack(ctx, r.Repo, base.Pack)
	}
	// Threads hold hard links to a cached pack, so it can be evicted while they use it. It is
	// named by its content: what one thread says of a commit must not reach another.
	key := ""
	for _, part := range base.Pack {
		key += part.Hash()
	}
	cached := filepath.Join(r.histories, boot+schemas.Inline(key).Hash()[:32])
	if linkPacks(cached, r.path("objects", "pack")) == nil && has(ctx, r.Repo, base.Head) {
		_ = os.Chtimes(cached, time.Now(), time.Now())
		return nil
	}
	if err := files.unpack(ctx, r.Repo, base.Pack); err != nil {
		return err
	}
	_ = linkPacks(r.path("objects", "pack"), cached) // Without it, the next thread unpacks again.
	return nil
}

// linkPacks links each index last, since git uses a pack once it has one.
func linkPacks(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o777); err != nil {
		return err
	}
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), ".idx"); ok {
			for _, file := range []string{name + ".pack", e.Name()} {
				if err := os.Link(filepath.Join(from, file), filepath.Join(to, file)); err != nil && !os.IsExist(err) {
					return err
				}
			}
		}
	}
	return nil
}

func (r *repo) unpackModules(ctx context.Context, files Files, modules []schemas.Module) error {
	for _, m := range modules {
		if err := r.need(ctx, m.Path, m.Needs); err != nil {
			return err
		}
		if err := files.unpack(ctx, r.Repo, m.Pack, strict); err != nil {
			return err
		}
	}
	return nil
}

// apply returns onto with a change that began from another state. No merge is tried: each
// path that it changed is set, which gives the same commit with any version of git.
func (r *repo) apply(ctx context.Context, files Files, c *schemas.Change, from, onto state) (state, error) {
	if err := files.unpack(ctx, r.Repo, c.Pack, strict); err != nil {
		return onto, err
	}
	if err := r.unpackModules(ctx, files, c.Modules); err != nil {
		return onto, err
	}
	left := state{c.Commit, cmp.Or(c.Head, from.head)}
	if from == onto {
		return left, nil
	}
	deltas, err := r.Deltas(ctx, from.commit, c.Commit)
	if err != nil {
		return onto, err
	}
	var entries []string
	for _, d := range deltas {
		entries = append(entries, d.Mode+" "+d.ID+"\t"+d.Path)
	}
	scratch, err := os.MkdirTemp(r.Dir, "new-")
	if err != nil {
		return onto, err
	}
	defer func() { _ = removeAll(scratch) }()
	index := r.With("GIT_INDEX_FILE="+filepath.Join(scratch, "index")).Set("core.ignoreCase", "false")
	if _, err := index.Run(ctx, "read-tree", onto.commit); err != nil {
		return onto, err
	}
	if _, err := index.Feed(ctx, git.Join(entries), "update-index", "-z", "--index-info"); err != nil {
		return onto, err
	}
	tree, err := index.Run(ctx, "write-tree")
	if err != nil {
		return onto, err
	}
	return r.join(ctx, tree, from, onto, left)
}

// join commits a tree that has the work of both sides since from. One commit of Rondo's is
// repeated on top of ours, and anything else is merged, so that a role's commits keep their IDs.
func (r *repo) join(ctx context.Context, tree string, from, ours, theirs state) (joined state, err error) {
	raw, err := r.Run(ctx, "cat-file", "commit", theirs.commit)
	if err != nil {
		return joined, err
	}
	header, message, _ := strings.Cut(raw, "\n\n")
	var people string
	var parents []string
	for line := range strings.SplitSeq(header, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "parent":
			parents = append(parents, value)
		case "author", "committer":
			people += line + "\n"
		}
	}
	header = "tree " + tree + "\nparent " + ours.commit + "\n"
	if theirs.head != from.head || !slices.Equal(parents, []string{from.commit}) {
		subject, _, _ := strings.Cut(message, "\n")
		header, message = header+"parent "+theirs.commit+"\n", "Merge: "+subject
	}
	joined.head = ours.head
	joined.commit, err = r.Feed(ctx, header+people+"\n"+message+"\n", "hash-object", "-t", "commit", "-w", "--stdin")
	switch {
	case theirs.head == from.head:
	case ours.head == from.head:
		joined.head = theirs.head
	default: // Both sides committed.
		joined.head = joined.commit
	}
	return joined, err
}
