//go:build unix

package killtest

import (
	"errors"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// untilReleased is a plan whose first role lasts as long as the test likes.
const untilReleased = "-1:100 0:100"

// holdSteps starts a moderator and one worker of each kind, and has each of those
// hold a step. All have room for more, so a signal that comes again is taken.
func (s *site) holdSteps() (l *load, moderator *service) {
	moderator = s.startModerator("moderator")
	workers := []*service{s.start("worker", s.commandWorker()...)}
	for _, language := range append(s.installedSDKs(), "go") {
		workers = append(workers, s.startWorkerIn(language))
	}
	heard := map[string]bool{}
	testenv.Until(s.t, "the workers to answer the roll", func() bool {
		services, err := s.client.Services(s.t.Context())
		must(s.t, err)
		for _, w := range services.Workers { // On a busy machine some are late for each call.
			heard[w.ID] = true
		}
		return len(heard) == len(workers)
	})
	l = s.newLoad()
	l.begin(l.script(), untilReleased)
	for steps, busy := lanes, map[string]bool{}; len(busy) < len(workers); {
		l.begin(l.file(), untilReleased)
		steps++
		testenv.Until(s.t, "the roles to begin", func() bool { return len(s.ledger()) >= steps })
		for _, r := range s.ledger() {
			busy[r.life] = true
		}
	}
	return l, moderator
}

func (s *site) release() { must(s.t, os.WriteFile(s.path("release"), nil, 0o600)) }

// wantOnce ends a test in which no worker was touched.
func (l *load) wantOnce() {
	if v := l.finish().judge(l.site.t); v.deaths != 0 {
		l.site.t.Errorf("%d deaths were recorded, and no worker died", v.deaths)
	}
}

func TestLongRoleRunsOnce(t *testing.T) {
	t.Parallel()
	for name, on := range map[string]func(*site) testnats.Cluster{"server": (*site).onServer, "cluster": (*site).onCluster} {
		t.Run(name, func(t *testing.T) {
			if name == "cluster" && *longFlag == 0 {
				t.Skip("skipped: give -long")
			}
			t.Parallel()
			s := newSite(t)
			servers := on(s)
			l, _ := s.holdSteps()
			// Here the passing of time is what is tested.
			time.Sleep(*longFlag / 2)
			servers.Kill()
			time.Sleep(schemas.AckWait + 2*time.Second)
			servers.Start()
			testenv.Until(t, "the bus to be back", servers.Healthy)
			// A moderator gives a holder six seconds to speak up, and looks every three.
			time.Sleep(max(*longFlag/2, 12*time.Second))
			s.release()
			l.wantOnce()
		})
	}
}

func TestQueueIsLostWhileRolesRun(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	s.onServer()
	js, err := jetstream.New(s.bus.Conn())
	must(t, err)
	purge := func() error {
		return errors.Join(s.bus.Purge(ctx, "RONDO_QUEUE", "", 0), s.bus.Purge(ctx, "RONDO_CLAIMS", "", 0))
	}
	remove := func() error {
		return errors.Join(js.DeleteStream(ctx, "RONDO_QUEUE"), js.DeleteStream(ctx, "RONDO_CLAIMS"))
	}
	l, moderator := s.holdSteps()
	held := len(s.ledger())
	awaitAll := func(what, stream, filter string) {
		testenv.Until(t, what, func() bool {
			subjects, err := s.bus.Subjects(ctx, stream, filter)
			return err == nil && len(subjects) >= held
		})
	}
	for _, lose := range []func() error{purge, remove} {
		must(t, lose())
		moderator.kill(0) // The next one has heard nothing of these steps.
		awaitAll("the claims to be restored", "RONDO_CLAIMS", "rondo.claim.>")
	}

	// Then lose the results too, before any moderator has them.
	testenv.Until(t, "the moderator to be frozen", func() bool { return moderator.signal(syscall.SIGSTOP) })
	s.release()
	for _, lose := range []func() error{purge, remove} {
		awaitAll("the results to be in the queue", "RONDO_QUEUE", "rondo.result.>")
		must(t, lose())
	}
	moderator.kill(0)
	l.wantOnce()
}

func TestGarbageHarmsNoThread(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.onServer()
	l, _ := s.holdSteps()
	p, random := s.bus.Prefix(), rand.NewChaCha8([32]byte{})
	subjects := []string{
		p.RollCall(), p.Peers(schemas.SharedInbox), p.Moderator(schemas.SharedInbox), p.Worker("relay", "ping"), p.Receipt("nobody"), p.Subject("key", "k"),
		p.Subject("index", "1", "0"), p.Subject("index", "1", "checkpoint"), p.Subject("index", "x"),
		p.Subject("signal", "x"), p.Subject("signal", "relay", "ping", "x"), p.Subject("result", schemas.SharedInbox, "x"),
	}
	services, err := s.client.Services(t.Context())
	must(t, err)
	for _, w := range services.Workers {
		subjects = append(subjects, p.Receipt(w.ID))
	}
	ids := map[string]bool{store.NewID(): true, "no-ulid": true}
	for _, r := range s.ledger() {
		ids[r.thread] = true
	}
	for id := range ids {
		subjects = append(subjects, p.Log(id), p.Changed(id, "stopped"), p.Content(id, hashOf(""), 0), p.Nudge(schemas.SharedInbox, id, 1<<40))
		for dispatch := range 3 { // One that cannot be, one that is open, and one that is to come.
			subjects = append(subjects, p.Holder(id, dispatch), p.Result(schemas.SharedInbox, id, dispatch),
				p.Signal("relay", "ping", id, dispatch), p.Signal("relay", "pong", id, dispatch), p.Signal(schemas.ScriptQueue, schemas.AgentRole, id, dispatch))
		}
	}
	noise := make([]byte, 300)
	_, _ = random.Read(noise)
	for i, garbage := range []string{string(noise), "", "\xdd\xff\xff\xff\xff", "\x80", "\x81\xa1v", `{"v":1}`, "\x81\xa1v\xa1x"} {
		for _, subject := range subjects {
			must(t, s.bus.Conn().PublishMsg(&nats.Msg{Subject: subject, Reply: []string{"", "_INBOX.nobody"}[i%2], Data: []byte(garbage)}))
		}
		must(t, s.bus.Conn().Flush())
		time.Sleep(50 * time.Millisecond) // A subject holds one message, so let most be taken.
	}
	s.release()
	l.begin(l.file(), "0:100")
	l.wantOnce()
}
