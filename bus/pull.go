package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/schemas"
)

// A Consumer is a share of the queue stream. All who pull from one Name divide
// its messages among them.
type Consumer struct {
	Name, Filter string
	// Private is for a consumer of one process, which goes when the process does.
	Private bool
}

// A Delivery is a message from the queue, to be acknowledged through its Msg.
type Delivery struct {
	*nats.Msg
	// Redelivered is set if the message has been delivered before.
	Redelivered bool
	// Late is set if it may have lain unread, as in a process that was frozen, and
	// so have gone to another since.
	Late bool
	// Published is when the queue stored it.
	Published time.Time
}

// Reject deals with a message that could not be decoded. One of a newer version
// is left to come round again, for a newer process; any other is dropped for good.
func (d Delivery) Reject(log *slog.Logger, err error) {
	if errors.Is(err, schemas.ErrNewer) {
		log.Warn("leaving a message for a newer process", "subject", d.Subject, "error", err)
		return
	}
	log.Warn("dropping a message that cannot be read", "subject", d.Subject, "error", err)
	_ = d.Term()
}

// How long one request for messages stands. A request reserves slots, so where
// consumers share slots, an idle one must give them up soon.
const (
	pullAlone     = time.Second
	pullShared    = 250 * time.Millisecond
	pullContested = 50 * time.Millisecond
	pullGrace     = 2 * time.Second
)

// Declare creates the consumers that are missing.
func (b *Bus) Declare(ctx context.Context, consumers ...Consumer) error {
	for _, c := range consumers {
		config := jetstream.ConsumerConfig{
			Durable: c.Name, FilterSubject: c.Filter,
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: schemas.AckWait,
			// MaxAckPending would cap the steps of all workers together, and
			// MaxDeliver would strand a message in silence. The engine counts instead.
			MaxAckPending: -1, MaxDeliver: -1, MaxWaiting: 1 << 16,
		}
		if c.Private {
			config.MemoryStorage, config.InactiveThreshold = true, 2*time.Minute
		}
		err := b.retry(ctx, func(ctx context.Context) error {
			_, err := b.js.CreateConsumer(ctx, b.Prefix().QueueStream(), config)
			return err
		})
		if err != nil && !errors.Is(err, jetstream.ErrConsumerExists) {
			return fmt.Errorf("consumer %s: %w", c.Name, err)
		}
	}
	return nil
}

// Pull passes messages from declared consumers to handle until ctx ends. Each
// takes one of slots until its free is called, and Pull never asks for more than
// are free, so a busy process leaves work to others. Handle must not block.
//
// The client's own Consume is not used: it buffers ahead, and under load it can
// stop pulling with no error.
func (b *Bus) Pull(ctx context.Context, consumers []Consumer, slots int, handle func(d Delivery, free func())) {
	taken := make(chan struct{}, slots)
	var wg sync.WaitGroup
	for _, c := range consumers {
		p := &puller{bus: b, consumer: c, taken: taken, alone: len(consumers) == 1, handle: handle}
		p.free = func() { <-taken }
		wg.Go(func() { p.run(ctx) })
	}
	wg.Wait()
	for _, c := range consumers {
		if c.Private { // A stream allows only so many. If this fails, it expires.
			_ = b.try(context.WithoutCancel(ctx), func(ctx context.Context) error {
				return b.js.DeleteConsumer(ctx, b.Prefix().QueueStream(), c.Name)
			})
		}
	}
}

type puller struct {
	bus      *Bus
	consumer Consumer
	taken    chan struct{}
	alone    bool
	handle   func(Delivery, func())
	free     func()

	inbox    string
	messages chan *nats.Msg
	requests uint64
	backlog  int
	overdue  int // messages that may yet come for requests that were given up
}

func (p *puller) run(ctx context.Context) {
	b := p.bus
	p.inbox, p.messages = b.nc.NewInbox()+".", make(chan *nats.Msg, 4*scanBatch)
	sub, err := b.nc.ChanSubscribe(p.inbox+"*", p.messages)
	if err != nil { // Only on a closed connection.
		return
	}
	defer func() { _ = sub.Unsubscribe() }()
	for ctx.Err() == nil && !b.nc.IsClosed() {
		n, expires := p.reserve(ctx)
		if n == 0 || p.fetch(ctx, n, expires) {
			continue
		}
		// The consumer may have gone with its server, or with the queue.
		if sleep(ctx, 5*time.Millisecond) == nil {
			if err := b.Declare(ctx, p.consumer); err != nil && ctx.Err() == nil {
				b.Logger().Warn("cannot pull from the queue; trying again", "error", err)
				_ = sleep(ctx, time.Second)
			}
		}
	}
}

// reserve waits for a slot, and takes as many more as it can use.
func (p *puller) reserve(ctx context.Context) (n int, expires time.Duration) {
	want, expires := min(max(p.backlog, 1), scanBatch), pullShared
	select {
	case p.taken <- struct{}{}:
	default:
		expires = pullContested
		select {
		case p.taken <- struct{}{}:
		case <-ctx.Done():
			return 0, 0
		}
	}
	if p.alone {
		want, expires = scanBatch, pullAlone
	}
	for n = 1; n < want; n++ {
		select {
		case p.taken <- struct{}{}:
		default:
			return n, expires
		}
	}
	return n, expires
}

// fetch makes one request, and reports whether it ended as it should. Unless the
// consumer is private it sees the request out even if ctx ends, because a message
// that is delivered to nobody waits out AckWait.
func (p *puller) fetch(ctx context.Context, n int, expires time.Duration) bool {
	defer func() {
		for ; n > 0; n-- {
			p.free()
		}
	}()
	b, link := p.bus, p.bus.Link()
	p.requests++
	p.backlog = 0
	reply := p.inbox + strconv.FormatUint(p.requests, 36)
	subject := jetstream.DefaultAPIPrefix + "CONSUMER.MSG.NEXT." + b.Prefix().QueueStream() + "." + p.consumer.Name
	if b.nc.PublishRequest(subject, reply, fmt.Appendf(nil, `{"batch":%d,"expires":%d}`, n, expires)) != nil {
		return false
	}
	var abandon <-chan struct{}
	if p.consumer.Private {
		abandon = ctx.Done()
	}
	silence, due := time.NewTimer(expires+pullGrace), time.Now().Add(expires+pullGrace)
	defer silence.Stop()
	for n > 0 {
		select {
		case msg := <-p.messages:
			if msg.Reply == "" {
				if msg.Subject == reply {
					p.overdue = 0
					return status(msg) == "408"
				}
			} else if meta, err := msg.Metadata(); err == nil {
				n--
				p.backlog = int(min(meta.NumPending, scanBatch))
				late := p.overdue > 0 || time.Now().After(due)
				p.overdue = max(p.overdue-1, 0)
				p.handle(Delivery{Msg: msg, Redelivered: meta.NumDelivered > 1, Late: late, Published: meta.Timestamp}, p.free)
			}
		case <-link.broken.Done():
			return false
		case <-silence.C:
			p.overdue = min(p.overdue+n, scanBatch)
			return false
		case <-abandon:
			return true
		}
	}
	return true
}
