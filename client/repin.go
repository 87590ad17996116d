package client

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// Repin moves a thread that has not completed to a mended workflow file, and records
// that. Its next decisions and steps come from that file, and so does a step that no
// worker has taken yet. The thread then moves its children to the files that w names.
// It reports false if it had all those files already.
func (c *Client) Repin(ctx context.Context, id string, w Workflow) (moved bool, err error) {
	var stale []int
	err = c.change(ctx, id, func(tx *thread.Tx) error {
		moved, stale = false, nil
		source := w.Pin().Source
		if err := c.checkRepin(ctx, tx.State, w); err != nil {
			return err
		}
		mended := slices.ContainsFunc(tx.Repinned(), func(pinned schemas.Call) bool {
			call, _ := w.File.Call(pinned.Role)
			return !playedAlike(pinned, call)
		})
		// A new url or secret of a notice shows only in the version.
		was := tx.Start.Source
		if source.Text.Hash() == was.Text.Hash() && (was.Version == "" || was.Version == source.Version) && !mended && hasChildrenOf(tx.State, w) {
			return nil
		}
		inputs, err := c.store.Fetch(ctx, id, tx.Start.Args)
		if err != nil {
			return err
		} else if _, err := keptInputs(w, id, inputs); err != nil {
			return err
		}
		var calls []schemas.Call
		for _, role := range tx.OpenRoles() {
			call, ok := w.File.Call(role)
			if !ok {
				return thread.Refuse("%s has no role %q, for which thread %s has a step open; put the role back, or fork the thread", w.Path, role, id)
			}
			// A minimal worker claims nothing, so it would be given its step a second time.
			if calls = append(calls, call); call.Runs != "" {
				stale = append(stale, slices.DeleteFunc(tx.InFlight(), func(dispatch int) bool { return tx.Role(dispatch) != role })...)
			}
		}
		moved = true
		w.Includes(tx)
		if completed := w.File.CompletedInputs(&schemas.Facts{Inputs: json.RawMessage(inputs)}); !completed.IsZero() {
			return tx.Repin(&source, &completed, calls)
		}
		return tx.Repin(&source, nil, calls)
	})
	if err != nil {
		return false, err
	}
	// The moderator publishes these again, as they now are, unless a worker has claimed them.
	return moved, c.queue.Recall(ctx, id, stale)
}

// hasChildrenOf reports whether a thread has pinned, as they are, all the workflows that w names.
func hasChildrenOf(state *thread.State, w Workflow) bool {
	if len(w.Pins()) > 0 && w.Path != state.Start.Source.Path { // Their keys start from that path.
		return false
	}
	pinned := map[string]string{}
	for _, pin := range state.Workflows() {
		if len(pin.Mended) == 0 {
			pinned[pin.Key] = pin.Start.Source.Text.Hash()
		}
	}
	return !slices.ContainsFunc(w.Pins(), func(pin schemas.Pinned) bool { return pinned[pin.Key] != pin.Start.Source.Text.Hash() })
}

func (c *Client) checkRepin(ctx context.Context, state *thread.State, w Workflow) error {
	switch {
	case w.File == nil || state.Kind != w.Kind():
		return thread.Refuse("only a workflow file can be repinned to a thread of one; for a script, use: rondo fork %s --with FILE", state.ID)
	case w.Name != state.Workflow:
		return thread.Refuse("thread %s is of the workflow %q, and %s names %q; give the file that name, or fork the thread", state.ID, state.Workflow, w.Path, w.Name)
	}
	if running, err := c.running(ctx, &state.Summary, atOnce); err != nil {
		return err
	} else if running && state.Route.Private() {
		return thread.Refuse("thread %s is being run by a process that has read its file; stop that first", state.ID)
	}
	if state.Unsettled() > 0 || state.Round == 0 {
		return nil
	}
	// The new routes will read the last result.
	call, ok := w.File.Call(state.Last.Role)
	meta, err := c.store.Fetch(ctx, state.ID, state.Last.Meta)
	if err != nil {
		return err
	}
	if err = errors.New("there is no such role"); ok && state.Last.Failure != "" {
		err = nil
	} else if ok {
		_, _, err = state.Check(&call, "", meta)
	}
	if err != nil {
		return thread.Refuse("%s has no route on from the last result of thread %s, by %q: %v; fork the thread at another round", w.Path, state.ID, state.Last.Role, err)
	}
	return nil
}

// keptInputs returns a thread's inputs as another file takes them.
func keptInputs(w Workflow, id, inputs string) (schemas.Blob, error) {
	kept, err := w.File.KeptInputs(json.RawMessage(inputs))
	if err != nil {
		return schemas.Blob{}, thread.Refuse("the inputs of thread %s do not fit: %v\ngive a new input a default, or start a new thread", id, err)
	}
	return schemas.Inline(string(kept)), nil
}

func playedAlike(a, b schemas.Call) bool {
	return a.Runs == b.Runs && a.Prompt.Hash() == b.Prompt.Hash() && a.Template == b.Template && slices.Equal(a.Sees, b.Sees)
}
