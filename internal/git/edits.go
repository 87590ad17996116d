package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Gitlink is the mode of a submodule in a tree or an index.
const Gitlink = "160000"

// Edits are how a working tree differs from its index, less what git ignores. A file that
// was only touched counts as written.
type Edits struct {
	Written, Removed []string
	// Nested has the repositories in the tree that are no submodules. Their files are in Written.
	Nested []string
	// Worktrees has the linked worktrees in the tree, which are left out.
	Worktrees []string
}

// Edits lists those of the working tree whose root is r.Dir. With Stage it does the work of
// git add, which would run git again in each submodule, under settings that were not checked.
func (r Repo) Edits(ctx context.Context) (Edits, error) {
	var nested []string
	for {
		e, repos, err := r.scan(ctx)
		if err != nil {
			return e, err
		}
		var opened []string
		for _, dir := range repos {
			info, err := os.Lstat(filepath.Join(r.Dir, dir, ".git"))
			switch {
			case slices.Contains(r.Submodules(ctx), dir):
				e.Written = append(e.Written, dir)
			case err != nil || !info.IsDir() || slices.Contains(nested, dir):
				e.Worktrees = append(e.Worktrees, dir)
			default:
				opened = append(opened, dir)
			}
		}
		if e.Nested = nested; len(opened) == 0 {
			return e, nil
		}
		if err := r.lookInto(ctx, opened); err != nil {
			return e, err
		}
		nested = append(nested, opened...)
	}
}

// scan also returns the repositories that the index does not have.
func (r Repo) scan(ctx context.Context) (e Edits, repos []string, err error) {
	var tracked, others string
	var both errgroup.Group
	both.Go(func() (err error) {
		tracked, err = r.Run(ctx, "diff-files", "--raw", "-z", "--ignore-submodules=dirty")
		return err
	})
	both.Go(func() (err error) {
		others, err = r.Run(ctx, "ls-files", "-z", "--others", "--exclude-standard")
		return err
	})
	err = both.Wait()
	for _, d := range parseRaw(tracked) {
		switch {
		case strings.Trim(d.Mode, "0") == "":
			e.Removed = append(e.Removed, d.Path)
		case d.Mode == Gitlink && d.OldMode != Gitlink:
			repos = append(repos, d.Path)
		default:
			e.Written = append(e.Written, d.Path)
		}
	}
	for _, path := range Split(others) {
		if dir, ok := strings.CutSuffix(path, "/"); ok {
			repos = append(repos, dir)
		} else {
			e.Written = append(e.Written, path)
		}
	}
	return e, repos, err
}

// lookInto makes git take nested repositories for plain folders, as it does with any that
// the index has a file in. The next scan finds that file removed.
func (r Repo) lookInto(ctx context.Context, dirs []string) error {
	empty, err := r.Run(ctx, "hash-object", "-t", "blob", "--stdin")
	if err != nil {
		return err
	}
	var entries []string
	for _, dir := range dirs {
		entries = append(entries, "100644 "+empty+"\t"+dir+"/.rondo-placeholder")
	}
	_, err = r.Feed(ctx, Join(entries), "update-index", "-z", "--index-info")
	return err
}

// Submodules returns the paths that the working tree's .gitmodules names.
func (r Repo) Submodules(ctx context.Context) (paths []string) {
	out, _ := r.Run(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`) // It fails if there is none.
	for _, entry := range Split(out) {
		_, path, _ := strings.Cut(entry, "\n")
		paths = append(paths, path)
	}
	return paths
}

// Stage puts the edits into the index, and returns git's warnings.
func (r Repo) Stage(ctx context.Context, e Edits) (warnings string, err error) {
	if len(e.Removed) > 0 {
		_, err = r.Feed(ctx, Join(e.Removed), "update-index", "--force-remove", "-z", "--stdin")
	}
	if err != nil || len(e.Written) == 0 {
		return "", err
	}
	return r.Stream(ctx, strings.NewReader(Join(e.Written)), nil, "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
}

// A Delta is one path that differs. A mode of zeros means that the path is not on that side.
type Delta struct{ OldMode, Mode, OldID, ID, Path string }

// parseRaw reads a diff that was asked for with --raw -z.
func parseRaw(out string) (all []Delta) {
	for fields := Split(out); len(fields) >= 2; fields = fields[2:] {
		if f := strings.Fields(strings.TrimPrefix(fields[0], ":")); len(f) >= 4 {
			all = append(all, Delta{f[0], f[1], f[2], f[3], fields[1]})
		}
	}
	return all
}

// Deltas compares two commits or trees.
func (r Repo) Deltas(ctx context.Context, from, to string) ([]Delta, error) {
	out, err := r.Run(ctx, "diff-tree", "-r", "--raw", "-z", "--no-renames", "--ignore-submodules=none", from, to)
	return parseRaw(out), err
}

// An Entry is one path of an index.
type Entry struct{ Mode, ID, Path string }

// Index lists the index.
func (r Repo) Index(ctx context.Context) (all []Entry, err error) {
	out, err := r.Run(ctx, "ls-files", "--stage", "-z")
	for _, line := range Split(out) {
		fields, path, _ := strings.Cut(line, "\t")
		mode, rest, _ := strings.Cut(fields, " ")
		id, _, _ := strings.Cut(rest, " ")
		all = append(all, Entry{mode, id, path})
	}
	return all, err
}
