package killtest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testenv"
)

// The embedded bus is sent atomic batches only when many appends pile up, which those of a storm do not.
func TestBatchesOutlastPowerCutsAndFullDisks(t *testing.T) {
	if !isolate(t) {
		return
	}
	l := newLab(t)
	h, w := l.serveOnDisk(), client.Named("nobody")
	js, err := jetstream.New(l.bus.Conn())
	must(t, err)
	log, err := js.Stream(t.Context(), l.bus.Prefix().LogStream())
	must(t, err)

	var acknowledged sync.Map
	for _, strike := range []func() error{
		func() error { return h.disk.fill(time.Second) },
		func() error { return l.cutPower(0, h) },
	} {
		ctx, stop := context.WithCancel(t.Context())
		var starting sync.WaitGroup
		for range 200 {
			starting.Go(func() {
				for ctx.Err() == nil {
					id, err := l.client.Start(ctx, w, "go", client.StartOptions{})
					if err != nil {
						return
					}
					acknowledged.Store(id, nil)
				}
			})
		}
		testenv.Until(t, "a batch to be stored", func() bool {
			last, err := log.GetLastMsgForSubject(ctx, l.bus.Prefix().Log("*"))
			return err == nil && last.Header.Get("Nats-Batch-Id") != ""
		})
		link := l.bus.Link()
		err := strike()
		stop()
		starting.Wait()
		must(t, err)
		testenv.Until(t, "the bus to be back", func() bool {
			_, err := l.client.Start(t.Context(), w, "go", client.StartOptions{})
			return err == nil && l.bus.Link() != link
		})
	}
	for id := range acknowledged.Range {
		if _, err := l.client.Revision(t.Context(), id.(string)); err != nil {
			t.Fatalf("thread %s: its start was acknowledged: %v", id, err)
		}
	}
}
