//go:build unix

package store_test

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testnats"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

func onServer(t *testing.T, server *testnats.Server) *fixture {
	b := testbus.Open(t, bus.Options{URL: server.URL(""), Data: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	return &fixture{t, b, store.New(b)}
}

// fill writes finished threads until the log takes no byte more, and returns them with the error.
func (f *fixture) fill() (ids []string, err error) {
	for err == nil {
		tx := thread.New(store.NewID()).Begin(1)
		tx.Create(schemas.Start{Workflow: "w", Kind: schemas.KindGo}, strings.Repeat("x", 2000), schemas.Limits{}, schemas.SharedRoute(schemas.KindGo, "w"))
		tx.Cancel()
		if _, err = f.store.Append(f.Context(), tx); err == nil {
			ids = append(ids, tx.ID)
		}
	}
	for room := true; room; {
		room = f.bus.Put(f.Context(), f.bus.Prefix().Log("filler"), nil) == nil
	}
	return ids, err
}

func TestAFullBusCanBeReadAndEmptied(t *testing.T) {
	for limit, config := range map[string]string{
		"max_bytes":      testnats.JetStream,
		"max_file":       testnats.JetStream + "no_auth_user: u\naccounts { A { jetstream: {max_file: 50000}, users: [{user: u}] } }",
		"max_file_store": "jetstream { store_dir: store, max_file_store: 50000 }",
	} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			f := onServer(t, testnats.New(t, config))
			if limit == "max_bytes" {
				js, _ := jetstream.New(f.bus.Conn())
				log, err := js.Stream(t.Context(), f.bus.Prefix().LogStream())
				f.must(err)
				capped := log.CachedInfo().Config
				capped.MaxBytes = 50000
				_, err = js.UpdateStream(t.Context(), capped)
				f.must(err)
			}
			ids, err := f.fill()
			if !errors.Is(err, bus.ErrFull) || !strings.Contains(err.Error(), limit) || f.bus.Ready(t.Context()) == nil {
				t.Fatalf("got the error %v, and %v from Ready", err, f.bus.Ready(t.Context()))
			}
			census, err := f.store.Census(t.Context())
			if listed := len(f.list(0)); listed != len(ids) || census.Counts[schemas.Cancelled] != len(ids) || err != nil {
				t.Fatalf("of %d threads %d are listed and %v counted: %v", len(ids), listed, census.Counts, err)
			}
			f.must(f.store.Remove(t.Context(), ids[3]))
			if listed := len(f.list(0)); listed != len(ids)-1 {
				t.Fatalf("%d of %d are listed after one was removed", listed, len(ids))
			}
			more, _ := f.fill()
			pruned := 0
			f.must(f.store.Prune(t.Context(), time.Now(), func(string) { pruned++ }))
			if left := f.list(0); pruned != len(ids)-1+len(more) || len(left) > 0 {
				t.Fatalf("%d were pruned, and %d are left", pruned, len(left))
			}
			f.create("there is room")
		})
	}
}

func TestAServerThatHasLostTheEndOfTheLogIsNoticed(t *testing.T) {
	t.Parallel()
	server := testnats.New(t, testnats.JetStream)
	f := onServer(t, server)
	whole, cut := f.create("whole"), f.create("cut")
	block := filepath.Join(server.Dir, "store/jetstream/$G/streams/RONDO_LOG/msgs/1.blk")
	before, err := os.ReadFile(block)
	f.must(err)
	f.change(cut, (*thread.Tx).Cancel)
	f.list(0)
	server.Signal(syscall.SIGINT)
	server.Wait()
	f.must(errors.Join(os.WriteFile(block, before, 0o600), os.Remove(filepath.Join(filepath.Dir(block), "index.db"))))
	server.Start()

	list := f.list(0)
	if len(list) != 2 || list[0].Reason != schemas.ReasonDamaged || list[1].ID != whole.ID || list[1].Reason != "" {
		t.Fatalf("got %+v", list)
	}
}
