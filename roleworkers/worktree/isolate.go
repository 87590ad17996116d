// Package worktree gives a script's call a git worktree of its own.
package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tidwall/sjson"

	"github.com/rondo/rondo/internal/disk"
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
// An untouched worktree is removed with its branch. In any other, however the call
// ends, the work is committed and the Response names its branch.
func Isolate(next roleworkers.Handler) roleworkers.Handler {
	return roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		isolation, err := reply.Option(req, "isolation")
		switch {
		case err != nil:
			return roleworkers.Response{}, err
		case isolation == "":
			return next.Handle(ctx, req)
		case isolation != "worktree":
			return roleworkers.Response{}, workflow.Permanent(fmt.Errorf("unknown isolation %q; write 'worktree', or leave the option out", isolation))
		}
		return isolated(ctx, next, *req)
	})
}

func isolated(ctx context.Context, next roleworkers.Handler, req roleworkers.Request) (res roleworkers.Response, err error) {
	from, err := reply.Option(&req, "cwd")
	if err != nil {
		return res, err
	}
	w, err := plan(ctx, from)
	if err != nil {
		return res, cannotCreate(err)
	}
	// With a draft, the last run did the work, and only its answer is left to finish.
	if req.Draft != "" && w.chooseName(ctx, req.Step) == nil && len(w.earlier) > 0 {
		w.branch = w.earlier[len(w.earlier)-1]
		if w.Dir = filepath.Join(w.home(), w.branch); disk.Exists(filepath.Join(w.Dir, ".git")) {
			defer func() { res.Branch = w.finalBranch(context.WithoutCancel(ctx)) }()
			return w.handle(ctx, next, req)
		}
	}
	if err := w.create(ctx, req.Step); err != nil {
		return res, cannotCreate(err)
	}
	defer func() {
		ctx, cancel := afterwards(ctx)
		defer cancel()
		w.finish(ctx, req.Step, &res)
	}()
	return w.handle(ctx, next, req)
}

func (w *worktree) handle(ctx context.Context, next roleworkers.Handler, req roleworkers.Request) (res roleworkers.Response, err error) {
	cwd := filepath.Join(w.Dir, w.prefix)
	if err := os.MkdirAll(cwd, 0o777); err != nil { // The call's folder may hold no committed file.
		return res, cannotCreate(err)
	}
	if req.Options, err = sjson.SetBytes(req.Options, "cwd", cwd); err != nil {
		return res, err
	}
	return next.Handle(ctx, &req)
}

// finish commits the role's work, or removes the worktree if there is none.
func (w *worktree) finish(ctx context.Context, step workflow.Step, res *roleworkers.Response) {
	logf := func(format string, args ...any) { res.Logs = append(res.Logs, fmt.Sprintf(format, args...)) }
	for _, branch := range w.earlier {
		logf("step %d ran before; that run's branch is %s", step.Number, branch)
	}
	for _, dir := range w.empty {
		logf("step %d had no files in submodule %s; your checkout lacks them too, until you run: git submodule update --init --recursive", step.Number, dir[len(w.Dir)+1:])
	}
	if err := w.commit(ctx, fmt.Sprintf("This is the work of step %d of Rondo thread %s.", step.Number, step.Thread)); err != nil {
		logf("[warn] step %d: its work is not committed, and is only in its worktree: %v", step.Number, err)
	} else if w.untouched(ctx) {
		if err = w.remove(ctx); err == nil {
			return
		}
		logf("[warn] step %d: cannot remove its worktree: %v", step.Number, err)
	}
	res.Branch = w.finalBranch(ctx)
	logf("step %d kept its worktree %s, on branch %s", step.Number, w.Dir, res.Branch)
}

func afterwards(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
}

func cannotCreate(err error) error { return fmt.Errorf("cannot make a git worktree: %w", err) }
