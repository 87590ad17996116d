package workspace

import (
	"context"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// A ConflictError says that two changes cannot be merged.
type ConflictError struct{ Paths []string }

func (e *ConflictError) Error() string {
	return "its change conflicts with that of a step which finished earlier, in " + list(e.Paths)
}

// Merge returns the change that adds to ours what theirs has beyond the changes that they
// share, or nil if ours has all of that. It needs no copy of the files.
func (c Cache) Merge(ctx context.Context, thread string, ours, theirs Files) (change *schemas.Change, err error) {
	defer classify(ctx, &err)
	if err := theirs.check(); err != nil {
		return nil, err
	}
	r, place, err := c.take(ctx, thread, ours, "merge-")
	if err != nil {
		return nil, err
	}
	defer place.release()
	ourStates, err := r.resolve(ctx, ours)
	if err != nil {
		return nil, err
	}
	their, err := r.last(ctx, theirs)
	if err != nil {
		return nil, err
	}
	ourNames, theirNames, shared := ours.names(), theirs.names(), 0
	for shared < min(len(ours.Changes), len(theirs.Changes)) && ourNames[shared+1] == theirNames[shared+1] {
		shared++
	}
	from, our := ourStates[shared], ourStates[len(ours.Changes)]
	merged := their
	if from != our {
		if merged, err = r.merge(ctx, from, our, their); err != nil {
			return nil, err
		}
	}
	deltas, err := r.Deltas(ctx, our.commit, merged.commit)
	if err != nil || len(deltas) == 0 && merged.head == our.head {
		return nil, err
	}
	if change, err = r.change(ctx, ours.Name(), our, merged, deltas, maxHistory); err != nil {
		return nil, err
	}
	// Their packs may be stored under another thread.
	for _, their := range theirs.Changes[shared:] {
		for _, m := range their.Modules {
			m.Pack = slices.Clone(m.Pack)
			for i, part := range m.Pack {
				text, err := theirs.text(ctx, part)
				if err != nil {
					return nil, busError{err}
				}
				m.Pack[i] = schemas.Inline(text)
			}
			change.Modules = append(change.Modules, m)
		}
	}
	return change, nil
}

func (r *repo) merge(ctx context.Context, from, ours, theirs state) (state, error) {
	// Before git 2.40, the only way to name the base of a merge is to make it the parent of both sides.
	args := []string{"merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"}
	for _, side := range []state{ours, theirs} {
		commit, err := commitTree(ctx, r.Repo, side.commit+"^{tree}", side.commit, from.commit)
		if err != nil {
			return ours, err
		}
		args = append(args, commit)
	}
	// A new file stays in a folder that the other side renamed, as it does when no path
	// overlaps. And no attribute chooses a program to merge with.
	empty, err := r.Run(ctx, "mktree")
	if err != nil {
		return ours, err
	}
	out, err := r.Set("merge.directoryRenames", "false").Set("merge.default", "text").With("GIT_ATTR_SOURCE="+empty).Run(ctx, args...)
	fields := git.Split(out)
	if git.Exited(err, 1) && len(fields) > 0 {
		paths := fields[1:]
		for i := range paths { // A file that is in a folder's way is named with its side.
			paths[i] = strings.TrimSuffix(strings.TrimSuffix(paths[i], "~"+args[len(args)-2]), "~"+args[len(args)-1])
		}
		return ours, &ConflictError{slices.Compact(paths)}
	} else if err != nil {
		return ours, err
	}
	return r.join(ctx, fields[0], from, ours, theirs)
}

// change describes the way from the named files, which are in one state, to another.
func (r *repo) change(ctx context.Context, name string, from, to state, deltas []git.Delta, limit int64) (c *schemas.Change, err error) {
	c = &schemas.Change{From: name, Commit: to.commit, Count: len(deltas)}
	if to.head != from.head {
		c.Head = to.head
	}
	for _, d := range deltas[:min(len(deltas), schemas.MaxPaths)] {
		c.Paths = append(c.Paths, text.Valid(d.Path))
	}
	if c.Pack, err = pack(ctx, r.Repo, limit, to.commit, from.commit); err != nil {
		return nil, err
	}
	return c, nil
}
