package client

import (
	"context"
	"math/bits"
	"os"
	"slices"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/internal/workspace"
)

// A Verdict is what a test says of some files.
type Verdict string

// The verdicts.
const (
	Good Verdict = "good"
	Bad  Verdict = "bad"
	// Skip is for files that cannot be tested.
	Skip Verdict = "skip"
)

// A Revision is a thread's files as a step left them. Step 0 stands for the first files.
type Revision struct {
	Step  int    `json:"step"`
	Round int    `json:"round"`
	Role  string `json:"role"`
}

// BisectOptions say how to test a thread's files.
type BisectOptions struct {
	// Folder is as in Work.
	Folder string
	// Test judges a copy of the files, in which dir is the folder that steps run in. About
	// so many tests are left after it. Its edits are undone, except those that git ignores.
	Test func(ctx context.Context, dir string, at Revision, left int) (Verdict, error)
	// Setup is the command that prepares the copy, if any, and RunSetup runs it.
	Setup    []string
	RunSetup func(ctx context.Context, dir string) error
}

// Bisect finds the step after which a test first fails on a thread's files. It returns that one
// revision, which is that of step 0 if the first files fail, and none if the last ones pass.
// If skips leave it open which revision it is, it returns all that it may be.
func (c *Client) Bisect(ctx context.Context, id string, opts BisectOptions) ([]Revision, error) {
	_, files, err := c.findWork(ctx, id, Work{})
	if err != nil {
		return nil, err
	} else if files.Base == nil {
		return nil, thread.Refuse("thread %s has no files yet; its first worker brings them", id)
	}
	log, err := c.store.ReadFiles(ctx, id)
	if err != nil {
		return nil, err
	}
	revisions, changes := []Revision{{}}, []int{log.Inherited}
	for _, e := range log.Edits {
		if !e.Taken {
			continue
		}
		at, last := Revision{e.Step, min(e.Round, log.Round), e.Role}, len(revisions)-1
		if last > 0 && revisions[last] == at { // In a fork, a kept group has all of its members' edits.
			changes[last]++
		} else {
			revisions, changes = append(revisions, at), append(changes, changes[last]+1)
		}
	}
	dir, err := os.MkdirTemp("", "rondo-bisect-")
	if err != nil {
		return nil, err
	}
	cache := workspace.Cache{Dir: dir, Folder: opts.Folder}
	defer func() { _, _ = cache.Remove(id), os.RemoveAll(dir) }() // The first also deletes read-only folders.
	from, to, err := bisect(len(revisions), func(n, left int) (Verdict, error) {
		work, err := cache.Open(ctx, id, log.First(changes[n]), workspace.Setup{Argv: opts.Setup, Run: opts.RunSetup})
		if err != nil {
			return "", refuseUnmended(err)
		}
		defer work.Close()
		return opts.Test(ctx, work.Dir, revisions[n], left)
	})
	return revisions[from:to], err
}

// bisect returns the range of the n revisions within which the first bad one is.
func bisect(n int, test func(n, left int) (Verdict, error)) (from, to int, err error) {
	good, bad := -1, n
	var untested []int
	for i := range n {
		untested = append(untested, i)
	}
	for len(untested) > 0 {
		at := untested[len(untested)/2]
		if untested[0] == 0 { // Both ends come first, since the rest means nothing unless they differ.
			at = 0
		} else if bad == n {
			at = untested[len(untested)-1]
		}
		verdict, err := test(at, bits.Len(uint(len(untested)-1)))
		if err != nil {
			return 0, 0, err
		}
		switch verdict {
		case Good:
			good = at
		case Bad:
			bad = at
		case Skip:
		}
		untested = slices.DeleteFunc(untested, func(i int) bool { return i == at || i <= good || i >= bad })
	}
	if bad == n && good < n-1 {
		return 0, 0, thread.Refuse("no files were found to fail, and the newest cannot be tested")
	}
	return good + 1, min(bad+1, n), nil
}
