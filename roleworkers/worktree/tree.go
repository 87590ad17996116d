package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/workflow"
)

// A tree is the files of one repository in a worktree: those of the worktree
// itself, or of one of its submodules.
type tree struct {
	repo
	// source is the user's checkout of the same repository.
	source       repo
	branch, base string

	// A submodule is a clone. As a linked worktree, it would let an agent's
	// "git submodule update" point the user's own submodule at the wrong folder.
	clone      bool
	submodules []*tree
	// empty holds the folders of the submodules that source lacks too.
	empty []string
	// initial is what history returned before the role ran.
	initial string
}

// checkOut fills a repository that has no files yet, and its submodules.
func (t *tree) checkOut(ctx context.Context) error {
	gitDir, err := t.git(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return err
	}
	// The role may point the .git file elsewhere, or remove it.
	t.Repo = t.With("GIT_DIR="+gitDir, "GIT_WORK_TREE="+t.Dir)
	if _, err := t.git(ctx, "checkout", "--quiet", "--force", "--no-recurse-submodules", "-B", t.branch, t.base); err != nil {
		return explain(err, fmt.Sprintf("%s must have commit %.12s (for a submodule, run: git submodule update), "+
			"and any filter that it requires must be in your global git settings", t.source.Dir, t.base))
	}
	index, err := t.Index(ctx)
	if err != nil {
		return err
	}
	for _, entry := range index {
		if entry.Mode == git.Gitlink {
			if err := t.addSubmodule(ctx, entry.Path, entry.ID); err != nil {
				return err
			}
		}
	}
	t.initial, err = t.history(ctx)
	return err
}

func (t *tree) addSubmodule(ctx context.Context, path, commit string) error {
	from, dir := filepath.Join(t.source.Dir, path), filepath.Join(t.Dir, path)
	if !disk.Exists(dir) { // A sparse checkout leaves it out.
		return nil
	}
	if !disk.Exists(filepath.Join(from, ".git")) {
		t.empty = append(t.empty, dir)
		return nil
	}
	cloner := repo{git.Repo{Dir: t.Dir}.With("GIT_ALLOW_PROTOCOL=file")}
	if _, err := cloner.git(ctx, "clone", "--quiet", "--shared", "--no-checkout", "--template=", "--", from, dir); err != nil {
		return err
	}
	sub := &tree{repo: at(dir), source: at(from), branch: t.branch, base: commit, clone: true}
	err := sub.checkOut(ctx)
	t.submodules, t.empty = append(t.submodules, sub), append(t.empty, sub.empty...)
	return err
}

// commit commits the changes that git does not ignore, those in submodules first.
func (t *tree) commit(ctx context.Context, body string) error {
	for _, sub := range t.submodules {
		if err := errors.Join(sub.commit(ctx, body), sub.copyToSource(ctx)); err != nil {
			return err
		}
	}
	r, err := t.Untrusted(ctx)
	if err != nil {
		return err
	}
	// This fails during a merge with conflicts, whose markers must not be committed.
	if _, err := r.Run(ctx, "write-tree"); err != nil {
		return err
	}
	edits, err := r.Edits(ctx)
	if err != nil {
		return err
	}
	if _, err := r.Stage(ctx, edits); err != nil {
		return err
	}
	files, err := r.Run(ctx, "write-tree")
	if err != nil {
		return err
	}
	changed, err := r.Deltas(ctx, "HEAD", files)
	if err != nil || len(changed) == 0 {
		return err
	}
	subject := changed[0].Path
	if len(changed) > 1 {
		subject += fmt.Sprintf(" and %d more", len(changed)-1)
	}
	if _, err := r.Run(ctx, "var", "GIT_COMMITTER_IDENT"); err != nil {
		r = r.AsRondo()
	}
	commit, err := r.Feed(ctx, "Change "+subject+"\n\n"+body+"\n", "commit-tree", "--no-gpg-sign", "-p", "HEAD", files)
	if err == nil {
		_, err = t.git(ctx, "update-ref", "HEAD", commit)
	}
	return err
}

// copyToSource puts a submodule's new commits on a branch of the user's checkout
// of it, so that they outlive the worktree.
func (t *tree) copyToSource(ctx context.Context) error {
	head, err := t.git(ctx, "rev-parse", "HEAD")
	if err != nil || head == t.base {
		return err
	}
	packs, err := t.source.git(ctx, "rev-parse", "--path-format=absolute", "--git-path", "objects/pack/pack")
	if err != nil {
		return err
	}
	if _, err := t.feed(ctx, head+"\n^"+t.base+"\n", "pack-objects", "--quiet", "--revs", packs); err != nil {
		return err
	}
	_, err = t.source.git(ctx, "update-ref", "refs/heads/"+t.branch, head)
	return err
}

// history lists the current branch, and the commits that would be hard to find
// without the tree. Its reflog may be all that leads to a commit that was undone.
func (t *tree) history(ctx context.Context) (string, error) {
	refs := "refs/heads/" + t.branch
	if t.clone {
		refs = "--all"
	}
	heads, err := t.git(ctx, "rev-parse", "HEAD", refs, "--symbolic-full-name", "HEAD")
	visited, logErr := t.git(ctx, "rev-list", "--walk-reflogs", "HEAD", "--")
	all := strings.Fields(heads + " " + visited)
	slices.Sort(all)
	return strings.Join(slices.Compact(all), " "), errors.Join(err, logErr)
}

// untouched must follow commit, and is false at any doubt.
func (t *tree) untouched(ctx context.Context) bool {
	if history, err := t.history(ctx); err != nil || history != t.initial {
		return false
	}
	// With no exclusions this lists ignored files too.
	files, err := t.git(ctx, "ls-files", "-v", "-z", "--cached", "--others", "--directory", "--no-empty-directory")
	for entry := range strings.SplitSeq(files, "\x00") {
		// Any tag but H is for a new file, or one that git was told not to look at.
		// A sparse checkout marks files too, but those are not there.
		if tag, name, ok := strings.Cut(entry, " "); ok && tag != "H" && disk.Exists(filepath.Join(t.Dir, name)) {
			return false
		}
	}
	for _, dir := range t.empty { // Git does not look into these.
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			return false
		}
	}
	return err == nil && !slices.ContainsFunc(t.submodules, func(sub *tree) bool { return !sub.untouched(ctx) })
}

// A repo is a place to run git. A step may have written its settings since the last
// command, so each one checks them again.
type repo struct{ git.Repo }

func at(dir string) repo { return repo{git.Repo{Dir: dir}} }

func (r repo) git(ctx context.Context, args ...string) (string, error) {
	return r.feed(ctx, "", args...)
}

func (r repo) feed(ctx context.Context, input string, args ...string) (string, error) {
	checked, err := r.Untrusted(ctx)
	if err != nil {
		return "", err
	}
	return checked.Feed(ctx, input, args...)
}

// explain makes git's own answer permanent, and adds the fix.
func explain(err error, fix string) error {
	if _, ok := errors.AsType[*git.Error](err); ok {
		return workflow.Permanent(fmt.Errorf("%w; %s", err, fix))
	}
	return err
}
