package moderator

import (
	"context"
	"errors"
	"hash/fnv"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/queue"
	"github.com/rondo/rondo/schemas"
)

const (
	// A moderator announces itself once in each sweepInterval, and is left out after missing three.
	peerSilence = 3*sweepInterval + time.Second
	// forwardWait is how long a thread's owner has to record a message that is passed on to it.
	forwardWait = 4 * time.Second
	// subjectHeader holds the subject that a forwarded message had in the inbox.
	subjectHeader = "Rondo-Subject"
)

// peers divides an inbox's threads among its moderators, by rendezvous hashing, so that
// each thread is in the memory of only one. While two disagree on who is there, both
// hold some threads, and one of them loses a compare-and-set.
type peers struct {
	bus     *bus.Bus
	queue   *queue.Queue
	inbox   string
	self    string
	changed atomic.Bool // since the last sweep

	mu    sync.RWMutex
	heard map[string]time.Time
}

// join listens to the other moderators until ctx ends, and passes take what they forward.
func (p *peers) join(ctx context.Context, take func(bus.Delivery)) error {
	prefix := p.bus.Prefix()
	onForward := func(msg *nats.Msg) {
		if strings.HasPrefix(msg.Reply, "_") { // An ack goes only into an inbox.
			msg.Subject = msg.Header.Get(subjectHeader)
			take(bus.Delivery{Msg: msg})
		}
	}
	go func() { // Apart from the sweep, which a long census holds up.
		for ticker := time.Tick(sweepInterval); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-ticker:
				p.announce()
			}
		}
	}()
	defer p.announce()
	return errors.Join(p.queue.Listen(ctx, prefix.Peers(p.inbox), p.onAnnounce), p.queue.Listen(ctx, prefix.Forward(p.inbox, p.self), onForward))
}

func (p *peers) presence() *schemas.Presence { return &schemas.Presence{ID: p.self, Inbox: p.inbox} }

// announce says that this moderator is here, and drops those that no longer say so.
func (p *peers) announce() {
	p.queue.Tell(p.bus.Prefix().Peers(p.inbox), p.presence())
	p.drop(func(_ string, heard time.Time) bool { return time.Since(heard) > peerSilence })
}

func (p *peers) onAnnounce(msg *nats.Msg) {
	var peer schemas.Presence
	if schemas.Decode(msg.Data, &peer) != nil || peer.ID == p.self {
		return
	}
	p.mu.Lock()
	_, known := p.heard[peer.ID]
	p.heard[peer.ID] = time.Now()
	p.mu.Unlock()
	if !known {
		p.changed.Store(true)
		p.announce()
	}
}

func (p *peers) drop(gone func(name string, heard time.Time) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := len(p.heard)
	if maps.DeleteFunc(p.heard, gone); len(p.heard) < before {
		p.changed.Store(true)
	}
}

// owner returns the name of the moderator that should hold a thread.
func (p *peers) owner(id string) string {
	p.mu.RLock()
	defer p.mu.RUnlock()
	owner := p.self
	for name := range p.heard {
		if weight(name, id) > weight(owner, id) {
			owner = name
		}
	}
	return owner
}

func weight(name, id string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(id + name))
	return hash.Sum64() * 0x9E3779B97F4A7C15 // FNV leaves the last bytes out of its high bits.
}

// forward has the owner deal with a message of the inbox, and reports whether it did.
// One that does not is left out until it announces itself again.
func (p *peers) forward(ctx context.Context, owner string, d bus.Delivery) bool {
	ctx, cancel := context.WithTimeout(ctx, forwardWait)
	defer cancel()
	answer, err := p.bus.Conn().RequestMsgWithContext(ctx, &nats.Msg{
		Subject: p.bus.Prefix().Forward(p.inbox, owner), Header: nats.Header{subjectHeader: {d.Subject}}, Data: d.Data,
	})
	if err != nil {
		p.drop(func(name string, _ time.Time) bool { return name == owner })
		return false
	}
	_ = d.Respond(answer.Data) // It is the owner's ack. A lost one is a redelivery.
	return true
}
