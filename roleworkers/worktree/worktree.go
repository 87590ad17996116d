package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/workflow"
)

// A worktree is the place of one run of a step.
type worktree struct {
	tree
	// prefix is the call's folder within the checkout.
	prefix string
	// common is the git folder that all of the repository's worktrees share.
	common string
	// earlier holds the branches of this step's earlier runs.
	earlier []string
}

// plan finds the checkout in which a call would have run without isolation.
func plan(ctx context.Context, dir string) (*worktree, error) {
	out, err := at(dir).git(ctx, "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil {
		return nil, explain(err, "run in a git checkout, or give the cwd option a folder that exists in one")
	}
	top, prefix, _ := strings.Cut(out, "\n")
	w := &worktree{prefix: filepath.FromSlash(prefix)}
	w.source.Dir = filepath.FromSlash(top)
	if out, err = w.source.git(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir", "HEAD^{commit}"); err != nil {
		return nil, explain(err, "the repository needs a first commit")
	}
	w.common, w.base, _ = strings.Cut(out, "\n")
	return w, nil
}

// home holds a checkout's worktrees. It is not under .git, where coding agents
// refuse to write, nor in a temporary folder, which the system empties.
func (w *worktree) home() string { return filepath.Join(w.source.Dir, ".rondo", "worktrees") }

// locked runs change while no other call, in any process, adds or removes a
// worktree: git fails when it meets one that is half made.
func (w *worktree) locked(ctx context.Context, change func() error) error {
	lock := flock.New(filepath.Join(w.common, "rondo-worktrees.lock"), flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	defer func() { _ = lock.Close() }()
	return change()
}

var unsafeInName = regexp.MustCompile(`[^\w-]`)

// chooseName passes over any name that an earlier run of the step has left.
func (w *worktree) chooseName(ctx context.Context, step workflow.Step) error {
	// With no slash, it cannot clash with a branch named "rondo".
	first := fmt.Sprintf("rondo-%s-%d", unsafeInName.ReplaceAllString(step.Thread, "_"), step.Number)
	out, err := w.source.git(ctx, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/"+first+"*")
	if err != nil {
		return err
	}
	branches := strings.Fields(out)
	w.branch, w.earlier = first, nil
	for n := 2; ; n++ {
		w.Dir = filepath.Join(w.home(), w.branch)
		if slices.Contains(branches, w.branch) {
			w.earlier = append(w.earlier, w.branch)
		} else if !disk.Exists(w.Dir) {
			return nil
		}
		w.branch = fmt.Sprintf("%s-%d", first, n)
	}
}

func (w *worktree) create(ctx context.Context, step workflow.Step) error {
	named := false
	err := w.locked(ctx, func() error {
		if err := w.chooseName(ctx, step); err != nil {
			return err
		}
		named = true
		return w.add(ctx)
	})
	if err == nil {
		err = w.checkOut(ctx)
	}
	if err != nil && named { // The name was free and no role has been here, so nothing is lost.
		ctx, cancel := afterwards(ctx)
		defer cancel()
		_ = w.remove(ctx)
	}
	return err
}

func (w *worktree) add(ctx context.Context) error {
	if err := os.MkdirAll(w.home(), 0o777); err != nil {
		return err
	}
	// The pattern covers this file too, so the checkout's status stays clean.
	ignore := filepath.Join(w.home(), ".gitignore")
	if info, err := os.Stat(ignore); err != nil || info.Size() == 0 {
		if err := os.WriteFile(ignore, []byte("*\n"), 0o666); err != nil {
			return err
		}
	}
	// Other settings may apply inside, so the files are checked out from there.
	_, err := w.source.git(ctx, "worktree", "add", "--quiet", "--no-checkout", "-b", w.branch, w.Dir, w.base)
	return err
}

// finalBranch returns the branch that holds the work, which the role may have chosen.
func (w *worktree) finalBranch(ctx context.Context) string {
	if ref, err := w.git(ctx, "symbolic-ref", "--quiet", "HEAD"); err == nil {
		return strings.TrimPrefix(ref, "refs/heads/")
	}
	if _, err := w.git(ctx, "branch", w.branch+"-detached", "HEAD"); err == nil {
		return w.branch + "-detached"
	}
	return w.branch
}

// remove deletes the folder, the branch unless it has moved, and home if it is empty.
func (w *worktree) remove(ctx context.Context) error {
	return w.locked(ctx, func() error {
		// Without force, git refuses any worktree that has a submodule.
		if _, err := w.source.git(ctx, "worktree", "remove", "--force", "--force", w.Dir); err != nil && disk.Exists(w.Dir) {
			return err
		}
		if entries, _ := os.ReadDir(w.home()); len(entries) == 1 && entries[0].Name() == ".gitignore" {
			_ = os.Remove(filepath.Join(w.home(), ".gitignore"))
			_ = os.Remove(w.home())
			_ = os.Remove(filepath.Dir(w.home()))
		}
		_, err := w.source.git(ctx, "update-ref", "-d", "refs/heads/"+w.branch, w.base)
		return err
	})
}
