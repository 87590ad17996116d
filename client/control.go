package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// ResumeOptions configure how a thread goes on.
type ResumeOptions struct {
	// Limits that are not zero replace the thread's.
	Limits Limits
	// Route is as in StartOptions.
	Route schemas.Route
	// Roles is the file from which the process on Route plays the roles. Where its prompts
	// and commands are not the pinned ones, the thread is repinned to them.
	Roles *Workflow
}

// Resume continues an interrupted, paused, failed or cancelled thread, and
// repeats no recorded result. A completed thread stays as it is. It also lifts the holds on
// the pools that the thread needs, even if the thread is running. A child goes on with the
// thread that called it, so that one is resumed.
func (c *Client) Resume(ctx context.Context, id string, opts ResumeOptions) error {
	if err := checkLimits(opts.Limits); err != nil {
		return err
	}
	root := id
	err := c.change(ctx, id, func(tx *thread.Tx) (err error) {
		if tx.CalledBy != "" {
			if tx.Status != schemas.Completed {
				root, err = c.rootOf(ctx, tx.State)
			}
			return err
		}
		running, err := c.running(ctx, &tx.Summary, patiently)
		switch {
		case err != nil:
			return err
		case running && tx.Route == opts.Route:
			return nil
		case running:
			if lifted, err := c.LiftHolds(ctx, id); lifted && opts.Limits == (Limits{}) || err != nil {
				return err
			}
			return fmt.Errorf("thread %s: %w; follow it with: rondo watch %[1]s", id, ErrRunning)
		case tx.Kind.Moderated() && tx.Status != schemas.Completed && opts.Limits.MaxRounds > 0 && opts.Limits.MaxRounds < tx.Round:
			return thread.Refuse("thread %s is at round %d, so it cannot go on with a limit of %d rounds; give a higher one", id, tx.Round, opts.Limits.MaxRounds)
		}
		if err := c.mendRoles(ctx, tx, opts.Roles); err != nil {
			return err
		}
		tx.Resume(opts.Limits, cmp.Or(opts.Route, schemas.SharedRoute(tx.Kind, tx.Workflow)))
		return nil
	})
	if err != nil || root == id {
		return err
	}
	return c.Resume(ctx, root, opts)
}

// An Answer is a person's result for a waiting step. Its JSON form is the body that the HTTP API takes.
type Answer struct {
	// Step may be 0 if only one step waits.
	Step    int             `json:"step"`
	Content string          `json:"content"`
	Meta    json.RawMessage `json:"meta"`
	// Route and Roles are as in ResumeOptions. They apply only if nothing runs the thread.
	Route schemas.Route `json:"-"`
	Roles *Workflow     `json:"-"`
}

// Answer gives a waiting step its result, and sets the thread going if that is
// all it waited for. An answer that does not fit the step's schema is refused,
// and the step goes on waiting.
//
// A thread that a process of its own was running is never handed to the services
// by an answer: with no Route it keeps the answer, and waits for a Resume.
//
// If only a child of the thread waits for an answer, it goes to that child. If the
// step's timeout is due, the thread goes on from that, and the answer is only logged.
func (c *Client) Answer(ctx context.Context, id string, a Answer) error {
	var child string
	err := c.give(ctx, id, a.Route, a.Roles, func(tx *thread.Tx) (err error) {
		waiting := tx.Asking()
		if a.Step == 0 && len(waiting) == 0 {
			child, err = c.descendantThat(ctx, tx.State, func(child *thread.State) bool { return len(child.Asking()) > 0 })
			if child != "" || err != nil {
				return err
			}
		}
		// If another answer gets in first, the next try must not go to the next question.
		if a.Step == 0 && len(waiting) == 1 {
			a.Step = waiting[0]
		}
		if !tx.Status.Finished() && !tx.Copied && len(tx.Expire()) > 0 && slices.Contains(waiting, a.Step) && !slices.Contains(tx.Asking(), a.Step) {
			tx.Log(fmt.Sprintf("[warn] the answer to step %d came after its timeout, and was not used: %s", a.Step, text.Head(a.Content+" "+string(a.Meta), schemas.MaxOutput)))
			return nil
		}
		return tx.Answer(a.Step, a.Content, string(a.Meta))
	})
	if err != nil || child == "" {
		return err
	}
	return c.Answer(ctx, child, a)
}

// Cancel stops a thread, its running roles and its children. A finished thread stays as it is.
// One with a finally role goes on running until that has run, unless it is cancelled again.
func (c *Client) Cancel(ctx context.Context, id string) error {
	return c.stop(ctx, id, (*thread.Tx).Cancel)
}

// Interrupt pauses a thread on behalf of the process that runs it on route, and
// is leaving. It does nothing if the thread has stopped or moved.
func (c *Client) Interrupt(ctx context.Context, id string, route schemas.Route) error {
	return c.stop(ctx, id, func(tx *thread.Tx) {
		if tx.Route == route {
			tx.Interrupt()
		}
	})
}

// CancelStep ends one of a script's calls, which gives the script null.
func (c *Client) CancelStep(ctx context.Context, id string, step int) error {
	return c.change(ctx, id, func(tx *thread.Tx) error { return tx.CancelStep(step) })
}

// Remove deletes a finished thread, its content and its children. Its forks stay whole.
func (c *Client) Remove(ctx context.Context, id string) error { return c.store.Remove(ctx, id) }

// Prune removes the threads that finished more than age ago, and returns their IDs.
func (c *Client) Prune(ctx context.Context, age time.Duration) ([]string, error) {
	removed := []string{}
	err := c.store.Prune(ctx, c.bus.Now().Add(-age), func(id string) { removed = append(removed, id) })
	return removed, err
}

// How long to wait for the owner of a private route to answer.
const (
	atOnce    = 0
	patiently = 3 * time.Second
)

// running reports whether the thread is active and, if it belongs to one process,
// whether that is alive.
func (c *Client) running(ctx context.Context, sum *thread.Summary, patience time.Duration) (bool, error) {
	if !sum.Active() || !sum.Route.Private() {
		return sum.Active(), nil
	}
	if c.bus.Embedded() {
		patience = atOnce // The owner holds a lock, which needs no connection.
	}
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		alive, err := c.queue.Moderated(ctx, sum.Route.Inbox)
		if alive || err != nil || time.Since(began) >= patience {
			return alive, err
		}
	}
}
