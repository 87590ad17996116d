package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/git"
)

// ErrNoCheckout is wrapped by the error for a folder that is in no git checkout.
var ErrNoCheckout = errors.New("is not in a git checkout")

const fetchTimeout = 15 * time.Minute

// A checkout is a working tree with a repository that this package did not make.
type checkout struct {
	git.Repo // at the root of the working tree
	// prefix is the sub-folder that was asked for, with slashes.
	prefix string
	// The rest are paths in its repository.
	objects, index, shallow string
}

// lookForCheckout tells a folder that is in no checkout without git, which it does not need.
func lookForCheckout(dir string) error {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	for at := dir; err == nil && !disk.Exists(filepath.Join(at, ".git")); at = filepath.Dir(at) {
		if at == filepath.Dir(at) {
			err = fmt.Errorf("%s %w", dir, ErrNoCheckout)
		}
	}
	return err
}

func findCheckout(ctx context.Context, dir string) (*checkout, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	out, err := git.Repo{Dir: dir}.Run(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel",
		"--git-path", "objects", "--git-path", "index", "--git-path", "shallow", "--show-prefix")
	if e, ok := errors.AsType[*git.Error](err); ok && (strings.Contains(e.Stderr, "not a git repository") || strings.Contains(e.Stderr, "must be run in a work tree")) {
		return nil, fmt.Errorf("%s %w", dir, ErrNoCheckout)
	} else if err != nil {
		return nil, err
	}
	f := strings.SplitN(out, "\n", 5)
	if len(f) < 5 {
		return nil, fmt.Errorf("git rev-parse in %s gave %q", dir, out)
	}
	return &checkout{git.Repo{Dir: filepath.FromSlash(f[0])}, strings.TrimSuffix(f[4], "/"), f[1], f[2], f[3]}, nil
}

// checkoutAt returns the checkout whose root is that path in root, or nil.
func checkoutAt(ctx context.Context, root, path string) *checkout {
	dir := filepath.Join(root, path)
	if !disk.Exists(filepath.Join(dir, ".git")) || !realFolder(root, path) {
		return nil
	}
	if c, err := findCheckout(ctx, dir); err == nil && c.prefix == "" && disk.Same(c.Dir, dir) {
		return c
	}
	return nil
}

// shallowCommits returns the commits whose parents a shallow clone lacks. A whole clone has no such file.
func (c *checkout) shallowCommits() []string { return strings.Fields(disk.Text(c.shallow)) }

// unpushed returns the commits that the remotes lack, and those of the remotes on which they build.
func unpushed(ctx context.Context, r git.Repo, commit string) (own, needs []string, err error) {
	out, err := r.Run(ctx, "rev-list", "--boundary", commit, "--not", "--remotes", "--")
	for _, id := range strings.Fields(out) {
		if boundary, ok := strings.CutPrefix(id, "-"); ok {
			needs = append(needs, boundary)
		} else {
			own = append(own, id)
		}
	}
	if len(own) == 0 {
		needs = []string{commit}
	}
	return own, needs, err
}

// missing returns those of the commits that r lacks.
func missing(ctx context.Context, r git.Repo, commits ...string) (lacking []string, err error) {
	if len(commits) == 0 {
		return nil, nil
	}
	out, err := r.Feed(ctx, strings.Join(commits, "\n"), "cat-file", "--batch-check")
	return slices.DeleteFunc(slices.Clone(commits), func(id string) bool { return strings.Contains(out, id+" commit ") }), err
}

func has(ctx context.Context, r git.Repo, commit string) bool {
	lacking, err := missing(ctx, r, commit)
	return err == nil && len(lacking) == 0
}

// fetching makes threads that start together fetch their base once.
var fetching sync.Map // of chan struct{}, by objects folder

// fetch gets commits from the checkout's own remotes, into its own repository, where its
// credentials apply. It returns why, if it could not. seen is a repository that borrows from it.
func (c *checkout) fetch(ctx context.Context, seen git.Repo, commits []string) error {
	turn, _ := fetching.LoadOrStore(c.objects, make(chan struct{}, 1))
	select {
	case turn.(chan struct{}) <- struct{}{}:
		defer func() { <-turn.(chan struct{}) }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, fmt.Errorf("git fetch took over %s", fetchTimeout))
	defer cancel()
	remotes, err := c.Run(ctx, "remote")
	if err != nil {
		return err
	}
	// A pack arrives whole or not at all, so a commit that is there has its files.
	online := c.Set("fetch.unpackLimit", "1")
	online.Online = true
	var why error
	// A fetch by ID changes no ref, but some servers refuse it.
	for _, ids := range [][]string{commits, nil} {
		for _, remote := range strings.Fields(remotes) {
			if lacking, err := missing(ctx, seen, commits...); err != nil || len(lacking) == 0 {
				return err
			}
			_, err := online.Run(ctx, append([]string{"fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules", "--", remote}, ids...)...)
			why = cmp.Or(why, err)
		}
	}
	if lacking, err := missing(ctx, seen, commits...); err != nil || len(lacking) == 0 {
		return err
	}
	return cmp.Or(why, errors.New("it has no remote that has it"))
}

// fillIn makes a partial clone fetch the files of the commits. A diff does that in one request.
func (c *checkout) fillIn(ctx context.Context, commits []string) error {
	if marks, _ := filepath.Glob(filepath.Join(c.objects, "pack", "*.promisor")); len(marks) == 0 {
		return nil
	}
	online := c.Repo
	online.Online = true
	empty, err := c.Run(ctx, "hash-object", "-t", "tree", "--stdin")
	for _, commit := range commits {
		if err == nil {
			_, err = online.Run(ctx, "diff-tree", "-r", "--shortstat", "--no-textconv", empty, commit)
		}
	}
	return err
}
