package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/workflow"
)

// A Setup is a command that makes what git ignores, in each new copy.
type Setup struct {
	Argv []string
	// Run runs it in a folder, and returns an error unless it succeeds.
	Run func(ctx context.Context, dir string) error
}

// A Copy is a working tree with a thread's files, held by one step.
//
// Its .git folder is for the role. It is made anew for each step, and Rondo's own git
// takes no setting from it.
type Copy struct {
	// Root is the top of the files, and Dir the folder in them in which the thread was started.
	Root, Dir string
	// Notes are lines for the thread's log. Record adds to them.
	Notes []string

	cache  Cache
	thread string
	place  place
	repo   *repo
	// tree is the thread's repository, with the copy's files and an index that no role touches.
	tree git.Repo
	at   state
	// head is what the role finds checked out, and branches the lines of packed-refs for work kept apart.
	head, branches string
	contents
}

// contents says what is in a copy. It is on the disk only while no step can have changed that.
type contents struct {
	// Name names the files.
	Name string
	// Links has the commit of each submodule at the top.
	Links map[string]string
	// Filtered says that some attribute names a filter.
	Filtered bool
}

// Open returns a copy that has exactly those files, and what git ignores of any that
// earlier steps of the thread left in it. The caller must close it.
func (c Cache) Open(ctx context.Context, thread string, files Files, setup Setup) (w *Copy, err error) {
	defer classify(ctx, &err)
	r, p, err := c.take(ctx, thread, files, "")
	if err != nil {
		return nil, err
	}
	w = &Copy{Root: filepath.Join(p.dir, "files"), cache: c, thread: thread, place: p, repo: r}
	w.Dir, w.tree = filepath.Join(w.Root, files.Base.Dir), r.workTree(w.Root, w.path("index"))
	if err := w.open(ctx, files, setup); err != nil {
		p.release()
		return nil, err
	}
	return w, nil
}

// Close gives the copy back to the cache.
func (w *Copy) Close() { w.place.release() }

func (w *Copy) path(name string) string { return filepath.Join(w.place.dir, name) }

func (r *repo) workTree(root, index string) git.Repo {
	tree := r.With("GIT_WORK_TREE="+root, "GIT_INDEX_FILE="+index)
	tree.Dir = root
	return tree
}

func (w *Copy) open(ctx context.Context, files Files, setup Setup) (err error) {
	if w.at, err = w.repo.last(ctx, files); err != nil {
		return err
	}
	if err := w.findBranches(ctx, files); err != nil {
		return err
	}
	_ = json.Unmarshal([]byte(disk.Text(w.path("contents"))), &w.contents) // Without it, the copy is reset.
	if err := os.RemoveAll(w.path("contents")); err != nil {
		return err
	}
	current, ready := w.Name == files.Name(), fmt.Sprintf("%q", setup.Argv)
	w.Name = files.Name()
	// What a step did to a copy may be past git's mending, so one that fails is made anew.
	if disk.Text(w.path("ready")) == ready && realFolder(w.place.dir, "files") {
		if !current {
			err = w.reset(ctx)
		}
		if err == nil {
			err = w.prepare(ctx)
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
	}
	if err := w.create(ctx, setup); err != nil {
		return err
	}
	return os.WriteFile(w.path("ready"), []byte(ready), 0o666)
}

func (w *Copy) create(ctx context.Context, setup Setup) error {
	if err := w.cache.discard(w.place.dir); err != nil {
		return err
	}
	trimmed := make(chan struct{})
	go func() {
		defer close(trimmed)
		_ = w.cache.trim() // The next new copy tries again.
	}()
	defer func() { <-trimmed }()
	if err := w.repo.learnSettings(ctx); err != nil {
		return err
	}
	if !w.cache.takeSpare(w.place.dir) || w.reset(ctx) != nil {
		if err := errors.Join(w.cache.discard(w.place.dir), os.MkdirAll(w.Root, 0o777)); err != nil {
			return err
		}
		if err := w.reset(ctx); err != nil {
			return fmt.Errorf("cannot write the thread's files to %s: %w", w.Root, err)
		}
	}
	if err := w.prepare(ctx); err != nil || len(setup.Argv) == 0 {
		return err
	}
	if err := setup.Run(ctx, w.Dir); err != nil {
		if ctx.Err() != nil {
			return err
		}
		// Not wrapped: whatever the error says should happen next, a person must mend it.
		return workflow.Misconfigured(fmt.Errorf("the workspace's setup (%s) failed in %s: %s\nfix that command, or what it needs on this worker", strings.Join(setup.Argv, " "), w.Dir, err.Error()))
	}
	// Only some steps get a new copy, so the work of setup must be no part of any change.
	if _, err := w.tree.Run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh"); err != nil {
		return err
	}
	edits, err := w.tree.Edits(ctx)
	if err != nil {
		return err
	}
	if undone := slices.Concat(edits.Written, edits.Removed); len(undone) > 0 {
		w.note("setup changed files that git does not ignore, which was undone: " + list(undone))
	}
	if err := w.reset(ctx); err != nil {
		return err
	}
	return w.prepare(ctx)
}

func (w *Copy) note(line string) {
	if !slices.Contains(w.Notes, line) {
		w.Notes = append(w.Notes, line)
	}
}

// reset gives the copy the files of its state, whatever it had.
func (w *Copy) reset(ctx context.Context) error {
	if err := os.RemoveAll(w.path("index.lock")); err != nil { // A worker that was killed leaves it.
		return err
	}
	used := disk.Exists(w.path("index"))
	entries, err := w.fill(ctx, w.tree, "", w.at.commit, used)
	if err != nil {
		return err
	}
	w.Links, w.Filtered = gitlinks(entries), w.noteFilters(entries)
	now := w.repo.conversions(entries)
	if now == disk.Text(w.path("conversions")) {
		return nil
	}
	if used { // Without an index git writes each file again, as in a new copy.
		if err := errors.Join(os.Remove(w.path("index")), os.RemoveAll(w.path("head"))); err != nil {
			return err
		}
		if _, err := w.fill(ctx, w.tree, "", w.at.commit, false); err != nil {
			return err
		}
	}
	return os.WriteFile(w.path("conversions"), []byte(now), 0o666)
}

// fill checks a commit out, at that path of the copy, with its submodules.
func (w *Copy) fill(ctx context.Context, tree git.Repo, at, commit string, used bool) ([]git.Entry, error) {
	if _, err := tree.Run(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit); err != nil {
		return nil, err
	}
	// A .gitignore that is cleaned away may have hidden more to clean.
	for again := used; again; {
		removed, err := tree.Run(ctx, "clean", "-ffd")
		if err != nil {
			return nil, err
		}
		again = strings.Contains(removed, ".gitignore")
	}
	entries, err := tree.Index(ctx)
	for link, commit := range gitlinks(entries) {
		if err == nil {
			err = w.fillModule(ctx, path.Join(at, link), commit)
		}
	}
	return entries, err
}

func (w *Copy) fillModule(ctx context.Context, at, commit string) error {
	if !inside(at) || !realFolder(w.Root, at) {
		return fmt.Errorf("the submodule %q is not a folder inside the copy", at)
	}
	r, dir := w.repo, filepath.Join(w.Root, at)
	if r.source(ctx, at) != nil {
		if err := r.need(ctx, at, []string{commit}); err != nil {
			return err
		}
	}
	if !has(ctx, r.Repo, commit) {
		// Setup or a step may have fetched it. If not, the submodule stays empty.
		if own := checkoutAt(ctx, w.Root, at); own == nil || addLines(r.path("shallow"), own.shallowCommits()...) != nil || r.adopt(ctx, own.objects, maxHistory, commit) != nil {
			w.note(fmt.Sprintf("the submodule %s is empty in this worker's copy; in the worker's folder, run: git submodule update --init --recursive", at))
			return errors.Join(removeAll(dir), os.Mkdir(dir, 0o777))
		}
	}
	// To a snapshot, a commit that a remote has need not travel.
	gitDir := filepath.Join(dir, ".git")
	if err := r.writeGitDir(gitDir, commit+"\n", commit+" refs/remotes/rondo/start\n", ""); err != nil {
		return err
	}
	_, err := w.fill(ctx, r.workTree(dir, filepath.Join(gitDir, "index")), at, commit, true)
	return err
}

// prepare makes the role's .git folder, and the folder that it runs in.
func (w *Copy) prepare(ctx context.Context) error {
	if err := w.writeRoleRepo(ctx); err != nil {
		return err
	}
	if dir := w.repo.base.Dir; dir != "" && !realFolder(w.Root, dir) {
		root, err := os.OpenRoot(w.Root) // It follows no link that leads out.
		if err != nil {
			return err
		}
		defer func() { _ = root.Close() }()
		if err := root.MkdirAll(dir, 0o777); err != nil {
			return fmt.Errorf("the thread was started in %s, which is no longer a folder of its files: %w; fork it from an earlier round", dir, err)
		}
	}
	return nil
}
