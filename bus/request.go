package bus

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// pongWait is how soon a server that is not stalled answers a ping.
const pongWait = time.Second

// replies routes the answers to requests, over one subscription. Unlike the client's own
// requests, these may have several answers, and need no context of their own.
type replies struct {
	prefix string

	mu      sync.Mutex
	next    uint64
	waiting map[string]*waiter
}

type waiter struct {
	each   func(*nats.Msg) (done bool)
	done   chan error
	expiry *time.Timer
}

var waiters = sync.Pool{New: func() any { return &waiter{done: make(chan error, 1), expiry: time.NewTimer(tryTimeout)} }}

func (r *replies) listen(nc *nats.Conn) error {
	r.prefix, r.waiting = nc.NewInbox()+".", map[string]*waiter{}
	sub, err := nc.Subscribe(r.prefix+"*", r.route)
	if err != nil {
		return err
	}
	return sub.SetPendingLimits(-1, -1)
}

func (r *replies) route(msg *nats.Msg) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch w := r.waiting[msg.Subject]; {
	case w == nil: // Late, or more than was asked for.
		return
	case status(msg) == "503":
		w.done <- nats.ErrNoResponders
	case w.each(msg):
		w.done <- nil
	default:
		return
	}
	delete(r.waiting, msg.Subject)
}

// request passes answers to each, which must be quick, until that reports that it has
// had enough. It gives up after wait, or when the connection breaks.
func (b *Bus) request(ctx context.Context, msg nats.Msg, wait time.Duration, each func(*nats.Msg) (done bool)) (err error) {
	link := b.Link()
	if ctx.Err() != nil {
		return ctx.Err()
	} else if link.broken.Err() != nil {
		return nats.ErrDisconnected
	}
	r, w := &b.inbox, waiters.Get().(*waiter)
	w.each = each
	w.expiry.Reset(wait)
	r.mu.Lock()
	r.next++
	msg.Reply = r.prefix + strconv.FormatUint(r.next, 36)
	r.waiting[msg.Reply] = w
	r.mu.Unlock()
	if err = b.nc.PublishMsg(&msg); err == nil {
		select {
		case err = <-w.done: // Nothing refers to the waiter any longer.
			w.each = nil
			w.expiry.Stop()
			waiters.Put(w)
			return err
		case <-w.expiry.C:
			err = nats.ErrTimeout
		case <-link.broken.Done():
			err = nats.ErrDisconnected
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.waiting, msg.Reply)
	return err
}

// status returns the code of a message that the server made up, or "".
func status(msg *nats.Msg) string {
	if len(msg.Data) > 0 {
		return ""
	}
	return msg.Header.Get("Status")
}

// Ask returns the first answer to an empty request, or nil if nobody listens or
// none comes within wait.
func (b *Bus) Ask(ctx context.Context, subject string, wait time.Duration) ([]byte, error) {
	answers, err := b.gather(ctx, subject, wait, 1)
	if len(answers) == 0 {
		return nil, err
	}
	return answers[0], err
}

// AskAll returns every answer to an empty request that comes within wait.
func (b *Bus) AskAll(ctx context.Context, subject string, wait time.Duration) ([][]byte, error) {
	return b.gather(ctx, subject, wait, 1<<14)
}

func (b *Bus) gather(ctx context.Context, subject string, wait time.Duration, most int) (answers [][]byte, err error) {
	err = b.retry(ctx, func(ctx context.Context) error {
		answers = nil
		err := b.request(ctx, nats.Msg{Subject: subject}, wait, func(msg *nats.Msg) bool {
			answers = append(answers, msg.Data)
			return len(answers) == most
		})
		switch timedOut := errors.Is(err, nats.ErrTimeout) || errors.Is(err, context.DeadlineExceeded); {
		case timedOut && len(answers) == 0: // The silence may be the server's, and then it says nothing of who is alive.
			ctx, cancel := context.WithTimeout(ctx, pongWait)
			defer cancel()
			return b.nc.FlushWithContext(ctx)
		case timedOut, errors.Is(err, nats.ErrNoResponders):
			return nil
		}
		return err
	})
	return answers, err
}
