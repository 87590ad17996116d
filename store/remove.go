package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// Remove deletes a thread that is finished or corrupt, with its content and its children. It appends a
// tombstone first, so a resume cannot slip in, and a sweep can finish the job after a crash.
// A log with no room for a tombstone has none for a resume either.
func (s *Store) Remove(ctx context.Context, id string) error {
	return s.remove(ctx, id, func(sum *thread.Summary) error {
		if err := s.refuseChild(ctx, sum); err != nil {
			return err
		}
		if sum.Status.Finished() || sum.Copied {
			return nil
		}
		_, err := s.Load(ctx, id)
		if errors.Is(err, thread.ErrCorrupt) {
			return nil
		}
		return cmp.Or(err, thread.Refuse("thread %s is not finished; cancel it first, with: rondo cancel %[1]s", id))
	})
}

// refuseChild refuses a whole child whose caller is still there: a resume or an export of that needs it.
func (s *Store) refuseChild(ctx context.Context, sum *thread.Summary) error {
	if sum.CalledBy == "" || sum.Partial || sum.Reason == schemas.ReasonDamaged {
		return nil
	}
	last, err := s.Last(ctx, sum.CalledBy)
	if errors.Is(err, ErrNotFound) || err == nil && isTombstone(last) {
		return nil
	}
	return cmp.Or(err, thread.Refuse("thread %s is a child of %s, and is removed with it: rondo rm %[2]s", sum.ID, sum.CalledBy))
}

// removeChildren removes the children of a thread that has a tombstone, whatever their status.
func (s *Store) removeChildren(ctx context.Context, id string) error {
	steps := map[int]bool{}
	err := s.Read(ctx, id, 0, func(rec *schemas.Record) error {
		for i := range rec.Events {
			if e := &rec.Events[i]; e.Type == schemas.ChildStarted {
				steps[e.Step] = true
			}
		}
		return nil
	})
	for step := range steps {
		if err == nil || errors.Is(err, ErrNotFound) {
			err = s.remove(ctx, thread.ChildID(id, step), func(*thread.Summary) error { return nil })
		}
	}
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func (s *Store) remove(ctx context.Context, id string, allow func(*thread.Summary) error) error {
	for {
		state, err := s.outline(ctx, id)
		if err == nil && !state.Deleted {
			err = allow(&state.Summary)
		}
		if err != nil {
			return err
		}
		tx := state.Begin(s.bus.Now().UnixMilli())
		tx.Delete()
		if _, err = s.Append(ctx, tx); err == nil || errors.Is(err, bus.ErrFull) {
			return s.erase(ctx, state)
		} else if !errors.Is(err, bus.ErrConflict) {
			return err
		}
	}
}

// outline is Load for a log that may be corrupt. Its state has only the start and the
// summary, whose First is the sequence by which the thread is listed, even if that record is lost.
func (s *Store) outline(ctx context.Context, id string) (*thread.State, error) {
	state := thread.New(id)
	err := s.Read(ctx, id, 0, func(rec *schemas.Record) error {
		head := state.First == 0 && len(rec.Events) > 0
		if state.Add(rec); head {
			state.Start, state.First = rec.Events[0].Start, cmp.Or(rec.First, rec.Seq)
		}
		return nil
	})
	if err == nil && state.First == 0 {
		err = notFound(id)
	}
	return state, err
}

// erase removes everything of a thread that has a tombstone. The log goes last,
// and only once the index has seen the tombstone, by which a sweep finds the thread.
func (s *Store) erase(ctx context.Context, state *thread.State) error {
	p, id := s.prefix, state.ID
	if state.Calls {
		if err := s.removeChildren(ctx, id); err != nil {
			return err
		}
	}
	if err := s.removeAttached(ctx, id); err != nil {
		return err
	}
	if state.Start != nil && state.Start.Key != "" {
		subject := s.keySubject(state.Workflow, state.Start.Key)
		msg, err := s.bus.Last(ctx, p.ContentStream(), subject)
		if err == nil && msg != nil && string(msg.Data) == id {
			err = s.bus.Purge(ctx, p.ContentStream(), subject, msg.Seq+1)
		}
		if err != nil {
			return err
		}
	}
	for _, what := range [][2]string{
		{p.ContentStream(), p.Subject("content", id, ">")},
		{p.QueueStream(), p.Subject("signal", "*", "*", id, "*")},
		{p.QueueStream(), p.Subject("result", "*", id, "*")},
	} {
		if err := s.bus.Purge(ctx, what[0], what[1], 0); err != nil {
			return err
		}
	}
	err := s.withIndex(ctx, func(*indexView) error { return s.bus.Purge(ctx, p.LogStream(), p.Log(id), state.Seq+1) })
	if err != nil {
		return err
	}
	return s.forget(ctx, &state.Summary)
}

// forget takes a thread out of the index, after its log has gone.
func (s *Store) forget(ctx context.Context, sum *thread.Summary) error {
	var unsaved bool
	err := s.withIndex(ctx, func(v *indexView) error {
		err := v.changePage(ctx, v.pageSubject(sum.First/pageSpan), func(p *page) (bool, error) {
			p.drop(sum.ID, sum.First)
			p.Through = max(p.Through, sum.Seq) // A process that read its records earlier must not list it again.
			return true, nil
		})
		unsaved = len(v.unsaved) > 0
		return err
	})
	if err == nil && unsaved {
		return s.clearIndex(ctx)
	}
	return err
}

// Finish completes a Remove that was cut short, given the thread's entry in a
// Census.
func (s *Store) Finish(ctx context.Context, u Unfinished) error {
	err := s.remove(ctx, u.ID, func(*thread.Summary) error { return ErrNotFound }) // It has been imported again.
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	return s.forget(ctx, &thread.Summary{ID: u.ID, First: u.First, Seq: u.Seq})
}

// Prune removes the threads that finished before a time, oldest first, and
// passes each the ID of every one.
func (s *Store) Prune(ctx context.Context, before time.Time, each func(id string)) error {
	old := func(sum *thread.Summary) bool {
		return sum.Status.Finished() && sum.Updated <= before.UnixMilli() && sum.Reason != schemas.ReasonDamaged
	}
	var due []entry
	err := s.withIndex(ctx, func(v *indexView) error {
		due = nil
		digests, err := v.digests(ctx)
		for _, number := range slices.Sorted(maps.Keys(digests)) {
			if err == nil && digests[number].oldestFinished <= before.UnixMilli() {
				var entries []entry
				entries, err = v.prunePage(ctx, number)
				due = append(due, slices.DeleteFunc(entries, func(e entry) bool { return !old(&e.Summary) })...)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, e := range due {
		err := s.remove(ctx, e.ID, func(sum *thread.Summary) error {
			if !old(sum) {
				return thread.ErrRefused
			}
			return s.refuseChild(ctx, sum)
		})
		switch {
		case err == nil:
			each(e.ID)
		case errors.Is(err, ErrNotFound):
			err = s.forget(ctx, &e.Summary)
		case errors.Is(err, thread.ErrRefused): // It was resumed just now, or goes with its caller.
			err = nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// prunePage returns a page's entries, and deletes it if it has long had none. An empty
// page stays a while, so that a slow reader of the log cannot bring its threads back.
func (v *indexView) prunePage(ctx context.Context, number uint64) ([]entry, error) {
	p, err := v.readPage(ctx, v.pageSubject(number))
	if err != nil {
		return nil, err
	}
	if len(p.Threads) > 0 || v.bus.Now().Sub(p.stored) < time.Hour {
		return p.Threads, nil
	}
	v.census.mu.Lock()
	delete(v.census.digests, number)
	v.census.mu.Unlock()
	return nil, v.bus.Purge(ctx, v.prefix.IndexStream(), v.pageSubject(number), p.seq+1)
}
