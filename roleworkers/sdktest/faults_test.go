//go:build unix

package sdktest

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/schemas"
)

func TestARoleThatBlocksIsKeptAliveAndDrained(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		worker := s.worker(k.roles)
		id := s.start("block", "", "")
		s.shows(id, "blocking")
		var kept atomic.Bool
		_, err := s.bus.Conn().Subscribe("$JS.ACK.>", func(msg *nats.Msg) {
			kept.CompareAndSwap(false, string(msg.Data) == "+WPI")
		})
		check(t, err)
		worker.Signal(syscall.SIGTERM)
		testenv.Until(t, "a keep-alive", kept.Load)
		s.unblock(id)
		exits(t, worker, 0)
		s.ran(id, 1, schemas.OutcomeDone)
	})
}

func TestASecondSignalHandsTheStepBack(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		worker := s.worker(k.roles)
		id := s.start("wait", "", "")
		s.shows(id, "waiting")
		worker.Signal(syscall.SIGTERM)
		worker.Signal(syscall.SIGINT)
		exits(t, worker, 0)
		s.until(id, "the report", func(*client.Thread) bool { return len(s.history(id)) > 0 })
		equal(t, s.history(id)[0].Outcome, schemas.OutcomeStopped)
	})
}

func TestTheStepOfAKilledWorkerRunsAgain(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		victim := s.worker(k.roles)
		id := s.start("block", "", "")
		s.shows(id, "blocking")
		victim.Kill()
		s.unblock(id)
		s.worker(k.roles)
		s.ran(id, 2, schemas.OutcomeLost, schemas.OutcomeDone)
	})
}

func TestARoleRunsOnceThroughRestartsOfTheBus(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := &site{t: t, opts: testbus.Options(t), dir: t.TempDir()}
		first := s.worker(k.roles)
		testenv.Until(t, "the worker to wait", func() bool { return strings.Contains(first.Output(), "rondo serve") })
		s.open()
		id := s.start("block", "", "")
		s.shows(id, "blocking")
		s.worker(k.roles)
		s.close()
		s.open()
		s.shows(id, "blocking")
		s.close()
		s.unblock(id) // Its result has nowhere to go.
		s.open()
		s.ran(id, 1, schemas.OutcomeDone)
		s.ends(s.start("act", "", "typed"), schemas.Completed)

		token, err := os.ReadFile(filepath.Join(s.opts.Data, "token"))
		check(t, err)
		equal(t, strings.Contains(first.Output(), strings.TrimSpace(string(token))), false)
	})
}
