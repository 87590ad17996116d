package roleworkers

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/workflow"
)

// What a worker remembers of the threads that it has served.
const (
	cachedThreads   = 1 << 14
	cachedBytes     = 64 << 20
	messageOverhead = 128
)

// chains caches each thread's chain, so that a step reads only the messages that
// came since the worker's last one. Reading the whole log at every step would
// make a thread's cost grow with the square of its length.
type chains struct {
	store *store.Store

	mu    sync.Mutex
	cache *simplelru.LRU[string, *chain]
	bytes int
}

type chain struct {
	messages []workflow.Message
	seq      uint64 // they are all the messages up to this record
	bytes    int
}

func newChains(s *store.Store) *chains {
	c := &chains{store: s}
	// NewLRU fails only for a size below 1.
	c.cache, _ = simplelru.NewLRU(cachedThreads, func(_ string, gone *chain) { c.bytes -= gone.bytes })
	return c
}

// of returns the chain that a signal's role is given.
func (c *chains) of(ctx context.Context, sig *schemas.Signal) ([]workflow.Message, error) {
	if messages := c.whole(sig); messages != nil {
		return messages, nil
	}
	ch := c.checkOut(sig.Thread)
	for _, from := range []*chain{ch, {}} { // The cache is no use for a thread that was removed and imported again.
		if err := c.extend(ctx, from, sig); err != nil {
			return nil, err
		}
		if len(from.messages) == sig.Round+1 {
			messages := slices.Clone(from.messages)
			c.checkIn(sig.Thread, from)
			return messages, nil
		}
	}
	return nil, fmt.Errorf("the log of thread %s does not have the %d messages that its signal speaks of", sig.Thread, sig.Round+1)
}

func (c *chains) extend(ctx context.Context, ch *chain, sig *schemas.Signal) (err error) {
	add := func(m *schemas.Message) error {
		message, err := c.store.Message(ctx, sig.Thread, m)
		ch.messages = append(ch.messages, message)
		ch.bytes += len(message.Content) + len(message.Meta) + messageOverhead
		return err
	}
	switch have := len(ch.messages); {
	case have == sig.Round:
		err = add(sig.Last)
	case have < sig.Round:
		err = c.store.ReadAnyVersion(ctx, sig.Thread, ch.seq, sig.Seq, func(rec *schemas.Record) error {
			for i := range rec.Events {
				if m := rec.Events[i].Message; m != nil && rec.Seq <= sig.Seq {
					if err := add(m); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	ch.seq = sig.Seq
	return err
}

// whole returns a cached chain that lacks nothing. It stays in the cache, for the other members of a group.
func (c *chains) whole(sig *schemas.Signal) []workflow.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ch, ok := c.cache.Get(sig.Thread); ok && len(ch.messages) == sig.Round+1 {
		return slices.Clone(ch.messages)
	}
	return nil
}

// checkOut takes a chain out of the cache, so that one job has it to itself.
func (c *chains) checkOut(thread string) *chain {
	c.mu.Lock()
	defer c.mu.Unlock()
	ch, ok := c.cache.Peek(thread)
	if !ok {
		return &chain{}
	}
	c.cache.Remove(thread)
	return ch
}

func (c *chains) checkIn(thread string, ch *chain) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cache.Remove(thread)
	c.cache.Add(thread, ch)
	for c.bytes += ch.bytes; c.bytes > cachedBytes && c.cache.Len() > 1; {
		c.cache.RemoveOldest()
	}
}
