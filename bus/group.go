package bus

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
)

// The embedded server syncs the log once for each append, one after another. An atomic
// batch shares its syncs among all its appends, but costs as much as some dozens of
// single ones. So appends go singly, and are grouped only when many have piled up.
const (
	singlesAtOnce = 8
	leastGroup    = 32
	mostGroup     = 512 // The server allows 1,000.
	// mostGrouped is the size from which a record's own bytes outweigh its sync.
	mostGrouped = 16 << 10
)

// A grouper lines up one process's appends to the log.
type grouper struct {
	mu      sync.Mutex
	singles int  // on their way
	grouped bool // a group is on its way
	waiting []*waitingAppend
}

type waitingAppend struct {
	ctx  context.Context
	msg  *nats.Msg
	done chan appended
}

type appended struct {
	seq uint64
	err error
}

// groups reports whether an append to the stream is better sent by publishGrouped.
func (b *Bus) groups(stream string, size int) bool {
	return size <= mostGrouped && stream == b.Prefix().LogStream() && b.onEmbeddedServer() && !b.marked(lazyMark)
}

// publishGrouped is publish, except that errAgain asks for another try by itself: the
// append was in a group that the server refused, as it does if one of them conflicts.
func (b *Bus) publishGrouped(ctx context.Context, msg *nats.Msg) (uint64, error) {
	g := &b.grouper
	g.mu.Lock()
	if g.singles < singlesAtOnce && !g.grouped && len(g.waiting) == 0 {
		g.singles++
		g.mu.Unlock()
		return b.sendSingle(ctx, msg)
	}
	g.mu.Unlock()
	var result appended
	err := b.try(ctx, func(ctx context.Context) error {
		w := &waitingAppend{ctx, msg, make(chan appended, 1)}
		g.mu.Lock()
		g.waiting = append(g.waiting, w)
		b.sendWaiting()
		g.mu.Unlock()
		select {
		case result = <-w.done:
			return result.err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return result.seq, err
}

// sendWaiting sends what may go now. The caller holds the grouper's lock.
func (b *Bus) sendWaiting() {
	g := &b.grouper
	if !g.grouped && len(g.waiting) >= leastGroup {
		n := min(len(g.waiting), mostGroup)
		go b.sendGroup(g.waiting[:n:n])
		g.waiting, g.grouped = g.waiting[n:], true
	}
	for !g.grouped && g.singles < singlesAtOnce && len(g.waiting) > 0 {
		w := g.waiting[0]
		g.waiting[0], g.waiting = nil, g.waiting[1:]
		g.singles++
		go func() {
			seq, err := b.sendSingle(w.ctx, w.msg)
			w.done <- appended{seq, err}
		}()
	}
}

func (b *Bus) sendSingle(ctx context.Context, msg *nats.Msg) (uint64, error) {
	defer func() {
		b.grouper.mu.Lock()
		defer b.grouper.mu.Unlock()
		b.grouper.singles--
		b.sendWaiting()
	}()
	return b.publish(ctx, msg)
}

func (b *Bus) sendGroup(group []*waitingAppend) {
	group = slices.DeleteFunc(group, func(w *waitingAppend) bool { return w.ctx.Err() != nil })
	id := rand.Text()[:16] // It is stored with each record.
	var last uint64
	err := b.try(context.Background(), func(ctx context.Context) (err error) {
		for i := 0; i < len(group) && err == nil; i++ {
			msg := &nats.Msg{Subject: group[i].msg.Subject, Data: group[i].msg.Data, Header: nats.Header{
				"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(i + 1)},
			}}
			for name, value := range group[i].msg.Header {
				msg.Header[name] = value
			}
			if i < len(group)-1 {
				err = b.nc.PublishMsg(msg)
			} else {
				msg.Header.Set("Nats-Batch-Commit", "1")
				last, err = b.publish(ctx, msg)
			}
		}
		return err
	})
	if err != nil {
		err = errAgain
	}
	b.grouper.mu.Lock()
	defer b.grouper.mu.Unlock()
	for i, w := range group { // No other write comes between those of a batch.
		w.done <- appended{last - uint64(len(group)-1-i), err}
	}
	b.grouper.grouped = false
	b.sendWaiting()
}
