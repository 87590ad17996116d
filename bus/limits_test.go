//go:build unix

package bus_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
)

func withAccount(t *testing.T, settings string) bus.Options {
	return bus.Options{URL: testnats.New(t, testnats.JetStream+"no_auth_user: u\naccounts { A { users: [{user: u}], "+settings+" } }").URL("")}
}

func TestAnAccountThatRequiresSizes(t *testing.T) {
	t.Parallel()
	opts := withAccount(t, "jetstream: {max_file: 100MB, max_mem: 0, max_consumers: 10, max_bytes_required: true}")
	wantRefusal(t, opts, "--max-bytes 1GB")
	opts.MaxBytes = 1e9
	wantRefusal(t, opts, "smaller --max-bytes")
	for _, size := range []int64{50e6, 100e6, 0} { // The second raises the limits, and the third keeps them.
		opts.MaxBytes = size
		b := openServer(t, opts)
		if err := b.Declare(t.Context(), bus.Consumer{Name: "c", Filter: "rondo.result.>", Private: true}); err != nil {
			t.Fatal(err)
		}
		if log := got(got(jetstream.New(b.Conn()))(t).Stream(t.Context(), "RONDO_LOG"))(t); size != 50e6 && log.CachedInfo().Config.MaxBytes != 40e6 {
			t.Errorf("with %d, the log may hold %d", size, log.CachedInfo().Config.MaxBytes)
		}
	}
}

func TestAnAccountWithASmallPayloadIsRefused(t *testing.T) {
	t.Parallel()
	wantRefusal(t, withAccount(t, "jetstream: enabled, limits: {max_payload: 64KB}"), "max_payload")
}

func pull(t *testing.T, b *bus.Bus, c bus.Consumer) *atomic.Int64 {
	var received atomic.Int64
	if err := b.Declare(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	testbus.Run(t, func(ctx context.Context) error {
		b.Pull(ctx, []bus.Consumer{c}, 500, func(d bus.Delivery, free func()) {
			received.Add(1)
			_ = d.Ack()
			free()
		})
		return nil
	})
	return &received
}

func TestPullKeepsToTheServersLimits(t *testing.T) {
	t.Parallel()
	opts, log := withTranscript(t, bus.Options{URL: testnats.New(t, "jetstream { store_dir: store, limits: {max_request_batch: 3} }").URL("")})
	b := testbus.Open(t, opts)
	for i := range 10 {
		if err := b.Put(t.Context(), b.Prefix().Result("inbox", "thread", i), nil); err != nil {
			t.Fatal(err)
		}
	}
	received := pull(t, b, bus.Consumer{Name: "c", Filter: "rondo.result.>"})
	testenv.Until(t, "all messages", func() bool { return received.Load() == 10 })

	got(got(jetstream.New(b.Conn()))(t).CreateConsumer(t.Context(), "RONDO_QUEUE",
		jetstream.ConsumerConfig{Durable: "short", FilterSubject: "rondo.signal.>", MaxRequestExpires: 1e6}))(t)
	pull(t, b, bus.Consumer{Name: "short", Filter: "rondo.signal.>"})
	testenv.Until(t, "a warning", func() bool { return log.has("409 Exceeded MaxRequestExpires") })
}

func TestTheQueueTakesOverAThousandConsumers(t *testing.T) {
	t.Parallel()
	b := openServer(t, bus.Options{URL: testnats.New(t, "jetstream { store_dir: store }").URL("")})
	const many = 1030 // More than one page of names, too.
	for i := range many {
		if err := b.Declare(t.Context(), bus.Consumer{Name: fmt.Sprint(i), Filter: fmt.Sprint("rondo.signal.", i), Private: true}); err != nil {
			t.Fatal(err)
		}
	}
	if names := got(b.Consumers(t.Context()))(t); len(names) != many {
		t.Errorf("%d consumers are listed", len(names))
	}
}
