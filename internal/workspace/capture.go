package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/schemas"
)

// Capture returns a thread's first files: the HEAD of the checkout that dir is in, with its
// uncommitted and untracked files. It writes nothing to that checkout or its repository.
// The notes are for the person who starts the thread.
func Capture(ctx context.Context, dir string) (base *schemas.Base, notes []string, err error) {
	return capture(ctx, dir, true)
}

// CaptureHead is Capture without the uncommitted and untracked files.
func CaptureHead(ctx context.Context, dir string) (base *schemas.Base, notes []string, err error) {
	return capture(ctx, dir, false)
}

func capture(ctx context.Context, dir string, edits bool) (base *schemas.Base, notes []string, err error) {
	defer classify(ctx, &err)
	if err := lookForCheckout(dir); err != nil {
		return nil, nil, err
	}
	if err := git.CheckVersion(ctx); err != nil {
		return nil, nil, err
	}
	c, err := findCheckout(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	s := &snapshot{subject: "Work that was not committed when the thread started", headOnly: !edits, trusted: true}
	defer s.close()
	if base, err = s.base(ctx, c); errors.Is(err, schemas.ErrLimit) {
		err = fmt.Errorf("%w; push them to a remote or have git ignore them, or else use --workspace none", err)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot record the files of %s: %w", c.Dir, err)
	}
	return base, s.notes, nil
}

func (s *snapshot) base(ctx context.Context, c *checkout) (*schemas.Base, error) {
	r, head, commit, err := s.commit(ctx, c, "")
	if err != nil {
		return nil, err
	}
	base := &schemas.Base{Head: head, Commit: commit, Dir: c.prefix, Time: time.Now().Unix(), Modules: s.modules}
	if ref, err := c.Run(ctx, "symbolic-ref", "--quiet", "HEAD"); err == nil {
		base.Branch = strings.TrimPrefix(ref, "refs/heads/")
	}
	var own []string
	if own, base.Needs, err = unpushed(ctx, r, head); err == nil && len(own) > 0 {
		base.Shallow = slices.DeleteFunc(c.shallowCommits(), func(id string) bool { return !slices.Contains(own, id) })
		if base.Pack, err = pack(ctx, r, maxHistory, head, base.Needs...); err != nil {
			return nil, fmt.Errorf("the commits that no remote has: %w", err)
		}
	}
	if err == nil && commit != head {
		base.Edits, err = pack(ctx, r, maxChange, commit, head)
	}
	return base, err
}

// commit makes a commit of a checkout's files, at that path of the thread's. It is in the
// repository returned, which is the checkout's with a scratch index and object folder.
func (s *snapshot) commit(ctx context.Context, c *checkout, at string) (r git.Repo, head, commit string, err error) {
	if r, err = s.scratchRepo(ctx, c); err != nil {
		return r, "", "", err
	}
	if head, err = r.Run(ctx, "rev-parse", "--quiet", "--verify", "HEAD^{commit}"); git.Exited(err, 1) {
		var empty string
		if empty, err = r.Run(ctx, "mktree"); err == nil {
			head, err = commitTree(ctx, r, empty, "Start with no files")
		}
	}
	if err != nil || s.headOnly {
		return r, head, head, err
	}
	entries, err := r.Index(ctx)
	if err != nil {
		return r, "", "", err
	}
	if _, err := s.stage(ctx, r, at, gitlinks(entries), nil); err != nil {
		return r, "", "", err
	}
	tree, err := r.Run(ctx, "write-tree", "--missing-ok") // A partial clone lacks some files.
	if err != nil {
		return r, "", "", err
	}
	if before, err := r.Run(ctx, "rev-parse", head+"^{tree}"); err != nil || before == tree {
		return r, head, head, err
	}
	commit, err = commitTree(ctx, r, tree, s.subject, head)
	return r, head, commit, err
}

func (s *snapshot) scratchRepo(ctx context.Context, c *checkout) (r git.Repo, err error) {
	dir, err := os.MkdirTemp("", "rondo-files-")
	if err != nil {
		return r, err
	}
	s.scratch = append(s.scratch, dir)
	objects, index := filepath.Join(dir, "objects"), filepath.Join(dir, "index")
	if err := lend(c.objects, objects); err != nil {
		return r, err
	}
	if err := copyIndex(c.index, index); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	r = c.With("GIT_OBJECT_DIRECTORY="+objects, "GIT_INDEX_FILE="+index).Set("core.splitIndex", "false").Set("core.safecrlf", "false")
	if s.trusted {
		return r, nil
	}
	return dated(r, s.time).Untrusted(ctx)
}

// module records a submodule as the checkout that it is, and returns the commit of its files.
func (s *snapshot) module(ctx context.Context, c *checkout, parent, link string) (string, error) {
	m := schemas.Module{Path: path.Join(parent, link)}
	r, _, commit, err := s.commit(ctx, c, m.Path)
	var own []string
	if m.Commit = commit; err == nil {
		own, m.Needs, err = unpushed(ctx, r, commit)
	}
	if err == nil && len(own) > 0 {
		m.Pack, err = pack(ctx, r, maxChange, commit, m.Needs...)
		s.modules = append(s.modules, m)
	}
	if err != nil {
		return "", fmt.Errorf("submodule %s: %w", link, err)
	}
	return commit, nil
}

// dated fixes the time of r's commits.
func dated(r git.Repo, seconds int64) git.Repo {
	date := fmt.Sprintf("@%d +0000", max(seconds, 0))
	return r.With("GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date)
}

func commitTree(ctx context.Context, r git.Repo, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", "--no-gpg-sign", tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return r.AsRondo().Set("i18n.commitEncoding", "UTF-8").Feed(ctx, strings.ReplaceAll(message, "\x00", "")+"\n", args...)
}
