package bus_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testbus"
)

// So many append at once that they go in groups. In the last round each subject has two
// writers, so groups are refused, and one writer of each must win all the same.
func TestGroupedAppendsKeepCompareAndSet(t *testing.T) {
	const subjects, rounds = 200, 3
	opts := testbus.Options(t)
	opts.LazySync = false
	b := testbus.Open(t, opts)
	stream := b.Prefix().LogStream()
	var groups atomic.Int64
	if _, err := b.Conn().Subscribe(b.Prefix().Log("*"), func(msg *nats.Msg) {
		if msg.Header.Get("Nats-Batch-Commit") != "" {
			groups.Add(1)
		}
	}); err != nil {
		t.Fatal(err)
	}

	var mu sync.Mutex
	acknowledged, last := map[uint64]string{}, make([]uint64, subjects)
	for round := range rounds {
		var writers sync.WaitGroup
		before := append([]uint64{}, last...)
		for writer := range subjects * (1 + round/(rounds-1)) {
			writers.Go(func() {
				n, data := writer%subjects, fmt.Sprint(round, writer)
				seq, err := b.Swap(t.Context(), stream, b.Prefix().Log(fmt.Sprint(n)), before[n], []byte(data))
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					acknowledged[seq], last[n] = data, seq
				} else if !errors.Is(err, bus.ErrConflict) {
					t.Error(err)
				}
			})
		}
		writers.Wait()
	}

	stored := 0
	err := b.Scan(t.Context(), stream, b.Prefix().Log("*"), 0, func(msg bus.Stored) error {
		if stored++; acknowledged[msg.Seq] != string(msg.Data) {
			t.Errorf("sequence %d holds %q, and was acknowledged for %q", msg.Seq, msg.Data, acknowledged[msg.Seq])
		}
		return nil
	})
	if err != nil || stored != subjects*rounds || len(acknowledged) != stored || groups.Load() == 0 {
		t.Errorf("%d stored and %d acknowledged of %d, with %d groups: %v", stored, len(acknowledged), subjects*rounds, groups.Load(), err)
	}
}
