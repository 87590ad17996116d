package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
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
type Delivery struct{ *nats.Msg }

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
		if errorCode(err) == jetstream.JSErrCodeMaximumConsumersLimit {
			err = fmt.Errorf("%w; raise the max_consumers of the NATS account or of stream %s, or delete consumers that no worker uses", err, b.Prefix().QueueStream())
		}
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
		p := &puller{bus: b, consumer: c, taken: taken, alone: len(consumers) == 1, handle: handle, maxBatch: scanBatch}
		p.free = func() { <-taken }
		wg.Go(func() { p.run(ctx) })
	}
	wg.Wait()
	for _, c := range consumers {
		if c.Private { // If this fails, it expires.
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
	maxBatch int // what the server allows in one request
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
	want, expires := min(max(p.backlog, 1), p.maxBatch), pullShared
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
		want, expires = p.maxBatch, pullAlone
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
	silence := time.NewTimer(expires + pullGrace)
	defer silence.Stop()
	for n > 0 {
		select {
		case msg := <-p.messages:
			if msg.Reply == "" {
				if msg.Subject == reply {
					return p.ended(ctx, msg)
				}
			} else if meta, err := msg.Metadata(); err == nil {
				n--
				p.backlog = int(min(meta.NumPending, scanBatch))
				p.handle(Delivery{msg}, p.free)
			}
		case <-link.broken.Done():
			return false
		case <-silence.C:
			return false
		case <-abandon:
			return true
		}
	}
	return true
}

// ended reads the status that ends a request, and reports whether the consumer is in order.
func (p *puller) ended(ctx context.Context, msg *nats.Msg) bool {
	code, description := status(msg), msg.Header.Get("Description")
	var allowed int
	if _, err := fmt.Sscanf(description, "Exceeded MaxRequestBatch of %d", &allowed); err == nil && allowed > 0 {
		p.maxBatch = min(p.maxBatch, allowed)
		return true
	}
	routine := []string{"Consumer Deleted", "Leadership Change", "Server Shutdown"}
	if code != "408" && code != "503" && !slices.Contains(routine, description) {
		p.bus.Logger().Warn("cannot pull from the queue; trying again", "consumer", p.consumer.Name,
			"error", fmt.Errorf("the server answered %s %s", code, description))
		_ = sleep(ctx, time.Second)
	}
	return code == "408"
}
