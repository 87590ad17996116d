package bus_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testbus"
)

func TestTheEmbeddedBusIsPrivate(t *testing.T) {
	opts := testbus.Options(t)
	testbus.Open(t, opts)
	address, err := bus.EmbeddedURL(opts.Data)
	if err != nil {
		t.Fatal(err)
	}
	u, _ := url.Parse(address)
	if u.Hostname() != "127.0.0.1" {
		t.Errorf("it listens on %s", u.Host)
	}
	if _, err := nats.Connect(u.Host); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("with no token: %v", err)
	}
	err = filepath.WalkDir(opts.Data, func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Each writer opens the bus, appends, and closes it, so the host keeps leaving
// under the others.
func TestWritesSurviveHandOvers(t *testing.T) {
	opts := testbus.Options(t)
	const writers, visits, each = 4, 4, 20
	var wg sync.WaitGroup
	for writer := range writers {
		wg.Go(func() {
			var seq uint64
			for range visits {
				b, err := bus.Open(t.Context(), opts)
				for i := 0; i < each && err == nil; i++ {
					seq, err = b.Swap(t.Context(), opts.Prefix.LogStream(), opts.Prefix.Log(fmt.Sprint(writer)), seq, fmt.Append(nil, seq))
				}
				if b != nil {
					b.Close()
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	if _, err := bus.EmbeddedURL(opts.Data); err == nil {
		t.Error("a bus is still running")
	}
	stored := 0
	err := testbus.Open(t, opts).Scan(t.Context(), opts.Prefix.LogStream(), opts.Prefix.Log("*"), 0, func(bus.Stored) error {
		stored++
		return nil
	})
	if err != nil || stored != writers*visits*each {
		t.Fatalf("%d of %d writes are there: %v", stored, writers*visits*each, err)
	}
}

func TestAPortThatIsTakenIsAnError(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	opts := testbus.Options(t)
	opts.Listen = taken.Addr().String()
	if _, err := bus.Open(t.Context(), opts); err == nil || !strings.Contains(err.Error(), opts.Listen) {
		t.Fatalf("got %v", err)
	}
	opts.Listen = ""
	testbus.Open(t, opts)
}

func TestClaimsAreSyncedOnceWorkersMayBeOnOtherMachines(t *testing.T) {
	opts := testbus.Options(t)
	for _, c := range []struct {
		listen string
		want   jetstream.PersistModeType
	}{
		{"", jetstream.AsyncPersistMode},
		{"127.0.0.1:0", jetstream.AsyncPersistMode},
		{"0.0.0.0:0", jetstream.DefaultPersistMode},
		{"", jetstream.DefaultPersistMode},
	} {
		opts.Listen = c.listen
		b := testbus.Open(t, opts)
		claims := got(got(jetstream.New(b.Conn()))(t).Stream(t.Context(), b.Prefix().ClaimStream()))(t)
		if mode := claims.CachedInfo().Config.PersistMode; mode != c.want {
			t.Errorf("listening on %q, the claims have the mode %v, want %v", c.listen, mode, c.want)
		}
		b.Close()
	}
}

// A worker that waits for the bus may reach it before its host has made the streams.
func TestTheStreamsAreTheSameWhoeverMakesThem(t *testing.T) {
	for _, listen := range []string{"127.0.0.1:0", "0.0.0.0:0"} {
		opts := testbus.Options(t)
		opts.Listen = listen
		js := got(jetstream.New(testbus.Open(t, opts).Conn()))(t)
		removeAll := func() map[string]jetstream.StreamConfig {
			configs, streams := map[string]jetstream.StreamConfig{}, js.ListStreams(t.Context())
			for stream := range streams.Info() {
				configs[stream.Config.Name] = stream.Config
				if err := js.DeleteStream(t.Context(), stream.Config.Name); err != nil {
					t.Fatal(err)
				}
			}
			return got(configs, streams.Err())(t)
		}
		want := removeAll()
		for _, other := range []bus.Options{{Data: opts.Data}, {URL: got(bus.EmbeddedURL(opts.Data))(t)}} {
			other.Prefix, other.Logger = opts.Prefix, opts.Logger
			testbus.Open(t, other).Close()
			if have := removeAll(); len(have) == 0 || !reflect.DeepEqual(have, want) {
				t.Errorf("listening on %s, by its URL: %t\nhave %+v\nwant %+v", listen, other.URL != "", have, want)
			}
		}
	}
}

// 10d8fd6 made such a log if it came by the bus's URL.
func TestALogThatTakesNoBatchesIsUpgraded(t *testing.T) {
	opts := testbus.Options(t)
	b := testbus.Open(t, opts)
	js := got(jetstream.New(b.Conn()))(t)
	log := got(js.Stream(t.Context(), b.Prefix().LogStream()))(t)
	config := log.CachedInfo().Config
	config.AllowAtomicPublish = false
	got(js.UpdateStream(t.Context(), config))(t)
	testbus.Open(t, opts)
	if !got(log.Info(t.Context()))(t).Config.AllowAtomicPublish {
		t.Error("the log still takes no batches")
	}
}

func got[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
