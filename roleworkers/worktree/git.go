package worktree

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/workflow"
)

// The agents run git in the same repository without our lock, so wait for theirs.
// A file monitor would be started and stopped again for every command.
var gitCommand = []string{
	"git", "-c", "core.filesRefLockTimeout=20000", "-c", "core.packedRefsTimeout=20000", "-c", "core.fsmonitor=",
}

// A worker that was started from a git hook inherits these, and with them git
// would check out into the index of the user's own checkout.
var hookVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	return run(ctx, program.Command{Dir: dir}, args)
}

func run(ctx context.Context, cmd program.Command, args []string) (string, error) {
	cmd.Argv, cmd.Env = slices.Concat(gitCommand, args), slices.Concat(hookVariables, cmd.Env)
	exit, err := cmd.Run(ctx)
	if err != nil {
		return "", err
	}
	if err := exit.Err("git " + args[0]); err != nil {
		return "", refusal{err}
	}
	return strings.TrimSuffix(string(exit.Stdout), "\n"), nil
}

// A refusal is git's own answer, as against a failure to run it.
type refusal struct{ error }

// explain makes a refusal permanent, and adds the fix.
func explain(err error, fix string) error {
	if _, ok := errors.AsType[refusal](err); ok {
		return workflow.Permanent(fmt.Errorf("%w; %s", err, fix))
	}
	return err
}

// A checkout is where a call would have run without isolation.
type checkout struct {
	// top is its root, and prefix the call's folder within that.
	top, prefix string
	// common is the git folder that all of the repository's worktrees share.
	common string
	head   string
}

func findCheckout(ctx context.Context, dir string) (c checkout, err error) {
	out, err := git(ctx, dir, "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil {
		return c, explain(err, "run in a git checkout, or name one with the cwd option")
	}
	top, prefix, _ := strings.Cut(out, "\n")
	c.top, c.prefix = filepath.FromSlash(top), filepath.FromSlash(prefix)
	if out, err = git(ctx, c.top, "rev-parse", "--git-common-dir", "HEAD^{commit}"); err != nil {
		return c, explain(err, "the repository needs a first commit")
	}
	if c.common, c.head, _ = strings.Cut(out, "\n"); !filepath.IsAbs(c.common) {
		c.common = filepath.Join(c.top, c.common)
	}
	return c, nil
}

// locked runs change while no other call, in any process, adds or removes a
// worktree: git fails when it meets one that is half made.
func (c checkout) locked(ctx context.Context, change func() error) error {
	lock := flock.New(filepath.Join(c.common, "rondo-worktrees.lock"), flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	defer func() { _ = lock.Close() }()
	return change()
}
