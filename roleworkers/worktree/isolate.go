// Package worktree gives a script's call a git worktree of its own.
package worktree

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/reply"
	"github.com/rondo/rondo/workflow"
)

// tidyTime bounds the tidying after a call, which a cancel does not cut short.
const tidyTime = time.Minute

// Isolate returns next, with a git worktree for each call whose isolation option
// is "worktree". The worktree is on a new branch from the HEAD of the call's cwd
// option, or else of the current folder, and next gets the same sub-folder of it
// as its cwd option. Other calls pass through.
//
// An untouched worktree is removed with its branch. Any other is kept, however
// the call ends, and the Response names its branch.
func Isolate(next roleworkers.Handler) roleworkers.Handler {
	return roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		options, err := reply.OptionsOf(req)
		if err != nil {
			return roleworkers.Response{}, err
		}
		isolation, err := options.Text("isolation")
		switch {
		case err != nil:
			return roleworkers.Response{}, err
		case isolation == "":
			return next.Handle(ctx, req)
		case isolation != "worktree":
			return roleworkers.Response{}, workflow.Permanent(fmt.Errorf("unknown isolation %q; write 'worktree', or leave the option out", isolation))
		}
		return isolated(ctx, next, *req, options)
	})
}

func isolated(ctx context.Context, next roleworkers.Handler, req roleworkers.Request, options reply.Options) (res roleworkers.Response, err error) {
	from, err := options.Text("cwd")
	if err != nil {
		return res, err
	}
	tree, err := create(ctx, from, req.Step)
	if err != nil {
		return res, cannotCreate(err)
	}
	defer func() {
		ctx, cancel := afterwards(ctx)
		defer cancel()
		for _, branch := range tree.earlier {
			res.Logs = append(res.Logs, fmt.Sprintf("step %d ran before; that run's branch is %s", req.Number, branch))
		}
		if tree.untouched(ctx) {
			err := tree.locked(ctx, func() error { return tree.remove(ctx) })
			if err == nil {
				return
			}
			res.Logs = append(res.Logs, fmt.Sprintf("[warn] step %d: cannot remove its worktree: %v", req.Number, err))
		}
		res.Branch = tree.currentBranch(ctx)
		res.Logs = append(res.Logs, fmt.Sprintf("step %d kept its worktree %s, on branch %s", req.Number, tree.path, res.Branch))
	}()
	if options["cwd"], err = json.Marshal(tree.cwd); err != nil {
		return res, err
	}
	if req.Options, err = reply.Encode(options); err != nil {
		return res, err
	}
	return next.Handle(ctx, &req)
}

func afterwards(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
}

// cannotCreate keeps the outcome of err outermost, where it has one.
func cannotCreate(err error) error {
	wrapped := fmt.Errorf("cannot make a git worktree: %w", err)
	if marked, ok := errors.AsType[*workflow.Error](err); ok {
		return &workflow.Error{Outcome: marked.Outcome, Err: wrapped}
	}
	return wrapped
}
