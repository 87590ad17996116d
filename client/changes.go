package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/internal/workspace"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/workflow"
)

// Work chooses a part of what a thread did to its files. The zero value is all of it.
type Work struct {
	// At chooses the thread up to a round.
	At *int
	// Step chooses one step: its result's change, or if it has no result, its last edits.
	// With it, Attempt chooses the edits of one of its attempts, from 1.
	Step, Attempt int
	// Folder is in a clone of the thread's repository, which has or can fetch what the bus
	// does not carry. The default is the current folder.
	Folder string
}

// Changes writes a diff that git apply takes, or with stat a summary of it.
func (c *Client) Changes(ctx context.Context, id string, work Work, stat bool, to io.Writer) error {
	before, after, err := c.findWork(ctx, id, work)
	if err != nil || before.Name() == after.Name() {
		return err
	}
	t, err := c.Get(ctx, id)
	if err != nil {
		return err
	}
	return refuseUnmended(workspace.Diff(ctx, to, work.Folder, t.Start.Cwd, before, after, stat))
}

// Checkout makes a branch that ends with that work, and has a commit for each step that
// changed files. It leaves the working tree alone, and returns the branch's name.
//
// With no name given, it is rondo-ID, and a later call moves it forward. A branch that has
// other commits is never changed.
func (c *Client) Checkout(ctx context.Context, id string, work Work, branch string) (string, error) {
	_, files, err := c.findWork(ctx, id, work)
	if err != nil {
		return "", err
	}
	if files.Base == nil {
		return "", thread.Refuse("thread %s has no files yet; its first worker brings them", id)
	}
	name := "rondo-" + id
	switch {
	case work.At != nil:
		name += fmt.Sprintf("-at-%d", *work.At)
	case work.Attempt != 0:
		name += fmt.Sprintf("-%d-attempt-%d", work.Step, work.Attempt)
	case work.Step != 0:
		name += fmt.Sprintf("-%d", work.Step)
	}
	name = cmp.Or(branch, name)
	if err := workspace.Checkout(ctx, work.Folder, files, name, branch == ""); err != nil {
		return "", refuseUnmended(err)
	}
	return name, nil
}

// refuseUnmended makes a refusal of what the caller must mend first, such as a folder that is no clone.
func refuseUnmended(err error) error {
	if _, ok := errors.AsType[*workflow.Error](err); ok {
		return thread.Refuse("%v", err)
	}
	return err
}

// findWork returns the files before and after the work.
func (c *Client) findWork(ctx context.Context, id string, work Work) (before, after workspace.Files, err error) {
	switch {
	case work.At != nil && work.Step != 0:
		return before, after, thread.Refuse("give a round or a step, not both")
	case work.Attempt != 0 && work.Step == 0:
		return before, after, thread.Refuse("an attempt belongs to a step; give that too, as in: rondo changes %s --step N --attempt %d", id, work.Attempt)
	}
	log, err := c.store.ReadFiles(ctx, id)
	switch {
	case err != nil:
		return before, after, err
	case log.Workspace == nil:
		if _, err := c.store.Last(ctx, id); err != nil {
			return before, after, err
		}
		return before, after, thread.Refuse("thread %s has no workspace, so its roles changed the files in their workers' folders; "+
			"to record a thread's files, start it with --workspace git", id)
	case work.Step != 0:
		return c.findStepWork(ctx, id, log, work)
	case work.At == nil:
		return log.First(log.Inherited), log.Files, nil
	case *work.At < 0 || *work.At > log.Round:
		return before, after, thread.Refuse("thread %s has no round %d; it has rounds 0 to %d", id, *work.At, log.Round)
	}
	n := log.Inherited
	for _, e := range log.Edits {
		if e.Taken && e.Round <= *work.At {
			n++
		}
	}
	return log.First(log.Inherited), log.First(n), nil
}

func (c *Client) findStepWork(ctx context.Context, id string, log *store.FileLog, work Work) (before, after workspace.Files, err error) {
	detail, err := c.Step(ctx, id, work.Step)
	if err != nil {
		return before, after, err
	}
	attempt := findAttempt(detail.History, work.Attempt)
	if attempt == nil && work.Attempt != 0 {
		return before, after, thread.Refuse("step %d of thread %s has no attempt %d that has ended; list them with: rondo show %[2]s --step %[1]d", work.Step, id, work.Attempt)
	}
	t, err := c.Get(ctx, id)
	if err != nil {
		return before, after, err
	}
	// A group's work is that of its members.
	within := map[int]bool{work.Step: true}
	for _, st := range t.Steps {
		within[st.Number] = within[st.Number] || within[st.Group]
	}
	var last *schemas.Change // the step's own newest edits
	var taken []int          // places in log.Changes
	n, earlier := log.Inherited, log.Inherited
	for _, e := range log.Edits {
		if e.Step == work.Step {
			last = e.Change
		}
		if e.Taken && within[e.Step] {
			taken = append(taken, n)
		}
		if e.Taken {
			if n++; e.Step < work.Step {
				earlier = n
			}
		}
	}
	switch {
	case attempt != nil && attempt.Outcome != schemas.OutcomeDone:
		last = attempt.Change
	case len(taken) > 1:
		return log.First(taken[0]), log.First(slices.Max(taken) + 1), nil
	case len(taken) == 1:
		last = log.Changes[taken[0]]
	case detail.Changes == nil:
		last = nil
	}
	if last == nil {
		return log.First(earlier), log.First(earlier), nil
	}
	if after, err = log.With(last); err != nil {
		return before, after, err
	}
	return after.First(len(after.Changes) - 1), after, nil
}

// findAttempt returns the last run with that number. A run that uses no attempt shares it with the next.
func findAttempt(history []schemas.Attempt, number int) (found *schemas.Attempt) {
	for i := range history {
		if number == 1 {
			found = &history[i]
		}
		if history[i].Outcome.UsesAttempt() && !history[i].Fallback {
			number--
		}
	}
	return found
}
