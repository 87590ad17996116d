package moderator_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/queue"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

type Tally struct {
	workflow.Of[Tally]
	Counter workflow.Role[Tally, Seen] `role:"Counter of *things*"`
}

type Seen struct {
	Prompt string `json:"prompt"`
}

var tally = workflow.Declare[Tally]("Tally 统计.>")

// A site is a bus with a worker that counts its calls.
type site struct {
	*testing.T
	bus    *bus.Bus
	client *client.Client
	calls  atomic.Int64
}

func newSite(t *testing.T) *site {
	t.Parallel()
	b := testbus.New(t)
	return &site{T: t, bus: b, client: client.New(b)}
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) work() {
	w := roleworkers.New(s.bus, roleworkers.Options{})
	roleworkers.Handle(w, tally.Counter, func(_ context.Context, chain []workflow.Message) (workflow.Result[Seen], error) {
		s.calls.Add(1)
		return workflow.Result[Seen]{Content: chain[len(chain)-1].Content + strconv.Itoa(len(chain)), Meta: Seen{chain[0].Content}}, nil
	})
	w.Agents(roleworkers.HandlerFunc(func(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		s.calls.Add(1)
		return roleworkers.Response{Content: req.Prompt}, nil
	}))
	testbus.Run(s, w.Run)
}

// moderate hosts a workflow of five rounds, whose moderator panics on the prompt bad.
func (s *site) moderate(bad string) (stop func()) {
	def, err := tally.Moderate(func(sig workflow.Signal[Tally], round, _ int) workflow.Next[Tally] {
		if seen, ok := tally.Counter.From(sig); ok && seen.Prompt == bad {
			panic("no luck")
		}
		if round == 5 {
			return tally.End
		}
		return tally.Counter
	})
	s.must(err)
	return testbus.Run(s, func(ctx context.Context) error { return moderator.Serve(ctx, s.bus, def) })
}

func (s *site) start(prompt string) string {
	id, err := s.client.Start(s.Context(), client.Named(tally.Name()), prompt, client.StartOptions{})
	s.must(err)
	return id
}

func (s *site) wait(id string) *client.Thread {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), testenv.Patience)
	defer cancel()
	thread, err := s.client.Wait(ctx, id)
	s.must(err)
	return thread
}

func (s *site) expect(id, result string, calls int) {
	s.Helper()
	if thread := s.wait(id); thread.Status != schemas.Completed || thread.Result.Text != result || calls > 0 && s.calls.Load() != int64(calls) {
		s.Fatalf("got %s %q (%s) after %d calls, want %q after %d", thread.Status, thread.Result, thread.Error, s.calls.Load(), result, calls)
	}
}

func TestModeratorsShareThreads(t *testing.T) {
	s := newSite(t)
	for range 3 {
		s.moderate("none")
		s.work()
	}
	ids := make([]string, 40)
	var wg sync.WaitGroup
	for i := range ids {
		wg.Go(func() { ids[i] = s.start(fmt.Sprint(i, ":")) })
	}
	wg.Wait()
	for i, id := range ids {
		s.expect(id, fmt.Sprint(i, ":12345"), 0)
	}
	if got := s.calls.Load(); got != 200 {
		t.Fatalf("200 steps took %d calls", got)
	}
}

func TestModeratorsShareAFanOut(t *testing.T) {
	s := newSite(t)
	for range 2 {
		testbus.Run(t, moderator.New(s.bus, moderator.Options{}).Run)
		s.work()
	}
	// Its first outputs are more than one record holds.
	source, err := client.Parse("s.js", `export const meta = {name: 'wide', description: 'd'}
		const all = await parallel([...Array(60).keys()].map(i => () => agent('x'.repeat(30000 + i))))
		return all.every((text, i) => text.length === 30000 + i)`)
	s.must(err)
	id, err := s.client.Start(t.Context(), source, "", client.StartOptions{})
	s.must(err)
	s.expect(id, "true", 60)
}

func TestASpentBudgetTakesBackWhatNoWorkerHasTaken(t *testing.T) {
	s := newSite(t)
	testbus.Run(t, moderator.New(s.bus, moderator.Options{}).Run)
	source, err := client.Parse("s.js", `export const meta = {name: 'spend', description: 'd'}
		return (await parallel([...Array(8).keys()].map(i => () => agent('call ' + i)))).filter(Boolean).length`)
	s.must(err)
	id, err := s.client.Start(t.Context(), source, "", client.StartOptions{Limits: client.Limits{Budget: 5}})
	s.must(err)

	// The worker takes one of the eight dispatches, and leaves.
	w := roleworkers.New(s.bus, roleworkers.Options{Concurrency: 1})
	ctx, leave := context.WithCancel(t.Context())
	w.Agents(roleworkers.HandlerFunc(func(context.Context, *roleworkers.Request) (roleworkers.Response, error) {
		leave()
		s.calls.Add(1)
		return roleworkers.Response{Content: "dear", Usage: workflow.Usage{OutputTokens: 9}}, nil
	}))
	s.must(w.Run(ctx))
	if thread := s.wait(id); thread.Reason != schemas.ReasonBudget || thread.Round != 1 || s.calls.Load() != 1 {
		t.Fatalf("got %+v after %d calls", thread.Summary, s.calls.Load())
	}
}

func TestAPanicFailsOneThreadAndNewCodeGoesOn(t *testing.T) {
	s := newSite(t)
	s.work()
	stop := s.moderate("bad")
	bad, good := s.start("bad"), s.start("good")
	if thread := s.wait(bad); thread.Status != schemas.Failed || !strings.Contains(thread.Error, "no luck") {
		t.Fatalf("got %+v", thread.Summary)
	}
	s.expect(good, "good12345", 6)
	stop()
	s.moderate("none")
	s.must(s.client.Resume(t.Context(), bad, client.ResumeOptions{}))
	s.expect(bad, "bad12345", 10)
}

// pendingResult brings a thread to where its first result waits in the queue, with
// no moderator.
func (s *site) pendingResult() string {
	stop, id := s.moderate("none"), s.start("")
	testenv.Until(s, "a signal", func() bool {
		services, err := s.client.Services(s.Context())
		return err == nil && len(services.Queues) == 1 && services.Queues[0].Waiting == 1
	})
	stop()
	s.work()
	testenv.Until(s, "a result", func() bool {
		result, _ := queue.New(s.bus).Result(s.Context(), id, 1)
		return result != nil
	})
	return id
}

func TestAResultThatTheQueueLostIsNotPaidForAgain(t *testing.T) {
	s := newSite(t)
	id := s.pendingResult()
	s.must(s.bus.Purge(t.Context(), s.bus.Prefix().QueueStream(), "", 0))
	s.moderate("none")
	s.expect(id, "12345", 5)
}

func TestACancelKeepsAResultThatWasOnItsWay(t *testing.T) {
	s := newSite(t)
	id := s.pendingResult()
	s.must(s.client.Cancel(t.Context(), id))
	s.moderate("none")
	s.must(s.client.Resume(t.Context(), id, client.ResumeOptions{}))
	s.expect(id, "12345", 5)
}

func TestManyStartsWithOneKeyGiveOneThread(t *testing.T) {
	s := newSite(t)
	s.moderate("none")
	s.work()
	ids := make([]string, 8)
	var wg sync.WaitGroup
	for i := range ids {
		wg.Go(func() {
			ids[i], _ = s.client.Start(t.Context(), client.Named(tally.Name()), "", client.StartOptions{Key: "k"})
		})
	}
	wg.Wait()
	for _, id := range ids {
		s.expect(id, "12345", 5)
	}
}
