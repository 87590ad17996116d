package roleworkers

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/workspace"
	"github.com/rondo/rondo/store"
)

const (
	cachedFileLogs = 256
	sweepEvery     = 2 * time.Second
	// lastSweepWait bounds asking the bus what is over, as a worker leaves.
	lastSweepWait = 3 * time.Second
)

// copies looks after a worker's copies of threads' files.
type copies struct {
	store *store.Store
	state string
	logs  *lru.Cache[string, *store.FileLog]
	// ours holds the threads with copies that are known to be on this bus. The state folder
	// may also serve workers of another.
	ours sync.Map
}

func newCopies(s *store.Store, state string) *copies {
	logs, _ := lru.New[string, *store.FileLog](cachedFileLogs) // It fails only for a size below 1.
	return &copies{store: s, state: state, logs: logs}
}

func (c *copies) cache() (cache workspace.Cache, err error) {
	state := c.state
	if state == "" {
		state, err = bus.StateDir()
	}
	return workspace.CacheIn(state), err
}

func (c *copies) note(thread string) { c.ours.Store(thread, true) }

// read returns what a thread's log says of its files, and reads only the records that are new.
func (c *copies) read(ctx context.Context, thread string, until uint64) (*store.FileLog, error) {
	earlier, _ := c.logs.Get(thread)
	log, err := c.store.ReadMoreFiles(ctx, thread, earlier, until)
	if err == nil {
		c.logs.Add(thread, log)
	}
	return log, err
}

// keepTidy clears away the copies of threads that are over, until the function that it returns is called.
// With all, that includes those that earlier workers left.
func (c *copies) keepTidy(all bool) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var sweeping sync.WaitGroup
	sweeping.Go(func() {
		for ticker := time.Tick(sweepEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticker:
				c.sweep(ctx, all)
			}
		}
	})
	return func() {
		cancel()
		sweeping.Wait()
		last, cancel := context.WithTimeout(context.Background(), lastSweepWait)
		defer cancel()
		c.sweep(last, false)
	}
}

func (c *copies) sweep(ctx context.Context, all bool) {
	for range c.ours.Range {
		all = true
		break
	}
	cache, err := c.cache()
	if !all || err != nil {
		return
	}
	threads := cache.Threads()
	for thread := range c.ours.Range { // The cache, or another worker, may have removed its copies.
		if !slices.Contains(threads, thread.(string)) {
			c.ours.Delete(thread)
		}
	}
	for _, thread := range threads {
		log, err := c.read(ctx, thread, 0)
		_, ours := c.ours.Load(thread)
		over := err == nil && log.Finished || ours && errors.Is(err, store.ErrNotFound)
		if err == nil {
			c.note(thread)
		}
		if over && cache.Remove(thread) == nil { // One that is in use stays until a later sweep.
			c.logs.Remove(thread)
		}
	}
}
