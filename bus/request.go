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

// replies routes answers to requests that expect several, over one subscription.
type replies struct {
	nc     *nats.Conn
	prefix string

	mu      sync.Mutex
	next    uint64
	waiting map[string]chan *nats.Msg
}

func (r *replies) listen(nc *nats.Conn) error {
	r.nc, r.prefix, r.waiting = nc, nc.NewInbox()+".", map[string]chan *nats.Msg{}
	sub, err := nc.Subscribe(r.prefix+"*", func(msg *nats.Msg) {
		r.mu.Lock()
		defer r.mu.Unlock()
		select {
		case r.waiting[msg.Subject] <- msg:
		default: // Late, or more than was asked for.
		}
	})
	if err != nil {
		return err
	}
	return sub.SetPendingLimits(-1, -1)
}

// request passes up to most answers to each, until that reports that it has had
// enough or ctx ends.
func (r *replies) request(ctx context.Context, subject string, data []byte, most int, each func(*nats.Msg) (done bool)) error {
	answers := make(chan *nats.Msg, most)
	r.mu.Lock()
	r.next++
	reply := r.prefix + strconv.FormatUint(r.next, 36)
	r.waiting[reply] = answers
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.waiting, reply)
	}()
	if err := r.nc.PublishRequest(subject, reply, data); err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case msg := <-answers:
			if status(msg) == "503" {
				return nats.ErrNoResponders
			}
			if each(msg) {
				return nil
			}
		}
	}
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
		listening, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		err := b.inbox.request(listening, subject, nil, most, func(msg *nats.Msg) bool {
			answers = append(answers, msg.Data)
			return len(answers) == most
		})
		switch timedOut := errors.Is(err, context.DeadlineExceeded); {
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
