package store

import (
	"context"
	"math"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// A Census is what a service needs to know of all threads.
type Census struct {
	// Counts has the number of threads in each status.
	Counts map[schemas.Status]int
	// Unfinished has the threads that are active or half deleted, of which only
	// the fields other than texts are sure to be whole.
	Unfinished []thread.Summary
}

// A digest is the little that a process remembers of a page, so that a census
// reads only the pages that changed.
type digest struct {
	Census
	oldestFinished int64
}

// Census counts the threads. After the first call it costs in proportion to what
// has happened since the last.
func (s *Store) Census(ctx context.Context) (Census, error) {
	census := Census{Counts: map[schemas.Status]int{}}
	err := s.eachDigest(ctx, func(_ uint64, d digest) {
		for status, n := range d.Counts {
			census.Counts[status] += n
		}
		census.Unfinished = append(census.Unfinished, d.Unfinished...)
	})
	return census, err
}

func (s *Store) eachDigest(ctx context.Context, each func(number uint64, d digest)) error {
	return s.withIndex(ctx, func(uint64) error {
		x := &s.index
		x.mu.Lock()
		defer x.mu.Unlock()
		if link := s.bus.Link(); link != x.link { // The index may have lost its tail, and with it these sequences.
			x.link, x.seen, x.digests = link, 0, map[uint64]digest{}
		}
		last, err := s.bus.Last(ctx, s.prefix.IndexStream(), s.indexSubject("*"))
		if err != nil {
			return err
		}
		if last == nil || last.Seq < x.seen { // It was deleted, and is being built again.
			x.seen, x.digests = 0, map[uint64]digest{}
		}
		err = s.bus.Scan(ctx, s.prefix.IndexStream(), s.indexSubject("*"), x.seen, func(msg bus.Stored) error {
			if number, ok := pageNumber(msg.Subject); ok {
				p, err := decodePage(&msg)
				if err != nil {
					return err
				}
				x.digests[number] = p.digest()
			}
			x.seen = msg.Seq
			return nil
		})
		if err != nil {
			return err
		}
		for number, d := range x.digests {
			each(number, d)
		}
		return nil
	})
}

func (p *page) digest() digest {
	d := digest{Census: Census{Counts: map[schemas.Status]int{}}, oldestFinished: math.MaxInt64}
	if len(p.Threads) == 0 {
		d.oldestFinished = p.stored.UnixMilli() // So that Prune comes by to remove the page.
	}
	for _, e := range p.Threads {
		if e.Deleted || e.Active() {
			d.Unfinished = append(d.Unfinished, e.Summary)
		}
		switch {
		case e.Deleted:
		case e.Status == schemas.Running && e.Copied:
			d.Counts[schemas.Paused]++
		default:
			d.Counts[e.Status]++
		}
		if e.Status.Finished() {
			d.oldestFinished = min(d.oldestFinished, e.Updated)
		}
	}
	return d
}
