//go:build unix

package sdktest

import (
	"fmt"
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

func TestARoleThatBlocksKeepsItsClaimAndIsDrained(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		worker := s.worker(k.roles)
		id := s.start("block", "", "")
		s.shows(id, "blocking")
		var kept atomic.Bool
		_, err := s.bus.Conn().Subscribe(s.bus.Prefix().Claim(id, 1), func(*nats.Msg) { kept.Store(true) })
		check(t, err)
		worker.Signal(syscall.SIGTERM)
		testenv.Until(t, "a renewal", kept.Load)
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
		interrupted := s.ran(id, 2, schemas.OutcomeLost, schemas.OutcomeDone)
		equal(t, fmt.Sprintf("%q", interrupted), fmt.Sprintf("%q", []string{"", s.history(id)[0].Error}))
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

func TestTheResultOfARoleThatCannotBeStoppedIsNotPaidForTwice(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		s.worker(k.roles)
		for _, settings := range []string{"", "timeout: 200ms"} {
			id := s.start("block", settings, "")
			if settings == "" {
				s.shows(id, "blocking")
				check(t, s.client.Cancel(t.Context(), id))
			} else {
				s.ends(id, schemas.Failed)
			}
			testenv.Until(t, "the role to lose its slot", func() bool {
				workers := must(s.client.Services(t.Context())).Workers
				return len(workers) > 0 && workers[0].Busy == 0
			})
			s.unblock(id)
			s.until(id, "the late result", func(th *client.Thread) bool { return th.Usage.OutputTokens > 0 })
			check(t, s.client.Resume(t.Context(), id, client.ResumeOptions{}))
			thread := s.ends(id, schemas.Completed)
			equal(t, thread.Result.Text, "unblocked")
			equal(t, thread.Usage, schemas.Usage{InputTokens: 3, OutputTokens: 5})
		}
	})
}

func TestAWorkerThatExitsReportsWhatARoleLeftRunningHasSpent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	worker := s.worker(python(t).roles)
	id := s.start("block", "", "")
	s.shows(id, "blocking")
	check(t, s.client.Cancel(t.Context(), id))
	worker.Signal(syscall.SIGTERM)
	exits(t, worker, 0)
	s.until(id, "the usage", func(th *client.Thread) bool { return th.Usage.InputTokens == 3 })
}

// strays runs the role "stray" once for each order, beside a step that must be left alone. An order
// maps to the error of its step, which is empty if the step completes.
func strays(t *testing.T, argv []string, orders map[string]string, env ...string) {
	s := newSite(t)
	worker := s.worker(argv, env...)
	other := s.start("wait", "", "")
	s.shows(other, "waiting")
	for order, want := range orders {
		if id := s.start("stray", "", order); want == "" {
			equal(t, s.ends(id, schemas.Completed).Result.Text, "done")
		} else {
			contains(t, s.ends(id, schemas.Failed).Error, want)
		}
	}
	testenv.Until(t, "the worker to show the error", func() bool { return strings.Contains(worker.Output(), "astray") })
	s.ends(s.start("act", "", "typed"), schemas.Completed)
	s.shows(other, "waiting")
	equal(t, len(s.history(other)), 0)
}

func TestAStrayErrorInTypeScriptFailsAtMostItsStep(t *testing.T) {
	t.Parallel()
	strays(t, typescript(t).roles, map[string]string{"rejection": "astray", "timer": "astray", "event": "ENOENT", "returns": "", "after": ""})
}

func TestAStrayExitInPythonFailsAtMostItsStep(t *testing.T) {
	t.Parallel()
	strays(t, python(t).roles, map[string]string{"awaited": "astray", "task": "", "thread": "", "callback": ""})
	strays(t, python(t).roles, map[string]string{"awaited": "astray", "task": "", "thread": ""}, "SERVE=1")
}
