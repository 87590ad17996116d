package store

import (
	"context"
	"maps"
	"slices"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// mayBeHeld is true for each thread that has an open question or is paused, and for a few others.
func (e *entry) mayBeHeld() bool {
	return !e.Deleted && !e.Status.Finished() && (e.Cut || len(e.Questions) > 0 || e.Status == schemas.Paused)
}

// Held returns, newest first, the threads that have an open question or are paused, and a few
// others. After the first call it reads only the pages that have one, or that have changed.
func (s *Store) Held(ctx context.Context) (held []thread.Summary, err error) {
	err = s.withIndex(ctx, func(v *indexView) error {
		held = nil
		digests, err := v.digests(ctx)
		if err != nil {
			return err
		}
		maps.DeleteFunc(digests, func(_ uint64, d digest) bool { return !d.held })
		for _, number := range slices.Backward(slices.Sorted(maps.Keys(digests))) {
			p, err := v.readPage(ctx, v.pageSubject(number))
			if err != nil {
				return err
			}
			for _, e := range slices.Backward(p.Threads) {
				if e.mayBeHeld() && s.makeWhole(ctx, &e) {
					held = append(held, e.Summary)
				}
			}
		}
		return nil
	})
	return held, err
}
