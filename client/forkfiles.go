package client

import (
	"context"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// forkFiles is what a fork has of its parent's workspace.
type forkFiles struct {
	// inherited are the changes that the parent had from the threads that called it.
	inherited []*schemas.Change
	byRound   map[int][]*schemas.Change
	// finished and held are by step: the change that came with its result, and the result that waited for a merge.
	finished map[int]*schemas.Change
	held     map[int]*schemas.Kept
	// lost has the steps that failed with a conflict.
	lost map[int]bool
}

// planFiles gives a fork first files of its own, even if its parent found them late or had them from a caller.
func (c *Client) planFiles(ctx context.Context, f *fork) error {
	if f.start.Workspace == nil {
		return nil
	}
	files, err := c.store.ReadFiles(ctx, f.parent.ID)
	if err != nil {
		return err
	}
	f.start.Workspace, f.log.Fetch = &schemas.Workspace{Offered: files.Workspace.Offered, Base: files.Base}, files.Fetch
	f.files = forkFiles{
		inherited: files.Changes[:files.Inherited],
		byRound:   map[int][]*schemas.Change{}, finished: map[int]*schemas.Change{}, held: map[int]*schemas.Kept{}, lost: map[int]bool{},
	}
	round := 1
	for e := range f.log.Events {
		switch {
		case e.Type == schemas.StepHeld:
			f.files.held[e.Step] = e.Kept
		case e.Type == schemas.StepNoted:
		case e.Attempt != nil && e.Attempt.Outcome.UsesAttempt(), e.Type == schemas.StepCancelled:
			delete(f.files.held, e.Step)
			f.files.lost[e.Step] = e.Attempt != nil && e.Attempt.Failure == schemas.FailureConflict
		case e.Change != nil && e.Step != 0:
			f.files.byRound[round], f.files.finished[e.Step] = append(f.files.byRound[round], e.Change), e.Change
		}
		if e.Message != nil && e.Start == nil {
			round++
		}
	}
	return nil
}

// withChange adds to a script's result what its call did to the files.
func (f forkFiles) withChange(kept schemas.Kept) schemas.Kept {
	kept.Change = f.finished[kept.Step]
	// A child thread's work is in the parent only as it was merged.
	if held := f.held[kept.Step]; held != nil && held.Change.Child == nil {
		kept.Change, kept.Merged = held.Change, kept.Change
	}
	return kept
}

// unmerged returns a script's results that still wait for a merge.
func (f *fork) unmerged() (results []schemas.Kept) {
	for _, step := range f.parent.Held() {
		if held, call := f.files.held[step], f.calls[step]; held != nil && call != nil && held.Change.Child == nil {
			results = append(results, schemas.Kept{
				Key: thread.CallKey(call), Step: step, After: call.After, Content: held.Content, Meta: held.Meta, Change: held.Change,
			})
		}
	}
	return results
}
