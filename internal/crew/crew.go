// Package crew runs functions on goroutines that are used again. A new goroutine's
// stack is copied several times on its way to the depth of a write to the bus, which
// costs as much as the write.
package crew

import (
	"sync"
	"sync/atomic"
)

// maxIdle bounds the goroutines that are kept after a burst.
const maxIdle = 256

// A Crew is like a sync.WaitGroup that is waited for once.
type Crew struct {
	all  sync.WaitGroup
	next chan func()
	idle atomic.Int32
}

// New returns a crew with no goroutines.
func New() *Crew { return &Crew{next: make(chan func())} }

// Go runs f at once, on an idle goroutine or else a new one.
func (c *Crew) Go(f func()) {
	select {
	case c.next <- f:
	default:
		c.all.Go(func() { c.work(f) })
	}
}

func (c *Crew) work(f func()) {
	for ; f != nil; f = c.rest() {
		f()
	}
}

// rest returns the next function to run, or nil if the goroutine is not needed.
func (c *Crew) rest() func() {
	defer c.idle.Add(-1)
	if c.idle.Add(1) > maxIdle {
		return nil
	}
	return <-c.next
}

// Close waits for the functions to return. Go must not be called from then on.
func (c *Crew) Close() {
	close(c.next)
	c.all.Wait()
}
