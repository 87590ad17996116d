package moderator_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// scriptSite is a site with a moderator for scripts.
func scriptSite(t *testing.T) (s *site, stopModerator func()) {
	s = newSite(t)
	return s, testbus.Run(t, moderator.New(s.bus, moderator.Options{}).Run)
}

// agents starts a worker for the pool "p".
func (s *site) agents(concurrency int, answer func(ctx context.Context, prompt string) error) {
	w := roleworkers.New(s.bus, roleworkers.Options{Concurrency: concurrency})
	w.Agents(roleworkers.InPool(roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		s.calls.Add(1)
		return roleworkers.Response{Content: req.Prompt}, answer(ctx, req.Prompt)
	}), "p"))
	testbus.Run(s, w.Run)
	s.Cleanup(w.Abort)
}

// fanOut starts a script that makes n calls at once, and returns how many were answered.
func (s *site) fanOut(name string, n int, limits client.Limits) string {
	w, err := client.Parse("s.js", fmt.Sprintf(`export const meta = {name: 'fan', description: 'Calls at once'}
		return (await parallel(Array.from({length: %d}, (_, i) => () => agent('%s' + i)))).filter(Boolean).length`, n, name))
	s.must(err)
	limits.Concurrency = n
	id, err := s.client.Start(s.Context(), w, "", client.StartOptions{Limits: limits})
	s.must(err)
	return id
}

func (s *site) awaitPool(what string, holds func(client.Pool) bool) {
	s.Helper()
	testenv.Until(s, what, func() bool {
		pools, err := s.client.Pools(s.Context())
		s.must(err)
		return len(pools) == 1 && holds(pools[0])
	})
}

func (s *site) awaitQueued(n int) {
	s.Helper()
	testenv.Until(s, fmt.Sprint(n, " queued steps"), func() bool {
		services, err := s.client.Services(s.Context())
		s.must(err)
		return len(services.Queues) == 1 && services.Queues[0].Waiting == n
	})
}

func (s *site) awaitStatus(id string, status schemas.Status) (thread *client.Thread) {
	s.Helper()
	testenv.Until(s, string(status), func() bool {
		var err error
		thread, err = s.client.Get(s.Context(), id)
		s.must(err)
		return thread.Status == status
	})
	return thread
}

func TestASmallThreadOvertakesAWideOne(t *testing.T) {
	for name, c := range map[string]struct{ concurrency, limit, most int }{"no limit": {1, 0, 2}, "a limit": {8, 1, 1}} {
		t.Run(name, func(t *testing.T) {
			s, _ := scriptSite(t)
			s.must(s.client.SetLimit(s.Context(), "p", c.limit))
			finished := make(chan string)
			s.agents(c.concurrency, func(ctx context.Context, prompt string) error {
				select {
				case finished <- prompt:
				case <-ctx.Done():
				}
				return nil
			})
			wide := s.fanOut("wide", 40, client.Limits{})
			s.awaitQueued(39)
			small := s.fanOut("small", 1, client.Limits{})
			s.awaitQueued(40)
			var order []string
			for range 41 {
				order = append(order, <-finished)
			}
			if ahead := slices.Index(order, "small0"); ahead > c.most {
				t.Fatalf("%d steps ran before the small thread's: %v", ahead, order)
			}
			s.expect(small, "1", 0)
			s.expect(wide, "40", 41)
		})
	}
}

func TestALimitHoldsOverThreadsAndWorkers(t *testing.T) {
	s, _ := scriptSite(t)
	s.must(s.client.SetLimit(s.Context(), "p", 3))
	var running atomic.Int64
	open := make(chan struct{})
	for range 2 {
		s.agents(2, func(ctx context.Context, _ string) error {
			defer running.Add(-1)
			if n := running.Add(1); n > 3 {
				t.Errorf("%d steps run at once", n)
			}
			select {
			case <-open:
			case <-ctx.Done():
			}
			return nil
		})
	}
	var ids []string
	for range 4 {
		ids = append(ids, s.fanOut("x", 10, client.Limits{}))
	}
	s.awaitPool("a full pool", func(p client.Pool) bool { return p.Running == 3 && len(p.Waiting) == 4 })
	thread, err := s.client.Get(s.Context(), ids[3])
	if s.must(err); !slices.ContainsFunc(thread.Steps, func(st client.Step) bool { return st.Pool == "p" && st.Status == client.StepQueued }) ||
		!strings.Contains(strings.Join(thread.Hints, ""), "pool p is at its limit of 3") {
		t.Fatalf("the thread does not say what it waits for: %v %+v", thread.Hints, thread.Steps)
	}
	s.must(s.client.Cancel(s.Context(), ids[3]))
	s.awaitPool("the cancelled thread to leave", func(p client.Pool) bool { return !slices.Contains(p.Waiting, ids[3]) })
	close(open)
	for _, id := range ids[:3] {
		s.expect(id, "10", 0)
	}
	s.awaitPool("an empty pool", func(p client.Pool) bool { return p.Running == 0 && len(p.Waiting) == 0 })
}

// outOfQuota fails with a usage limit until it is refilled.
func (s *site) outOfQuota(concurrency int, reset time.Duration) (refill func()) {
	var full atomic.Bool
	s.agents(concurrency, func(context.Context, string) error {
		if full.Load() {
			return nil
		}
		return &workflow.Error{Outcome: schemas.OutcomeQuota, RetryAfter: reset, Err: errors.New("no tokens left")}
	})
	return func() { full.Store(true) }
}

func TestAQuotaHoldsOtherThreadsBackUntilAResume(t *testing.T) {
	for name, reset := range map[string]time.Duration{"the paused thread": time.Hour, "a thread that is held back": 0} {
		t.Run(name, func(t *testing.T) {
			s, _ := scriptSite(t)
			refill := s.outOfQuota(1, reset)
			first := s.fanOut("a", 5, client.Limits{})
			if paused := s.wait(first); paused.Reason != schemas.ReasonQuota || (paused.ResumeAt != 0) != (reset != 0) {
				t.Fatalf("got %+v", paused.Summary)
			}
			second := s.fanOut("b", 2, client.Limits{})
			s.awaitPool("the second thread to wait", func(p client.Pool) bool { return slices.Contains(p.Waiting, second) && p.Hold.Thread == first })
			if refill(); reset != 0 {
				s.must(s.client.Resume(s.Context(), first, client.ResumeOptions{}))
				s.expect(first, "5", 0)
				s.expect(second, "2", 8)
			} else {
				s.must(s.client.Resume(s.Context(), second, client.ResumeOptions{}))
				s.expect(second, "2", 3)
			}
		})
	}
}

func TestAThreadGoesOnAtItsQuotasReset(t *testing.T) {
	s, stop := scriptSite(t)
	refill := s.outOfQuota(1, 2*time.Second)
	id := s.fanOut("a", 1, client.Limits{})
	paused := s.wait(id)
	stop() // The time is in the log.
	refill()
	testbus.Run(t, moderator.New(s.bus, moderator.Options{}).Run)
	if done := s.awaitStatus(id, schemas.Completed); paused.ResumeAt == 0 || done.Steps[0].StartedAt < paused.ResumeAt || done.ResumeAt != 0 {
		t.Fatalf("it was to go on at %d, and did at %d", paused.ResumeAt, done.Steps[0].StartedAt)
	}
}

func TestADeadlineStopsRunningRoles(t *testing.T) {
	s, _ := scriptSite(t)
	var late atomic.Bool
	s.agents(2, func(ctx context.Context, _ string) error {
		if !late.Load() {
			<-ctx.Done()
		}
		return ctx.Err()
	})
	id := s.fanOut("a", 3, client.Limits{DeadlineMs: 1500})
	for range 2 { // Without a new deadline it pauses again.
		if paused := s.wait(id); paused.Reason != schemas.ReasonDeadline {
			t.Fatalf("got %+v", paused.Summary)
		}
		s.awaitPool("the roles to stop", func(p client.Pool) bool { return p.Running == 0 })
		s.must(s.client.Resume(s.Context(), id, client.ResumeOptions{}))
	}
	s.wait(id)
	late.Store(true)
	s.must(s.client.Resume(s.Context(), id, client.ResumeOptions{Limits: client.Limits{DeadlineMs: time.Hour.Milliseconds()}}))
	s.expect(id, "3", 0)
}
