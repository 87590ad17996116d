package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// foldBytes is how much of the log is held in memory between checkpoints.
const foldBytes = 4 << 20

// Most walks end within firstPages. A longer one lists the pages that exist, which takes
// longer the more there are, and reads up to pagesAtOnce at one time.
const (
	firstPages  = 4
	pagesAtOnce = 32
)

// wholeLog is a filter that the server need not match against every thread's subject.
const wholeLog = ">"

// errIndexCleared says that the index has lost pages since an operation began.
var errIndexCleared = errors.New("the index was cleared")

// errScanned ends a scan early.
var errScanned = errors.New("enough has been read")

// An indexView is one operation's use of the index.
type indexView struct {
	*Store
	// build is in the subject of each page. It is new whenever the index has been
	// cleared, so that a process that is still writing the old pages does no harm.
	build string
	// through is the last record of the log that has been folded in.
	through uint64
	// unsaved has the pages, by subject, that the bus had no room for.
	unsaved map[string]*page
}

// withIndex runs op on an index that has caught up with the log. Every reader does that
// first, so no step has to write to the index. Op is run again if the index was damaged,
// or was cleared meanwhile.
func (s *Store) withIndex(ctx context.Context, op func(*indexView) error) error {
	for {
		v := &indexView{Store: s}
		// A checkpoint must not reach a server that has lost the pages written before it.
		err := s.bus.Unbroken(ctx, v.catchUp)
		if err == nil {
			err = op(v)
		}
		if err == nil {
			var mark *page
			if mark, err = v.readPage(ctx, v.checkpointSubject()); err == nil && (mark.Build != v.build || mark.Through < v.through) {
				err = errIndexCleared
			}
		}
		if errors.Is(err, errIndexDamaged) {
			s.bus.Logger().Warn("the index of threads is damaged; building it again from the log")
			err = cmp.Or(s.clearIndex(ctx), errIndexCleared)
		}
		if !errors.Is(err, errIndexCleared) {
			return err
		}
	}
}

func (s *Store) clearIndex(ctx context.Context) error {
	return s.bus.Purge(ctx, s.prefix.IndexStream(), s.prefix.Subject("index", ">"), 0)
}

// checkpoint records how far the index has come. It follows the pages that it vouches for.
func (v *indexView) checkpoint(ctx context.Context) error {
	return v.changePage(ctx, v.checkpointSubject(), func(p *page) (bool, error) {
		if p.Build != v.build {
			return false, errIndexCleared
		}
		behind := p.Through < v.through
		p.Through = max(p.Through, v.through)
		return behind, nil
	})
}

// A logged record is one that waits to be folded into its page.
type logged struct {
	id      string
	follows uint64
	*schemas.Record
}

func (v *indexView) catchUp(ctx context.Context) error {
	v.folding.Lock()
	defer v.folding.Unlock()
	v.unsaved = map[string]*page{}
	err := v.changePage(ctx, v.checkpointSubject(), func(p *page) (bool, error) {
		fresh := p.Build == ""
		if fresh {
			p.Build, p.Through = NewID(), 0
		}
		v.build, v.through = p.Build, p.Through
		return fresh, nil
	})
	if err != nil {
		return err
	}
	end, err := v.bus.LastSeq(ctx, v.prefix.LogStream())
	if err == nil && end < v.through && !v.bus.Replicated() { // A leader that is being deposed may be behind.
		return cmp.Or(v.markLostTail(ctx, end), errIndexDamaged)
	}
	for err == nil && v.through < end { // A replica may be behind, or the last records deleted.
		if next, err := v.bus.Next(ctx, v.prefix.LogStream(), wholeLog, v.through); err != nil || next == nil {
			return err
		}
		err = v.foldLog(ctx)
	}
	return err
}

func (v *indexView) foldLog(ctx context.Context) error {
	batch, size := map[uint64][]logged{}, 0
	flush := func() error {
		for number, records := range batch {
			if err := v.changePage(ctx, v.pageSubject(number), func(p *page) (bool, error) { return v.fold(ctx, p, records) }); err != nil {
				return err
			}
		}
		clear(batch)
		size = 0
		return v.checkpoint(ctx)
	}
	err := v.bus.Scan(ctx, v.prefix.LogStream(), wholeLog, v.through, func(msg bus.Stored) error {
		if rec, err := v.decode(msg, decodeRecord); err == nil && len(rec.Events) > 0 && ValidID(threadOf(msg)) {
			if rec.First == 0 && isDamage(rec) {
				state, err := v.outline(ctx, threadOf(msg))
				if err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, schemas.ErrNewer) {
					return err
				}
				rec.First = state.First
			}
			rec.First = cmp.Or(rec.First, rec.Seq)
			batch[rec.First/pageSpan] = append(batch[rec.First/pageSpan], logged{threadOf(msg), msg.Follows, rec})
		}
		if v.through, size = msg.Seq, size+len(msg.Data); size < foldBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// fold adds records to their page.
func (v *indexView) fold(ctx context.Context, p *page, records []logged) (changed bool, err error) {
	for _, r := range records {
		if r.Seq <= p.Through {
			continue
		}
		p.Through, changed = r.Seq, true
		e := p.entry(r.id, r.First)
		switch {
		case r.Seq <= e.Seq:
		case r.follows <= e.Seq && (e.Seq > 0 || r.Events[0].Start != nil) && e.Reason != schemas.ReasonDamaged, isTombstone(r.Record):
			e.Add(r.Record)
		default: // The record does not follow on, so the thread is damaged or is being deleted.
			state, err := v.outline(ctx, r.id)
			if err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, schemas.ErrNewer) {
				return false, err
			}
			if err != nil || state.Start == nil && !state.Deleted {
				p.drop(r.id, r.First)
				continue
			}
			e.Summary = state.Summary
		}
		e.First = r.First
		e.shorten()
	}
	return changed, nil
}

// List passes each the threads, newest first, until it reports that it has had
// enough. If before is not 0 it begins below the thread whose First that is.
func (s *Store) List(ctx context.Context, before uint64, each func(*thread.Summary) (more bool, err error)) error {
	err := s.withIndex(ctx, func(v *indexView) error {
		before = cmp.Or(before, v.through+1)
		return v.eachPage(ctx, before/pageSpan, func(p *page) error {
			for _, e := range slices.Backward(p.Threads) {
				if e.First >= before || e.Deleted {
					continue
				}
				before = e.First // If the index must be rebuilt, go on from here.
				if !s.makeWhole(ctx, &e) {
					continue
				}
				if more, err := each(&e.Summary); !more || err != nil {
					return cmp.Or(err, errScanned)
				}
			}
			return nil
		})
	})
	if errors.Is(err, errScanned) {
		return nil
	}
	return err
}

// makeWhole reads from the log what an entry had no room for, and reports whether the thread is still there.
func (s *Store) makeWhole(ctx context.Context, e *entry) bool {
	if !e.Cut {
		return true
	}
	state, err := s.Load(ctx, e.ID)
	if err != nil {
		return !errors.Is(err, ErrNotFound)
	}
	e.Summary = state.Summary
	return !state.Deleted
}

// eachPage walks the pages down from the number top.
func (v *indexView) eachPage(ctx context.Context, top uint64, each func(*page) error) error {
	for range firstPages {
		p, err := v.readPage(ctx, v.pageSubject(top))
		if err != nil {
			return err
		}
		if err := each(p); err != nil || top == 0 {
			return err
		}
		top--
	}
	stored, err := v.bus.Subjects(ctx, v.prefix.IndexStream(), v.pagesSubject())
	if err != nil {
		return err
	}
	numbers := map[uint64]bool{}
	for _, subject := range slices.AppendSeq(slices.Collect(maps.Keys(stored)), maps.Keys(v.unsaved)) {
		if number, ok := pageNumber(subject); ok && number <= top {
			numbers[number] = true
		}
	}
	left := slices.Sorted(maps.Keys(numbers))
	for atOnce := firstPages; len(left) > 0; atOnce = min(2*atOnce, pagesAtOnce) {
		var reads errgroup.Group
		pages := make([]*page, min(atOnce, len(left)))
		for i := range pages {
			subject := v.pageSubject(left[len(left)-1-i])
			reads.Go(func() (err error) {
				pages[i], err = v.readPage(ctx, subject)
				return err
			})
		}
		if err := reads.Wait(); err != nil {
			return err
		}
		for _, p := range pages {
			if err := each(p); err != nil {
				return err
			}
		}
		left = left[:len(left)-len(pages)]
	}
	return nil
}
