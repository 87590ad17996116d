package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/schemas"
)

// A repo is a bare repository with one thread's commits. It borrows the objects of the
// checkout in this process's folder, and has no refs. Processes may share it.
type repo struct {
	git.Repo
	base *schemas.Base
	// folder is this process's own. Use source for its checkout.
	folder string
	// histories, if set, is where repositories that travel whole are cached.
	histories string

	found    *checkout
	searched bool
}

// repoSettings make the files the same whatever the user's own settings are.
const repoSettings = `[core]
	autocrlf = false
	eol = lf
	safecrlf = warn
	attributesFile = /dev/null
	sparseCheckout = false
	splitIndex = false
	ignoreStat = false
	protectHFS = true
	protectNTFS = true
	compression = 1
	looseCompression = 0
[submodule]
	recurse = false
`

// openRepo makes the repository in dir, unless it is there.
func openRepo(ctx context.Context, dir, folder string, files Files) (*repo, error) {
	if err := files.check(); err != nil {
		return nil, err
	}
	if err := git.CheckVersion(ctx); err != nil {
		return nil, err
	}
	r := &repo{Repo: dated(bare(dir), files.Base.Time), base: files.Base, folder: folder}
	if disk.Exists(dir) {
		return r, nil
	}
	fresh, err := os.MkdirTemp(filepath.Dir(dir), "new-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = removeAll(fresh) }()
	format := "sha1"
	if len(files.Base.Head) > 40 {
		format = "sha256"
	}
	if _, err := (git.Repo{Dir: fresh}).With("GIT_DEFAULT_REF_FORMAT=files").Run(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+format); err != nil {
		return nil, err
	}
	config := filepath.Join(fresh, "config")
	err = errors.Join(os.WriteFile(config, []byte(disk.Text(config)+repoSettings+"[include]\n\tpath = filters\n"), 0o666), os.Mkdir(filepath.Join(fresh, "names"), 0o777))
	if err == nil {
		if err = os.Rename(fresh, dir); disk.Exists(dir) { // Another step may have been first.
			err = nil
		}
	}
	return r, err
}

func bare(dir string) git.Repo { return git.Repo{Dir: dir}.With("GIT_DIR=" + dir) }

// tempRepo is a repository for one use.
func tempRepo(ctx context.Context, folder string, files Files) (r *repo, remove func(), err error) {
	dir, err := os.MkdirTemp("", "rondo-files-")
	if err != nil {
		return nil, nil, err
	}
	remove = func() { _ = removeAll(dir) }
	if r, err = openRepo(ctx, filepath.Join(dir, "repo"), folder, files); err != nil {
		remove()
	}
	return r, remove, err
}

func (r *repo) path(names ...string) string { return filepath.Join(r.Dir, filepath.Join(names...)) }

// source returns the checkout in this process's folder, or its submodule at that path, or nil.
func (r *repo) source(ctx context.Context, path string) *checkout {
	if !r.searched {
		r.found, _ = findCheckout(ctx, r.folder) // A worker needs none for files that travel whole.
		r.searched = true
	}
	if r.found == nil || path == "" {
		return r.found
	}
	return checkoutAt(ctx, r.found.Dir, path)
}

// lend lets the object folder to read those of another.
func lend(from, to string) error {
	if err := os.MkdirAll(filepath.Join(to, "info"), 0o777); err != nil {
		return err
	}
	if strings.Contains(from, "\n") {
		from = strconv.Quote(from)
	}
	return addLines(filepath.Join(to, "info", "alternates"), from)
}

// addLines appends those that a file lacks, in one write, since others may do so too.
func addLines(path string, lines ...string) error {
	have := strings.Split(disk.Text(path), "\n")
	if lines = slices.DeleteFunc(slices.Clone(lines), func(l string) bool { return slices.Contains(have, l) }); len(lines) == 0 {
		return nil
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(strings.Join(lines, "\n") + "\n")
	return errors.Join(err, f.Close())
}

// borrow makes the objects of a checkout, which may be nil, readable here.
func (r *repo) borrow(ctx context.Context, c *checkout) error {
	if c == nil {
		return nil
	}
	if id, err := c.Run(ctx, "hash-object", "--stdin"); err != nil || len(id) != len(r.base.Head) {
		return err // Its IDs are of another kind.
	}
	return errors.Join(lend(c.objects, r.path("objects")), addLines(r.path("shallow"), c.shallowCommits()...))
}

// need finds commits that the bus does not carry, for the submodule at that path if one is given.
func (r *repo) need(ctx context.Context, path string, commits []string) error {
	c := r.source(ctx, path)
	if err := r.borrow(ctx, c); err != nil {
		return err
	}
	lacking, err := missing(ctx, r.Repo, commits...)
	switch {
	case err != nil:
		return err
	case len(lacking) == 0 && c != nil:
		return c.fillIn(ctx, commits)
	case len(lacking) == 0:
		return nil
	case c == nil && path != "" && r.found != nil:
		return fmt.Errorf("the thread's files need commit %.12s of the submodule %s; in %s, run: git submodule update --init --recursive", lacking[0], path, r.found.Dir)
	case c == nil:
		_, why := findCheckout(ctx, r.folder)
		return fmt.Errorf("the thread's files build on commit %.12s, which is to be fetched from a remote, but %w; run rondo in a clone of the thread's repository", lacking[0], why)
	}
	if err := c.fetch(ctx, r.Repo, lacking); err != nil {
		return fmt.Errorf("the thread's files build on commit %s, which %s lacks and cannot fetch: %w\n"+
			"push that commit to a remote of that clone, or run rondo in a clone that has it", lacking[0], c.Dir, err)
	}
	return errors.Join(r.borrow(ctx, c), c.fillIn(ctx, commits))
}

// adopt copies a commit out of an object folder that a step wrote, with the checks that
// every other worker will make.
func (r *repo) adopt(ctx context.Context, objects string, limit int64, commit string, known ...string) error {
	parts, err := pack(ctx, r.With("GIT_ALTERNATE_OBJECT_DIRECTORIES="+quote(objects)), limit, commit, known...)
	if err != nil {
		return err
	}
	return Files{}.unpack(ctx, r.Repo, parts, strict)
}

// quote makes a string as git reads it in a settings file or a list of paths.
func quote(s string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(s) + `"`
}

func (r *repo) isAncestor(ctx context.Context, older, newer string) (bool, error) {
	_, err := r.Run(ctx, "merge-base", "--is-ancestor", older, newer)
	if git.Exited(err, 1) {
		return false, nil
	}
	return err == nil, err
}
