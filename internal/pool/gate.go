package pool

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
)

const (
	// How often a pool is read without a hint, while steps wait and while they only run.
	waitingPoll = 500 * time.Millisecond
	runningPoll = 2 * time.Second
	// reconnectGrace is how long workers have to renew their places once the bus is back.
	reconnectGrace = 3 * time.Second
	// leaveWait bounds how long Leave keeps a result waiting.
	leaveWait = 2 * time.Second
)

// A Gate admits one worker's steps to their pools. One goroutine for each pool in use
// does all its reads and writes, so that a burst of steps needs few of them.
type Gate struct {
	pools  *Pools
	ctx    context.Context
	worker string

	mu     sync.Mutex
	lobby  map[string]*lobby
	visits int
}

// A lobby is a worker's visits to one pool.
type lobby struct {
	name    string
	visits  []*Visit
	limited bool // at the last look
	changed chan struct{}
}

// A Visit is one step's stay in a pool. It ends with Leave.
type Visit struct {
	visit
	gate                    *Gate
	lobby                   *lobby
	decided, calledUp, gone chan struct{}
}

// NewGate returns the gate of a worker, which works until ctx ends.
func NewGate(ctx context.Context, b *bus.Bus, worker string) *Gate {
	return &Gate{pools: New(b), ctx: ctx, worker: worker, lobby: map[string]*lobby{}}
}

// Enter asks for a place in a pool, and returns once the step is Admitted, Refused or
// Waiting. The hold is the one that it met, if any. If ctx ends first there is no visit.
func (g *Gate) Enter(ctx context.Context, name string, st Step) (*Visit, Stage, *Hold) {
	g.mu.Lock()
	l := g.lobby[name]
	if l == nil {
		l = &lobby{name: name, changed: make(chan struct{}, 1)}
		g.lobby[name] = l
		go g.serve(l)
	}
	g.visits++
	v := &Visit{
		visit: visit{Step: st, id: g.worker + "/" + strconv.Itoa(g.visits)}, gate: g, lobby: l,
		decided: make(chan struct{}), calledUp: make(chan struct{}), gone: make(chan struct{}),
	}
	l.visits = append(l.visits, v)
	g.mu.Unlock()
	l.wake()
	select {
	case <-v.decided:
		g.mu.Lock()
		defer g.mu.Unlock()
		return v, min(v.stage, Waiting), v.hold
	case <-ctx.Done():
		v.Leave(nil)
		return nil, asking, nil
	}
}

// Called is closed when it is a Waiting step's turn. The step must then Enter again, here or
// at any other worker, and its place is kept for a moment.
func (v *Visit) Called() <-chan struct{} { return v.calledUp }

// Leave gives back the place, or the place in line. A hold, if not nil, is put on the pool.
func (v *Visit) Leave(hold *Hold) {
	v.gate.mu.Lock()
	v.left, v.hold = true, hold
	urgent := hold != nil || v.lobby.limited || v.stage == Waiting
	v.gate.mu.Unlock()
	if urgent {
		v.lobby.wake()
		select {
		case <-v.gone:
		case <-time.After(leaveWait):
		}
	}
}

func (l *lobby) wake() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// serve runs until the lobby has been empty for a while.
func (g *Gate) serve(l *lobby) {
	b := g.pools.bus
	if hints, err := b.Conn().Subscribe(b.Prefix().PoolChanged(l.name), func(*nats.Msg) { l.wake() }); err == nil {
		defer func() { _ = hints.Unsubscribe() }()
	}
	for poll, link := runningPoll, b.Link(); ; {
		select {
		case <-g.ctx.Done():
			return
		case <-l.changed:
		case <-link.Replaced():
		case <-time.After(poll):
		}
		g.mu.Lock()
		visits, copies := slices.Clone(l.visits), make([]visit, len(l.visits))
		for i, v := range visits {
			copies[i] = v.visit
		}
		if len(visits) == 0 {
			delete(g.lobby, l.name)
			g.mu.Unlock()
			return
		}
		g.mu.Unlock()
		link, poll = b.Link(), waitingPoll
		if settled, limit, err := g.settle(l.name, link, copies); err == nil {
			poll = g.announce(l, visits, settled, limit)
		} else if g.ctx.Err() == nil && !b.Conn().IsClosed() {
			b.Logger().Warn("cannot reach a pool; trying again", "pool", l.name, "error", err)
		}
	}
}

func (g *Gate) settle(name string, link *bus.Link, visits []visit) (settled []visit, limit int, err error) {
	set, err := g.pools.limit(g.ctx, name)
	if err != nil {
		return nil, 0, err
	}
	err = g.pools.update(g.ctx, name, func(s *state) {
		now := g.pools.bus.Now().UnixMilli()
		settled = slices.Clone(visits)
		s.expire(now, link == g.pools.bus.Link() && (!link.Reconnected || time.Since(link.Since) > reconnectGrace))
		s.settle(now, set.Limit, settled)
	})
	return settled, set.Limit, err
}

// announce tells the visits what has become of them, and returns when to look again.
func (g *Gate) announce(l *lobby, visits []*Visit, settled []visit, limit int) (poll time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	l.limited, poll = limit > 0, runningPoll
	over := map[*Visit]bool{}
	for i, v := range visits {
		now := &settled[i]
		if v.stage == asking && now.stage != asking {
			v.hold = now.hold
			close(v.decided)
		}
		switch v.stage = now.stage; {
		case v.stage == called:
			close(v.calledUp)
			fallthrough
		case now.left, v.stage == Refused:
			over[v] = true
			close(v.gone)
		case v.stage == Waiting:
			poll = waitingPoll
		}
	}
	l.visits = slices.DeleteFunc(l.visits, func(v *Visit) bool { return over[v] })
	return poll
}
