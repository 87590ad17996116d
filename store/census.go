package store

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
)

// A Census is what a service needs to know of all threads.
type Census struct {
	// Counts has the number of threads in each status.
	Counts map[schemas.Status]int
	// Unfinished has the threads that need a moderator or are half deleted.
	Unfinished []Unfinished
}

// Unfinished is what a Census has of one thread. It is small, since each moderator keeps them all.
type Unfinished struct {
	ID, Inbox  string
	First, Seq uint64
	Deleted    bool
	// WaitsForChildren says that only word from a child gives a moderator work for it.
	WaitsForChildren bool
}

// A digest is the little that a process remembers of a page, so that a census
// reads only the pages that changed.
type digest struct {
	Census
	oldestFinished int64
	held           bool
}

type censusCache struct {
	mu      sync.Mutex
	link    *bus.Link
	build   string
	seen    uint64 // of the index stream
	digests map[uint64]digest
}

// Census counts the threads. After the first call it costs in proportion to what
// has happened since the last.
func (s *Store) Census(ctx context.Context) (Census, error) {
	var digests map[uint64]digest
	err := s.withIndex(ctx, func(v *indexView) (err error) {
		digests, err = v.digests(ctx)
		return err
	})
	census := Census{Counts: map[schemas.Status]int{}}
	var unfinished [][]Unfinished
	for _, d := range digests {
		for status, n := range d.Counts {
			census.Counts[status] += n
		}
		unfinished = append(unfinished, d.Unfinished)
	}
	census.Unfinished = slices.Concat(unfinished...) // A list that grew would leave several times its size as garbage.
	return census, err
}

// digests returns the digest of each page, by its number.
func (v *indexView) digests(ctx context.Context) (map[uint64]digest, error) {
	c := &v.census
	c.mu.Lock()
	defer c.mu.Unlock()
	// After a reconnect the index may have lost its last writes, and given out their sequences again.
	if link := v.bus.Link(); link != c.link || v.build != c.build {
		c.link, c.build, c.seen, c.digests = link, v.build, 0, map[uint64]digest{}
	}
	err := v.bus.Scan(ctx, v.prefix.IndexStream(), v.pagesSubject(), c.seen, func(msg bus.Stored) error {
		p, err := decodePage(&msg)
		if err != nil {
			return err
		}
		if number, ok := pageNumber(msg.Subject); ok {
			c.digests[number] = p.digest()
		}
		c.seen = msg.Seq
		return nil
	})
	digests := maps.Clone(c.digests)
	for subject, p := range v.unsaved {
		if number, ok := pageNumber(subject); ok {
			digests[number] = p.digest()
		}
	}
	return digests, err
}

func (p *page) digest() digest {
	d := digest{Census: Census{Counts: map[schemas.Status]int{}}, oldestFinished: math.MaxInt64}
	if len(p.Threads) == 0 {
		d.oldestFinished = p.stored.UnixMilli() // So that Prune comes by to remove the page.
	}
	for _, e := range p.Threads {
		d.held = d.held || e.mayBeHeld()
		if e.Deleted || e.Attended() {
			d.Unfinished = append(d.Unfinished, Unfinished{
				ID: e.ID, Inbox: e.Route.Inbox, First: e.First, Seq: e.Seq, Deleted: e.Deleted, WaitsForChildren: !e.Active() && e.WakeAt == 0,
			})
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
	d.Unfinished = slices.Clone(d.Unfinished) // Without its spare room.
	return d
}
