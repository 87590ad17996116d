//go:build unix

package store_test

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
	"github.com/rondo/rondo/store"
)

// The index does not wait for the disk, so each kill takes its last writes.
func TestTheIndexEqualsTheLogThoughTheServerIsKilledWhileItIsFolded(t *testing.T) {
	t.Parallel()
	server := testnats.New(t, testnats.JetStream)
	b := testbus.Open(t, bus.Options{URL: server.URL(""), Logger: slog.New(slog.DiscardHandler)})
	f := &fixture{t, b, store.New(b)}
	var created atomic.Int64
	var over atomic.Bool
	var writer sync.WaitGroup
	stop := func() { over.Store(true); writer.Wait() }
	defer stop()
	writer.Go(func() {
		for !over.Load() {
			f.create("go")
			created.Add(1)
			if _, err := f.store.Census(t.Context()); err != nil {
				t.Error(err)
			}
		}
	})
	for range 10 {
		enough := created.Load() + 3
		testenv.Until(t, "more threads", func() bool { return created.Load() >= enough })
		server.Kill()
		server.Start()
	}
	stop()
	if listed := len(f.list(0)); listed != int(created.Load()) {
		t.Errorf("%d of %d threads are listed", listed, created.Load())
	}
}
