package worktree

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/workflow"
)

type worktree struct {
	checkout
	branch, path string
	// cwd is the call's folder within path.
	cwd string
	// earlier holds the branches of this step's earlier runs.
	earlier []string
}

// home holds a checkout's worktrees. It is not under .git, where coding agents
// refuse to write, nor in a temporary folder, which the system empties.
func (c checkout) home() string { return filepath.Join(c.top, ".rondo", "worktrees") }

func create(ctx context.Context, from string, step workflow.Step) (*worktree, error) {
	checkout, err := findCheckout(ctx, from)
	if err != nil {
		return nil, err
	}
	w := &worktree{checkout: checkout}
	return w, w.locked(ctx, func() error {
		if err := w.chooseName(ctx, step); err != nil {
			return err
		}
		err := w.add(ctx)
		if err != nil {
			// The name was free and no role has been here, so nothing is lost.
			ctx, cancel := afterwards(ctx)
			defer cancel()
			_, _ = git(ctx, w.top, "worktree", "remove", "--force", "--force", w.path)
			_ = w.removeRest(ctx)
		}
		return err
	})
}

var unsafeInName = regexp.MustCompile(`[^\w-]`)

// chooseName passes over any name that an earlier run of the step has left.
func (w *worktree) chooseName(ctx context.Context, step workflow.Step) error {
	// With no slash, it cannot clash with a branch named "rondo".
	first := fmt.Sprintf("rondo-%s-%d", unsafeInName.ReplaceAllString(step.Thread, "_"), step.Number)
	out, err := git(ctx, w.top, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/"+first+"*")
	if err != nil {
		return err
	}
	branches := strings.Fields(out)
	w.branch = first
	for n := 2; ; n++ {
		w.path = filepath.Join(w.home(), w.branch)
		if slices.Contains(branches, w.branch) {
			w.earlier = append(w.earlier, w.branch)
		} else if _, err := os.Lstat(w.path); err != nil {
			return nil
		}
		w.branch = fmt.Sprintf("%s-%d", first, n)
	}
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
	if _, err := git(ctx, w.top, "worktree", "add", "--quiet", "-b", w.branch, w.path, w.head); err != nil {
		return err
	}
	// The call's folder may hold no committed file.
	w.cwd = filepath.Join(w.path, w.prefix)
	return os.MkdirAll(w.cwd, 0o777)
}

// inside runs git in the worktree. If the role has broken that, git must not
// answer for the checkout around it.
func (w *worktree) inside(ctx context.Context, args ...string) (string, error) {
	return run(ctx, program.Command{Dir: w.path, Env: []string{"GIT_CEILING_DIRECTORIES=" + w.home()}}, args)
}

// untouched is false at any doubt.
func (w *worktree) untouched(ctx context.Context) bool {
	status, err := w.inside(ctx, "status", "--porcelain", "--ignored", "--untracked-files=normal", "--ignore-submodules=none")
	if err != nil || status != "" || w.currentBranch(ctx) != w.branch {
		return false
	}
	// The reflog goes with the worktree, and may be all that leads to a commit
	// that the role made and then left.
	commits, err := w.inside(ctx, "rev-parse", "HEAD", "refs/heads/"+w.branch)
	visited, logErr := w.inside(ctx, "rev-list", "--walk-reflogs", "HEAD", "--")
	if err != nil || logErr != nil {
		return false
	}
	moved := slices.ContainsFunc(strings.Fields(commits+" "+visited), func(commit string) bool { return commit != w.head })
	return !moved && !w.hidesChanges(ctx)
}

// hidesChanges reports a file that git status has been told not to look at.
func (w *worktree) hidesChanges(ctx context.Context) bool {
	files, err := w.inside(ctx, "ls-files", "-v", "-z")
	for entry := range strings.SplitSeq(files, "\x00") {
		// A sparse checkout marks files too, but those are not there.
		if tag, name, ok := strings.Cut(entry, " "); ok && tag != "H" {
			if _, err := os.Lstat(filepath.Join(w.path, name)); err == nil {
				return true
			}
		}
	}
	return err != nil
}

// currentBranch differs from branch if the role has moved to one of its own.
func (w *worktree) currentBranch(ctx context.Context) string {
	ref, _ := w.inside(ctx, "symbolic-ref", "--quiet", "HEAD")
	return cmp.Or(strings.TrimPrefix(ref, "refs/heads/"), w.branch)
}

// remove uses no force, so git too checks that nothing is lost.
func (w *worktree) remove(ctx context.Context) error {
	if _, err := git(ctx, w.top, "worktree", "remove", w.path); err != nil {
		return err
	}
	return w.removeRest(ctx)
}

// removeRest deletes the branch unless it has moved, and home if it is empty.
func (w *worktree) removeRest(ctx context.Context) error {
	if entries, _ := os.ReadDir(w.home()); len(entries) == 1 && entries[0].Name() == ".gitignore" {
		_ = os.Remove(filepath.Join(w.home(), ".gitignore"))
		_ = os.Remove(w.home())
		_ = os.Remove(filepath.Dir(w.home()))
	}
	_, err := git(ctx, w.top, "update-ref", "-d", "refs/heads/"+w.branch, w.head)
	return err
}
