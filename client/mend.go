package client

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// childIn returns the one of w's descendants that stands for a pinned workflow, or nil. Paths
// may start from other folders than when it was pinned, so they only settle a tie of names.
func childIn(w *Workflow, pinned *schemas.Start) (found *Workflow) {
	if w == nil {
		return nil
	}
	most := -1
	for _, child := range w.Descendants() {
		if n := commonEnd(child.Path, pinned.Source.Path); child.Name == pinned.Workflow && child.Kind() == pinned.Kind && n > most {
			found, most = &child, n
		}
	}
	return found
}

// commonEnd counts the last names that two paths share.
func commonEnd(a, b string) (n int) {
	as, bs := strings.Split(filepath.ToSlash(a), "/"), strings.Split(filepath.ToSlash(b), "/")
	for n < min(len(as), len(bs)) && as[len(as)-1-n] == bs[len(bs)-1-n] {
		n++
	}
	return n
}

// A mend is a role that a file now plays otherwise than a thread has it.
type mend struct {
	path        string
	pinned, now schemas.Call
}

// mendsOf compares the roles that both now and a pinned file have. Mended are the calls that
// stand in for some of the latter's.
func mendsOf(pinned Workflow, mended []schemas.Call, now *Workflow) (mends []mend) {
	if now == nil || now.File == nil || pinned.File == nil {
		return nil
	}
	for _, role := range now.File.Roles {
		call, ok := pinned.File.Call(role.Name)
		if at := slices.IndexFunc(mended, func(c schemas.Call) bool { return c.Role == role.Name }); at >= 0 {
			call = mended[at]
		}
		answers := func(kind schemas.RoleKind) bool { return kind.Dispatched() || kind == schemas.RoleHuman }
		if theirs := now.Call(role.Name); ok && !playedAlike(call, theirs) && (call.Kind == theirs.Kind || answers(call.Kind) && answers(theirs.Kind)) {
			mends = append(mends, mend{now.Path, call, theirs})
		}
	}
	return mends
}

// call returns the pinned call with the file's prompt and command.
func (m mend) call() schemas.Call {
	call := m.pinned
	call.Kind, call.Runs, call.Prompt, call.Sees = m.now.Kind, m.now.Runs, m.now.Prompt, m.now.Sees
	call.Template, call.Reads = m.now.Template, m.now.Reads
	return call
}

// eachFile calls do with what w changes in the thread's own file, for which pin is nil, and in
// each that the thread has pinned for its children. For a child, w is the file of its root.
func (c *Client) eachFile(ctx context.Context, state *thread.State, w *Workflow, do func(pin *schemas.Pinned, mends []mend) error) error {
	if w == nil || w.File == nil && len(w.Descendants()) == 0 {
		return nil
	}
	own, pins := w, state.Workflows()
	if child := childIn(w, state.Start); state.CalledBy != "" && (child != nil || w.Name != state.Workflow) {
		own = child
	}
	for i := range pins {
		if err := c.store.Fill(ctx, state.ID, &pins[i].Start.Source.Text); err != nil {
			return err
		}
	}
	compare := func(pin *schemas.Pinned, start *schemas.Start, mended []schemas.Call, now *Workflow) error {
		source := start.Source
		if err := c.store.Fill(ctx, state.ID, &source.Text); err != nil || now == nil || start.Kind != schemas.KindFile {
			return err
		}
		if source.Text.Text == now.Source && len(mended)+len(now.Descendants()) == 0 { // A role may have the agent of another file.
			return nil
		}
		pinned, err := decide.FromPins(source, pins)
		if mends := mendsOf(pinned, mended, now); err == nil && len(mends) > 0 {
			err = do(pin, mends)
		}
		return err
	}
	err := compare(nil, state.Start, state.Repinned(), own)
	for i := 0; i < len(pins) && err == nil && state.CalledBy == ""; i++ { // A child is told of the others by its caller.
		err = compare(&pins[i], &pins[i].Start, pins[i].Mended, childIn(w, &pins[i].Start))
	}
	return err
}

// mendRoles records that the thread and its children go on with the prompts and commands of w,
// where they differ. Their routes, meta, attempts and timeouts stay as pinned.
func (c *Client) mendRoles(ctx context.Context, tx *thread.Tx, w *Workflow) error {
	if tx.Status == schemas.Completed {
		return nil
	}
	return c.eachFile(ctx, tx.State, w, func(pin *schemas.Pinned, mends []mend) error {
		var calls []schemas.Call
		for _, m := range mends {
			calls = append(calls, m.call())
		}
		if pin == nil {
			return tx.Repin(nil, nil, calls)
		}
		mended := *pin
		mended.Mended = append(slices.DeleteFunc(slices.Clone(pin.Mended), func(old schemas.Call) bool {
			return slices.ContainsFunc(calls, func(call schemas.Call) bool { return call.Role == old.Role })
		}), calls...)
		tx.Pin(mended)
		return nil
	})
}

// checkRoles refuses to run a fork of parent from files whose commands are not the pinned ones.
func (c *Client) checkRoles(ctx context.Context, parent *thread.State, w *Workflow) error {
	return c.eachFile(ctx, parent, w, func(_ *schemas.Pinned, mends []mend) error {
		for _, m := range mends {
			if keys := m.pinned.Runs.Differences(m.now.Runs); keys != nil {
				return thread.Refuse("role %q in %s differs in %s from what thread %s pinned; to run the file as it is now, add: --with %s",
					m.now.Role, m.path, strings.Join(keys, ", "), parent.ID, cmp.Or(w.Path, parent.Start.Source.Path))
			}
		}
		return nil
	})
}
