// Package bus connects Rondo to NATS JetStream: an existing server or cluster,
// or one that it embeds. Most programs need only Open and Close. The other
// methods are the few operations on streams that the engine is built from; each
// rides out a restart of the server or an election.
package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/internal/tracing"
	"github.com/rondo/rondo/schemas"
)

// A Bus is a connection to Rondo's streams. It reconnects for ever, and is safe
// for concurrent use.
type Bus struct {
	opts   Options
	nc     *nats.Conn
	js     jetstream.JetStream
	folder *folder         // nil on an existing server
	tracer *tracing.Tracer // nil unless the environment asks for traces

	grouper grouper

	clock          atomic.Pointer[clockReading] // nil on the embedded bus
	closed         chan struct{}
	link           atomic.Pointer[Link]
	replicated     atomic.Bool
	streamsChecked atomic.Int64 // when the streams were last looked for, in Unix seconds
	fault          atomic.Pointer[writeFault]
	denied         atomic.Pointer[denial] // the last thing that the server did not permit
	held           sync.Map               // the names that this process holds
	closing        sync.Once
}

// A Link is one unbroken stretch of a connection.
type Link struct {
	// Since is when it began.
	Since time.Time
	// Reconnected is false for a Bus's first Link.
	Reconnected bool

	broken   context.Context // ends when the link does
	markDown context.CancelFunc
	replaced chan struct{}
}

// Replaced is closed when the connection has broken and been made again.
func (l *Link) Replaced() <-chan struct{} { return l.replaced }

type denial struct {
	at  time.Time
	err error
}

// Open connects, and creates the streams that are missing. If the OTEL_* variables name a
// collector, what is done on the bus is traced, and Close sends the last spans.
func Open(ctx context.Context, opts Options) (*Bus, error) {
	opts, err := opts.complete()
	if err != nil {
		return nil, err
	}
	b := &Bus{opts: opts, closed: make(chan struct{})}
	b.relink()
	if opts.URL != "" {
		err = b.connect()
	} else {
		err = b.embed(ctx)
	}
	if err == nil && b.onEmbeddedServer() {
		b.warnOfDamage()
		_, err = b.nc.Subscribe(diskFaultSubject, func(msg *nats.Msg) { b.noteFault(diskError(string(msg.Data))) })
	}
	if err == nil {
		b.js, err = jetstream.New(b.nc, jetstream.WithPublishAsyncTimeout(tryTimeout), jetstream.WithPublishAsyncMaxPending(math.MaxInt32))
	}
	if err == nil {
		err = b.openStreams(ctx)
	}
	if err == nil && !b.Embedded() {
		err = b.retry(ctx, b.readClock)
		go b.followClock()
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	b.tracer = tracing.FromEnv(ctx, b.Logger())
	return b, nil
}

// Close ends the connection. If this process hosts the embedded bus, another
// that uses it takes over.
func (b *Bus) Close() {
	b.closing.Do(func() {
		close(b.closed)
		defer b.tracer.Close() // Last, so that a slow collector does not delay a hand-over.
		if b.folder != nil {
			defer b.folder.close()
			b.folder.retired.Store(true)
		}
		if b.nc != nil {
			if b.nc.IsConnected() {
				_ = b.nc.FlushTimeout(time.Second) // Acks that are lost only cause a redelivery.
			}
			b.nc.Close()
		}
		b.link.Load().markDown()
	})
}

// Prefix begins the names of this installation's subjects and streams.
func (b *Bus) Prefix() schemas.Prefix { return b.opts.Prefix }

// Logger returns the logger of the Options.
func (b *Bus) Logger() *slog.Logger { return b.opts.Logger }

// Tracer is for Rondo's own packages, which send their spans through it.
func (b *Bus) Tracer() *tracing.Tracer { return b.tracer }

// Conn returns the NATS connection.
func (b *Bus) Conn() *nats.Conn { return b.nc }

// Link returns the current stretch of the connection, or the last if it is down.
func (b *Bus) Link() *Link { return b.link.Load() }

// Replicated reports whether the log has several copies, so that a Scan may be
// answered by one that is behind.
func (b *Bus) Replicated() bool { return b.replicated.Load() }

// Local reports whether the bus is a single server on this machine.
func (b *Bus) Local() bool { return !b.Replicated() && isLoopback(b.nc.ConnectedAddr()) }

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// onEmbeddedServer reports whether the server is an embedded one, reached by its folder or its URL.
func (b *Bus) onEmbeddedServer() bool {
	return b.folder != nil || strings.HasPrefix(b.nc.ConnectedServerName(), embeddedName)
}

// marked reports whether the server is an embedded one with a mark in its name.
func (b *Bus) marked(mark string) bool {
	marks, embedded := strings.CutPrefix(b.nc.ConnectedServerName(), embeddedName)
	return embedded && strings.Contains(marks, mark)
}

func (b *Bus) relink() {
	link := &Link{Since: time.Now(), Reconnected: b.link.Load() != nil, replaced: make(chan struct{})}
	link.broken, link.markDown = context.WithCancel(context.Background())
	if old := b.link.Swap(link); old != nil {
		old.markDown()
		close(old.replaced)
	}
}

// natsOptions are those of every connection.
func (b *Bus) natsOptions(reconnectWait time.Duration) []nats.Option {
	// A hand-over of the embedded bus is routine, and no news.
	level := slog.LevelWarn
	if b.opts.URL == "" {
		level = slog.LevelDebug
	}
	return []nats.Option{
		nats.Name("rondo"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(reconnectWait),
		nats.ReconnectJitter(reconnectWait, reconnectWait),
		// A server that freezes is noticed well within AckWait.
		nats.PingInterval(2 * time.Second),
		nats.MaxPingsOutstanding(3),
		// A stale ack or pull must not be sent to the next server.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			b.link.Load().markDown()
			b.Logger().Log(context.Background(), level, "lost the bus; reconnecting", "error", err)
		}),
		nats.ReconnectHandler(func(*nats.Conn) {
			b.relink()
			b.Logger().Log(context.Background(), level, "reconnected to the bus")
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if isDenial(err) {
				if strings.Contains(err.Error(), serverReport) { // Risks only tries it.
					return
				}
				b.denied.Store(&denial{time.Now(), fmt.Errorf("%w; give this NATS user that permission", err)})
			}
			if _, broken := errors.AsType[*net.OpError](err); broken { // It comes once for each write, and then as a disconnect.
				return
			}
			b.Logger().Warn("the bus reported an error", "error", err)
		}),
	}
}
