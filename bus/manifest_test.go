package bus_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
)

func TestTheLossOfABatchThatEndsTheLogIsNamed(t *testing.T) {
	opts := testbus.Options(t)
	opts.LazySync, opts.Logger = false, slog.New(slog.DiscardHandler)
	b := testbus.Open(t, opts)
	for i, id := range []string{"A", "B"} {
		msg := &nats.Msg{Subject: b.Prefix().Log(id), Data: []byte("x"), Header: nats.Header{
			"Nats-Batch-Id": {"batch"}, "Nats-Batch-Sequence": {strconv.Itoa(i + 1)},
		}}
		if id == "B" {
			msg.Header.Set("Nats-Batch-Commit", "1")
		}
		if _, err := b.Conn().RequestMsgWithContext(t.Context(), msg); err != nil {
			t.Fatal(err)
		}
	}
	testenv.Until(t, "the batch to be in the manifest", func() bool {
		data, _ := os.ReadFile(filepath.Join(opts.Data, "bus/manifest"))
		return strings.Contains(string(data), b.Prefix().Log("B"))
	})
	b.Close()
	if err := os.Remove(filepath.Join(opts.Data, "bus/jetstream/$G/streams", b.Prefix().LogStream(), "msgs/1.blk")); err != nil {
		t.Fatal(err)
	}
	want := []string{"thread A has lost records of its log", "thread B has lost records of its log"}
	if report, err := testbus.Open(t, opts).CheckFolder(t.Context()); err != nil || !slices.Equal(report, want) {
		t.Errorf("got %q, %v", report, err)
	}
}
