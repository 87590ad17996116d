package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/internal/workspace"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// Changes says which files a step changed.
type Changes struct {
	Count int `json:"count"`
	// Paths has the first 100, from the repository's root.
	Paths []string `json:"paths"`
	// Discarded says that they are the edits of an attempt that gave no result, which no later step sees.
	Discarded bool `json:"discarded,omitempty"`
}

// newWorkspace returns the workspace of a new thread, with its first files stored, or nil if it has none.
func (c *Client) newWorkspace(ctx context.Context, id string, w Workflow, opts StartOptions) (*schemas.Workspace, error) {
	private := opts.Route.Private()
	mode := cmp.Or(opts.Workspace, w.Workspace(!private))
	if mode == schemas.WorkspaceNone {
		return nil, nil
	}
	space := &schemas.Workspace{Offered: mode == ""}
	if opts.Cwd == "" && !private {
		return space, nil
	}
	if opts.Key != "" {
		if _, err := c.store.Last(ctx, id); err == nil { // The key names a thread, which has its files.
			return nil, nil
		}
	}
	base, notes, err := workspace.Capture(ctx, cmp.Or(opts.Cwd, "."))
	marked, _ := errors.AsType[*workflow.Error](err)
	switch {
	case space.Offered && (errors.Is(err, workspace.ErrNoCheckout) || missing(opts.Cwd)):
		return nil, nil
	case errors.Is(err, workspace.ErrNoCheckout):
		if !private {
			c.bus.Logger().Warn("this folder is in no git checkout, so the thread's files will be the HEAD of its first worker's folder; " +
				"to give it your own, start it in your checkout")
		}
		return space, nil
	case private && marked != nil && marked.Outcome == schemas.OutcomeMisconfigured:
		return space, nil // The worker is this process. It tries again, and stops the thread so that it can be resumed.
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, thread.Refuse("cannot record the thread's first files: %v\nto run its roles in each worker's own folder instead, give --workspace none", err)
	}
	for _, note := range notes {
		c.bus.Logger().Warn(note)
	}
	space.Base = base
	return space, c.store.PutPacks(ctx, id, base.Blobs()...)
}

// missing reports whether a folder is not on this machine. A script's cwd may be one that only its workers have.
func missing(dir string) bool {
	_, err := os.Stat(dir)
	return errors.Is(err, fs.ErrNotExist)
}

func checkWorkspace(mode string) error {
	if mode != "" && mode != schemas.WorkspaceGit && mode != schemas.WorkspaceNone {
		return fmt.Errorf("there is no workspace %.40q; choose git or none", mode)
	}
	return nil
}

// addChanges notes what an event says of a step's files. It reports whether the event is about
// a dispatch that ran no role, and so is no attempt of the step.
func (st *stepHistory) addChanges(e *schemas.Event) (noRole bool) {
	note := func(c *schemas.Change, discarded bool) {
		if c != nil && c.Child == nil {
			st.Changes = &Changes{Count: c.Count, Paths: append([]string{}, c.Paths...), Discarded: discarded}
			st.Branch = cmp.Or(c.Branch, st.Branch)
		}
	}
	a, held := cmp.Or(e.Attempt, &schemas.Attempt{}), st.Merging
	switch {
	case e.Type == schemas.StepHeld:
		st.Merging, st.Changes, st.Error = true, nil, ""
		note(e.Kept.Change, false)
	case e.Message != nil, e.Result != nil:
		if st.Merging = false; held || st.Changes != nil && st.Changes.Discarded {
			st.Changes = nil
		}
		note(e.Change, false)
	case e.Type == schemas.ChangeKept: // A group has one for each of its members.
		earlier := cmp.Or(st.Changes, &Changes{})
		note(e.Change, false)
		st.Changes.Paths, st.Changes.Count = mergePaths(earlier, st.Changes)
	case e.Type == schemas.StepNoted:
		if st.Status != StepDone && !held {
			note(a.Change, true)
		}
		return false
	case e.Type == schemas.StepFailed, e.Type == schemas.StepCancelled, a.Outcome.UsesAttempt():
		if st.Merging = false; st.Changes != nil {
			st.Changes = &Changes{Count: st.Changes.Count, Paths: st.Changes.Paths, Discarded: true}
		}
		note(a.Change, true)
		return false
	default:
		note(a.Change, true)
	}
	return held || e.Type == schemas.FilesFound
}

func mergePaths(a, b *Changes) (paths []string, count int) {
	paths = slices.Concat([]string{}, a.Paths, b.Paths)
	slices.Sort(paths)
	twice := len(paths)
	paths = slices.Compact(paths)
	twice -= len(paths)
	return paths[:min(len(paths), schemas.MaxPaths)], a.Count + b.Count - twice
}
