package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

const (
	// checkpoint names the page, with no threads, that says how far the index
	// has come. It is written after the pages that it vouches for.
	checkpoint = "checkpoint"
	// foldBytes is how much of the log is held in memory between checkpoints.
	foldBytes = 4 << 20
)

type index struct {
	folding sync.Mutex

	mu      sync.Mutex
	link    *bus.Link
	seen    uint64 // of the index stream
	digests map[uint64]digest
}

type logged struct {
	id  string
	rec *schemas.Record
}

// catchUp folds the log into the index, and returns how far that reaches. Any
// process may, and every reader does so first: nothing on the way of a round
// writes to the index.
func (s *Store) catchUp(ctx context.Context) (uint64, error) {
	s.index.folding.Lock()
	defer s.index.folding.Unlock()
	mark, err := s.readPage(ctx, checkpoint)
	if err != nil {
		return 0, err
	}
	through := mark.Through
	for {
		last, err := s.bus.Last(ctx, s.prefix.LogStream(), s.prefix.Log("*"))
		if err != nil || last == nil || last.Seq <= through {
			return through, err
		}
		batch, size := map[uint64][]logged{}, 0
		err = s.bus.Scan(ctx, s.prefix.LogStream(), s.prefix.Log("*"), through, func(msg bus.Stored) error {
			through = msg.Seq
			id := msg.Subject[strings.LastIndexByte(msg.Subject, '.')+1:]
			if rec, err := s.decode(id, msg, decodeRecord); err == nil && len(rec.Events) > 0 && ValidID(id) {
				if rec.First == 0 {
					rec.First = rec.Seq
				}
				batch[rec.First/pageSpan] = append(batch[rec.First/pageSpan], logged{id, rec})
			}
			if size += len(msg.Data); size < foldBytes {
				return nil
			}
			size = 0
			return s.fold(ctx, batch, through)
		})
		if err == nil {
			err = s.fold(ctx, batch, through)
		}
		if err != nil || through >= last.Seq {
			return through, err
		}
	}
}

// fold writes a batch of records into their pages, and empties it.
func (s *Store) fold(ctx context.Context, batch map[uint64][]logged, through uint64) error {
	defer clear(batch)
	for number, records := range batch {
		err := s.changePage(ctx, pageName(number), func(p *page) (changed bool) {
			for _, r := range records {
				if r.rec.Seq > p.Through {
					p.add(r.id, r.rec.First, r.rec)
					p.Through, changed = r.rec.Seq, true
				}
			}
			return changed
		})
		if err != nil {
			return err
		}
	}
	return s.changePage(ctx, checkpoint, func(p *page) bool {
		behind := p.Through < through
		p.Through = through
		return behind
	})
}

// withIndex runs op on an index that has caught up with the log. A damaged index
// is thrown away and built again.
func (s *Store) withIndex(ctx context.Context, op func(through uint64) error) error {
	run := func() error {
		// A checkpoint must not reach a server that has lost the pages written before it.
		var through uint64
		err := s.bus.Unbroken(ctx, func(ctx context.Context) (err error) {
			through, err = s.catchUp(ctx)
			return err
		})
		if err != nil {
			return err
		}
		return op(through)
	}
	if err := run(); !errors.Is(err, errDamaged) {
		return err
	}
	s.bus.Logger().Warn("the index of threads is damaged; building it again from the log")
	if err := s.bus.Purge(ctx, s.prefix.IndexStream(), s.indexSubject("*"), 0); err != nil {
		return err
	}
	return run()
}

// List passes each the threads, newest first, until it reports that it has had
// enough. If before is not 0 it begins below the thread whose First that is.
func (s *Store) List(ctx context.Context, before uint64, each func(*thread.Summary) (more bool, err error)) error {
	return s.withIndex(ctx, func(through uint64) error {
		if before == 0 {
			before = through + 1
		}
		return s.eachPage(ctx, min(before, through)/pageSpan, func(p *page) (bool, error) {
			for _, e := range slices.Backward(p.Threads) {
				if e.First >= before || e.Deleted {
					continue
				}
				before = e.First // If the index must be rebuilt, go on from here.
				if e.Cut {
					state, err := s.Load(ctx, e.ID)
					if errors.Is(err, ErrNotFound) || err == nil && state.Deleted {
						continue
					} else if err == nil {
						e.Summary = state.Summary
					}
				}
				if more, err := each(&e.Summary); !more || err != nil {
					return false, err
				}
			}
			return true, nil
		})
	})
}

// eachPage walks the pages down from top. It guesses their numbers while that
// works, since asking which exist takes time in proportion to all of them.
func (s *Store) eachPage(ctx context.Context, top uint64, each func(*page) (more bool, err error)) error {
	const mostMisses = 32
	visit := func(number uint64) (found, more bool, err error) {
		p, err := s.readPage(ctx, pageName(number))
		if err != nil {
			return false, false, err
		}
		more, err = each(p)
		return p.seq != 0, more, err
	}
	for misses := 0; misses < mostMisses; top-- {
		found, more, err := visit(top)
		if !more || err != nil || top == 0 {
			return err
		}
		if !found {
			misses++
		}
	}
	subjects, err := s.bus.Subjects(ctx, s.prefix.IndexStream(), s.indexSubject("*"))
	if err != nil {
		return err
	}
	numbers := map[uint64]bool{}
	for subject := range subjects {
		if number, ok := pageNumber(subject); ok && number <= top {
			numbers[number] = true
		}
	}
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(numbers))) {
		if _, more, err := visit(number); !more || err != nil {
			return err
		}
	}
	return nil
}
