package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/schemas"
)

// Checkout makes a branch with the files in the repository of folder, and one of the same
// name in each submodule that they changed. It leaves every working tree alone.
//
// A branch that is there already must have those files. With advance it may also be behind
// them, and is then moved, unless it is checked out.
func Checkout(ctx context.Context, folder string, files Files, branch string, advance bool) (err error) {
	defer classify(ctx, &err)
	r, remove, err := tempRepo(ctx, folder, files)
	if err != nil {
		return err
	}
	defer remove()
	c, err := findCheckout(ctx, folder)
	if errors.Is(err, ErrNoCheckout) {
		return fmt.Errorf("%w; go to a clone of the thread's repository", err)
	} else if err != nil {
		return err
	}
	if _, err := c.Run(ctx, "check-ref-format", "refs/heads/"+branch); err != nil || strings.HasPrefix(branch, "-") || branch == "HEAD" || branch == "@" {
		return fmt.Errorf("git allows no branch named %q; choose another with --branch", branch)
	}
	s, err := r.last(ctx, files)
	if err != nil {
		return err
	}
	if len(files.Base.Shallow) > 0 && !has(ctx, c.Repo, files.Base.Head) {
		return fmt.Errorf("the thread was started in a shallow clone, at commit %s, which %s lacks; fetch that commit first", files.Base.Head, c.Dir)
	}
	modules := slices.Clone(files.Base.Modules)
	for _, change := range files.Changes {
		modules = append(modules, change.Modules...)
	}
	for i, m := range modules {
		sub := r.source(ctx, m.Path)
		if sub == nil {
			return fmt.Errorf("the thread changed the submodule %s, which is not checked out in %s; run: git submodule update --init --recursive", m.Path, c.Dir)
		}
		if err := r.give(ctx, sub, m.Commit, m.Needs); err != nil {
			return err
		}
		if !slices.ContainsFunc(modules[i+1:], func(later schemas.Module) bool { return later.Path == m.Path }) {
			if err := setBranch(ctx, sub, branch, m.Commit, advance); err != nil {
				return err
			}
		}
	}
	if err := r.give(ctx, c, s.commit, files.Base.Needs); err != nil {
		return err
	}
	return setBranch(ctx, c, branch, s.commit, advance)
}

// give copies a commit into a checkout that has the others.
func (r *repo) give(ctx context.Context, c *checkout, commit string, others []string) error {
	if has(ctx, c.Repo, commit) {
		return nil
	}
	if has(ctx, c.Repo, r.base.Head) {
		others = append(slices.Clone(others), r.base.Head)
	}
	// Git writes the pack through a temporary file in its own repository, which may be on another disk.
	from := c.With("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + quote(r.path("objects")))
	_, err := from.Feed(ctx, revisions(commit, others), "pack-objects", "--quiet", "--revs", "--no-use-bitmap-index", filepath.Join(c.objects, "pack", "pack"))
	return err
}

func setBranch(ctx context.Context, c *checkout, branch, commit string, advance bool) error {
	old, err := c.Run(ctx, "rev-parse", "--quiet", "--verify", "refs/heads/"+branch)
	switch {
	case git.Exited(err, 1):
		_, err = c.Run(ctx, "branch", "--no-track", "--", branch, commit)
	case err != nil || old == commit:
	case advance && succeeds(c.Run(ctx, "merge-base", "--is-ancestor", old, commit)):
		_, err = c.Run(ctx, "branch", "--force", "--no-track", "--", branch, commit)
	default:
		err = errors.New("it is there already, with other commits")
	}
	if err != nil {
		return fmt.Errorf("cannot make the branch %s in %s: %w; choose another name with --branch", branch, c.Dir, err)
	}
	return nil
}

func succeeds(_ string, err error) bool { return err == nil }
