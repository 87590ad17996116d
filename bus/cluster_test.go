//go:build unix

package bus_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
	"github.com/rondo/rondo/schemas"
)

func streamConfigsOf(t *testing.T, b *bus.Bus) (configs []jetstream.StreamConfig) {
	t.Helper()
	p, js := b.Prefix(), got(jetstream.New(b.Conn()))(t)
	for _, name := range []string{p.LogStream(), p.ContentStream(), p.QueueStream(), p.IndexStream()} {
		configs = append(configs, got(js.Stream(t.Context(), name))(t).CachedInfo().Config)
	}
	return configs
}

func wantReplicas(t *testing.T, b *bus.Bus, want int) {
	t.Helper()
	for _, config := range streamConfigsOf(t, b) {
		if config.Replicas != want {
			t.Errorf("%s has %d replicas, want %d", config.Name, config.Replicas, want)
		}
	}
}

// openAtOnce opens one connection for each number of replicas, spread over the servers.
func openAtOnce(t *testing.T, cluster testnats.Cluster, prefix schemas.Prefix, replicas ...int) {
	t.Helper()
	var group errgroup.Group
	for i, n := range replicas {
		group.Go(func() error {
			opts, _ := withTranscript(t, bus.Options{URL: cluster[i%len(cluster)].URL(""), Prefix: prefix, Replicas: n})
			b, err := bus.Open(t.Context(), opts)
			if err == nil {
				b.Close()
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := testnats.NewCluster(t, 3, testnats.JetStream)
	on := func(prefix schemas.Prefix, replicas int) bus.Options {
		return bus.Options{URL: cluster.URL(""), Prefix: prefix, Replicas: replicas}
	}
	monitors := []string{cluster[0].Monitor, cluster[1].Monitor, cluster[2].Monitor}

	t.Run("many create the streams at once, and none weakens them", func(t *testing.T) {
		openAtOnce(t, cluster, "crowd", 3, 0, 3, 1, 3, 3, 0, 3, 3, 1, 3, 3)
		b := openServer(t, on("crowd", 1))
		wantReplicas(t, b, 3)
		wantRisks(t, b.Risks(t.Context(), monitors...))
	})
	t.Run("raising replicas keeps the log", func(t *testing.T) {
		b := openServer(t, on("raised", 0))
		subject := appendAndRead(t, b)
		wantRisks(t, b.Risks(t.Context(), monitors...), "ask for 3 replicas")
		openAtOnce(t, cluster, "raised", 3, 3, 3, 3)
		wantReplicas(t, b, 3)
		if got(b.Last(t.Context(), "RAISED_LOG", subject))(t) == nil {
			t.Error("the record is lost")
		}
	})
	t.Run("streams from a single server can be raised", func(t *testing.T) {
		opts := testbus.Options(t)
		opts.Prefix = "moved"
		js := got(jetstream.New(openServer(t, on("crowd", 0)).Conn()))(t)
		configs := streamConfigsOf(t, testbus.Open(t, opts))
		if configs[2].PersistMode != jetstream.AsyncPersistMode {
			t.Fatal("a single server's queue is no longer in async mode, so this tests nothing")
		}
		for _, config := range configs {
			got(js.CreateStream(t.Context(), config))(t)
		}
		b := openServer(t, on("moved", 0))
		subject := appendAndRead(t, b)
		openAtOnce(t, cluster, "moved", 3, 3, 3)
		wantReplicas(t, b, 3)
		if got(b.Last(t.Context(), "MOVED_LOG", subject))(t) == nil {
			t.Error("the record is lost")
		}
	})
	t.Run("too few servers", func(t *testing.T) {
		t.Parallel()
		wantRefusal(t, on("five", 5), "too few servers for 5 replicas")
	})
	t.Run("too few servers to raise", func(t *testing.T) {
		t.Parallel()
		wantRefusal(t, on("crowd", 5), "too few servers for 5 replicas")
		wantReplicas(t, openServer(t, on("crowd", 0)), 3)
	})
}

func TestOpenOutlastsAnElection(t *testing.T) {
	t.Parallel()
	cluster := testnats.NewCluster(t, 3, testnats.JetStream)
	openAtOnce(t, cluster, schemas.DefaultPrefix, 3)
	var leader *testnats.Server
	testenv.Until(t, "every replica to be current", func() bool {
		leader = cluster.Leader(schemas.DefaultPrefix.LogStream())
		return leader != nil && cluster.Healthy()
	})
	leader.Kill()
	rest := slices.DeleteFunc(slices.Clone(cluster), func(s *testnats.Server) bool { return s == leader })
	openAtOnce(t, rest, schemas.DefaultPrefix, 3, 3)
}

func TestClusterWithoutQuorum(t *testing.T) {
	t.Parallel()
	lone := testnats.Prepare(t, 3, testnats.JetStream)[0]
	lone.Start()
	wantRefusal(t, bus.Options{URL: lone.URL(""), Replicas: 3}, "most of its servers")
}

func TestClusterWithoutJetStream(t *testing.T) {
	t.Parallel()
	wantRefusal(t, bus.Options{URL: testnats.NewCluster(t, 2, "").URL("")}, "JetStream is not enabled")
}

func TestPrefixesShareAnAccount(t *testing.T) {
	t.Parallel()
	url, ctx := testnats.New(t, testnats.JetStream).URL(""), t.Context()
	red, blue := openServer(t, bus.Options{URL: url, Prefix: "red"}), openServer(t, bus.Options{URL: url, Prefix: "blue"})
	for _, b := range []*bus.Bus{red, blue} {
		got(b.Swap(ctx, b.Prefix().LogStream(), b.Prefix().Log("T"), 0, []byte(b.Prefix())))(t)
		if err := errors.Join(
			b.Declare(ctx, bus.Consumer{Name: "same", Filter: b.Prefix().Subject("signal", ">")}),
			b.Put(ctx, b.Prefix().Signal("q", "r", "T", 1), nil),
		); err != nil {
			t.Fatal(err)
		}
	}
	if err := red.Purge(ctx, "RED_QUEUE", "red.>", 0); err != nil {
		t.Fatal(err)
	}
	if last := got(blue.Last(ctx, "BLUE_LOG", "blue.log.T"))(t); string(last.Data) != "blue" {
		t.Errorf("blue's log holds %q", last.Data)
	}
	testenv.Until(t, "only blue to have a signal", func() bool {
		return got(red.ConsumerInfo(ctx, "same"))(t).NumPending == 0 && got(blue.ConsumerInfo(ctx, "same"))(t).NumPending == 1
	})
}

func TestStreamsOfOthersAreLeftAlone(t *testing.T) {
	t.Parallel()
	url, ctx := testnats.New(t, testnats.JetStream).URL(""), t.Context()
	b := openServer(t, bus.Options{URL: url})
	js, log := got(jetstream.New(b.Conn()))(t), streamConfigsOf(t, b)[0]

	log.MaxBytes, log.Discard, log.DenyDelete = 1<<30, jetstream.DiscardNew, true
	got(js.UpdateStream(ctx, log))(t)
	if kept := streamConfigsOf(t, openServer(t, bus.Options{URL: url, Replicas: 1}))[0]; kept.MaxBytes != log.MaxBytes || !kept.DenyDelete {
		t.Errorf("an operator's settings were changed: %+v", kept)
	}
	log.MaxAge = time.Hour
	got(js.UpdateStream(ctx, log))(t)
	wantRefusal(t, bus.Options{URL: url}, "discards old messages")

	got(js.CreateStream(ctx, jetstream.StreamConfig{Name: "TAKEN_QUEUE"}))(t)
	wantRefusal(t, bus.Options{URL: url, Prefix: "taken"}, "was not made by Rondo")
	got(js.CreateStream(ctx, jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"shop.>"}}))(t)
	wantRefusal(t, bus.Options{URL: url, Prefix: "shop"}, "choose another prefix")
}
