//go:build unix

package killtest

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/queue"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// A worker that freezes while it waits for a signal finds one in its socket when it
// thaws, by which time another worker has run that step. A moderator that thaws
// publishes such a signal.
func TestThawedWorkerRunsNoFinishedStep(t *testing.T) {
	t.Parallel()
	for _, kind := range append([]string{"go"}, sdks...) {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.onServer()
			s.startModerator("moderator")
			sleeper, l := s.startWorkerIn(kind), s.newLoad()
			consumer := func() *jetstream.ConsumerInfo {
				info, err := s.bus.ConsumerInfo(t.Context(), schemas.RoleConsumer("relay", "ping"))
				must(t, err)
				return info
			}
			for caught := false; !caught; {
				sleeper.signal(syscall.SIGCONT)
				l.follow(l.file(), "0:100")
				testenv.Until(t, "the worker to wait", func() bool { q := consumer(); return q.NumWaiting > 0 && q.NumAckPending == 0 })
				sleeper.signal(syscall.SIGSTOP)
				l.begin(l.file(), "0:100")
				testenv.Until(t, "the signal", func() bool {
					q := consumer()
					caught = q.NumAckPending > 0
					return caught || q.NumPending > 0
				})
			}
			other := s.startGoWorker("other-worker")
			l.following.Wait()
			other.kill(time.Hour)
			sleeper.signal(syscall.SIGCONT)
			s.signalLate(l.threads[0])
			l.follow(l.file(), "0:100") // By its end the sleeper has taken both.
			testenv.Until(t, "the queue to be empty", func() bool { q := consumer(); return q.NumPending == 0 && q.NumAckPending == 0 })
			e := l.finish()
			if e.judge(t); len(e.runs) != len(e.threads) {
				t.Errorf("%d steps ran %d times", len(e.threads), len(e.runs))
			}
		})
	}
}

// signalLate does what a moderator would that froze after it recorded a thread's first dispatch.
func (s *site) signalLate(f *followed) {
	state := thread.New(f.id)
	for i := 0; len(state.InFlight()) == 0; i++ {
		must(s.t, state.Apply(&f.seen[i]))
	}
	must(s.t, queue.New(s.bus).Signal(s.t.Context(), state, state.InFlight()))
}

// A single server that is killed can come back with a consumer that is ahead of the queue.
func TestSignalThatItsConsumerWentPast(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.onServer()
	moderator, l := s.startModerator("moderator"), s.newLoad()
	consumer := bus.Consumer{Name: schemas.RoleConsumer("relay", "ping"), Filter: "rondo.signal.relay.ping.>"}
	must(t, s.bus.Declare(t.Context(), consumer))
	l.begin(l.file(), "0:100")
	var signal *bus.Stored
	testenv.Until(t, "the signal", func() bool {
		signal, _ = s.bus.Last(t.Context(), "RONDO_QUEUE", consumer.Filter)
		return signal != nil
	})
	_, err := s.bus.Conn().Request("$JS.API.CONSUMER.RESET.RONDO_QUEUE."+consumer.Name, fmt.Appendf(nil, `{"seq":%d}`, signal.Seq+1), testenv.Patience)
	must(t, err)
	if info, err := s.bus.ConsumerInfo(t.Context(), consumer.Name); err != nil || info.Delivered.Stream < signal.Seq {
		t.Fatalf("the consumer did not go past the signal: %+v, %v", info, err)
	}
	moderator.kill(2 * time.Second) // So that the next sweep comes soon.
	s.startGoWorker("worker")
	l.wantOnce()
}
