package worktree

import (
	"context"
	"errors"
	"fmt"

	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/workflow"
)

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
