package moderator_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/queue"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/workflow"
)

func (s *site) state(id string) *thread.State {
	state, err := store.New(s.bus).Load(s.Context(), id)
	s.must(err)
	return state
}

// freeze does what a worker does that takes a thread's first step, runs it for so long, and then falls silent.
func (s *site) freeze(ran time.Duration) (id string) {
	id, q := s.start(""), queue.New(s.bus)
	signal := s.signalled(id, 1)
	s.must(q.Renew(s.Context(), id, 1, &schemas.Holder{Worker: "frozen", RanMs: ran.Milliseconds()}))
	s.must(q.Remove(s.Context(), signal))
	return id
}

func TestPatienceGrowsWithTheStepAndALateResultWins(t *testing.T) {
	s := newSite(t)
	s.moderate("none")
	long, short := s.freeze(time.Hour), s.freeze(0)
	testenv.Until(t, "the short step's worker to be lost", func() bool { return s.state(short).Role(2) != "" })
	if open := s.state(long).InFlight(); len(open) != 1 || open[0] != 1 {
		t.Fatalf("the long step has the dispatches %v", open)
	}
	step, err := s.client.Step(t.Context(), short, 1)
	s.must(err)
	if lost := step.History[0]; !strings.Contains(lost.Error, "frozen") || lost.Worker != "" {
		t.Errorf("the lost attempt is %+v", lost)
	}

	result, err := schemas.Encode(&schemas.Result{
		Content: schemas.Inline("late"), Meta: schemas.Inline(`{"prompt":""}`), Attempt: schemas.Attempt{Usage: schemas.Usage{CostUSD: 2}},
	})
	s.must(err)
	s.must(s.bus.Put(t.Context(), s.bus.Prefix().Result(s.state(short).Route.Inbox, short, 1), result))
	testenv.Until(t, "the late result", func() bool { return s.state(short).Round == 1 })
	s.work()
	s.expect(short, "late2345", 4)
	if cost := s.state(short).Usage.CostUSD; cost != 2 {
		t.Errorf("it cost %v", cost)
	}
}

func TestASignalThatTheQueueLostIsNoDeath(t *testing.T) {
	s := newSite(t)
	s.moderate("none")
	id := s.freeze(0)
	s.must(s.bus.Purge(t.Context(), s.bus.Prefix().ClaimStream(), "", 0))
	s.work()
	s.expect(id, "12345", 5)
	if step, err := s.client.Step(t.Context(), id, 1); err != nil || len(step.History) != 1 {
		t.Errorf("got %+v, %v", step, err)
	}
}

func TestATranscriptShowsADeathWhoseClaimHasExpired(t *testing.T) {
	s := newSite(t)
	s.moderate("none")
	id := s.freeze(0)
	s.must(s.bus.Purge(t.Context(), s.bus.Prefix().ClaimStream(), "", 0))
	s.must(store.New(s.bus).ListTranscript(t.Context(), id, 1, 0, schemas.Inline("{}\n")))
	s.work()
	s.expect(id, "12345", 5)
	step, err := s.client.Step(t.Context(), id, 1)
	s.must(err)
	if len(step.History) != 2 || step.History[0].Outcome != schemas.OutcomeLost || step.Deaths != 1 {
		t.Errorf("got %+v", step)
	}
}

func TestAShortClaimIsRenewedBeforeTheFirstKeepAlive(t *testing.T) {
	s := newSite(t)
	s.moderate("none")
	w := roleworkers.New(s.bus, roleworkers.Options{})
	roleworkers.Handle(w, tally.Counter, func(ctx context.Context, _ []workflow.Message) (workflow.Result[Seen], error) {
		<-ctx.Done()
		return workflow.Result[Seen]{}, ctx.Err()
	})
	testbus.Run(t, w.Run)
	testenv.Until(t, "an early renewal", func() bool { // A busy machine may delay one.
		var claim *queue.Claim
		id := s.start("")
		testenv.Until(t, "a renewal", func() bool {
			claim, _ = queue.New(s.bus).Claimed(t.Context(), id, 1)
			return claim != nil && claim.RanMs > 0
		})
		s.must(s.client.Cancel(t.Context(), id))
		return claim.RanMs < schemas.KeepAlive.Milliseconds()
	})
}

func (s *site) script(body string) client.Workflow {
	w, err := client.Parse("s.js", "export const meta = {name: 's', description: 'd'}\n"+body)
	s.must(err)
	return w
}

func TestATimerDoesNotFollowTheClockOfAClient(t *testing.T) {
	s := newSite(t)
	tx := thread.New(store.NewID()).Begin(time.Now().Add(time.Hour).UnixMilli())
	tx.Create(s.script("await new Promise(done => setTimeout(done, 500)); return 'woke'").Pin(), "", schemas.Limits{}, schemas.SharedRoute(schemas.KindScript, "s"))
	_, err := store.New(s.bus).Append(t.Context(), tx)
	s.must(err)
	testbus.Run(t, moderator.New(s.bus, moderator.Options{}).Run)
	s.expect(tx.ID, "woke", 0)
}

func TestAThreadThatOnlyWaitsIsNotHeld(t *testing.T) {
	s := newSite(t)
	m := moderator.New(s.bus, moderator.Options{})
	testbus.Run(t, m.Run)
	id, err := s.client.Start(t.Context(), s.script("await new Promise(done => setTimeout(done, 3600e3))"), "", client.StartOptions{})
	s.must(err)
	testenv.Until(t, "the thread to sleep, and be let go", func() bool { return s.state(id).Timers() == 1 && m.Held() == 0 })
	s.must(s.client.Cancel(t.Context(), id))
	testenv.Until(t, "its timer to be dropped", func() bool { return !m.Remembers(id) })

	id, err = s.client.Start(t.Context(), s.script("await new Promise(done => setTimeout(done, 1500)); return 'woke'"), "", client.StartOptions{})
	s.must(err)
	s.expect(id, "woke", 0)
}

func TestModeratorsDivideTheThreadsAndTakeOverThoseOfOneThatLeaves(t *testing.T) {
	const threads = 300
	s := newSite(t)
	a, b := moderator.New(s.bus, moderator.Options{}), moderator.New(s.bus, moderator.Options{})
	testbus.Run(t, a.Run)
	stop, w := testbus.Run(t, b.Run), s.script("return await agent('done')")
	ids := make([]string, threads)
	for i := range ids {
		var err error
		ids[i], err = s.client.Start(t.Context(), w, "", client.StartOptions{})
		s.must(err)
	}
	testenv.Until(t, "each thread to be held once", func() bool {
		return a.Held()+b.Held() == threads && max(a.Held(), b.Held()) <= threads*65/100
	})
	stop()
	s.work()
	for _, id := range ids {
		s.expect(id, "done", 0)
	}
	if got := s.calls.Load(); got != threads {
		t.Errorf("%d steps took %d calls", threads, got)
	}
}

func TestAThreadWithATimerIsWatchedAgainWhenItsOwnerDies(t *testing.T) {
	s := newSite(t)
	m := moderator.New(s.bus, moderator.Options{})
	testbus.Run(t, m.Run)
	id, err := s.client.Start(t.Context(), s.script(
		"const timer = setTimeout(() => {}, 3600e3); const said = await agent('done'); clearTimeout(timer); return said"), "", client.StartOptions{})
	s.must(err)
	s.signalled(id, 1)
	takeBack := m.Lend(id)
	testenv.Until(t, "the thread to be let go", func() bool { return m.Held() == 0 })
	s.must(s.bus.Purge(t.Context(), s.bus.Prefix().QueueStream(), "", 0))
	takeBack()
	s.work()
	s.expect(id, "done", 1)
}

// signalled waits for the signal of a dispatch, and returns a filter for it.
func (s *site) signalled(id string, dispatch int) string {
	signal := s.bus.Prefix().Signal("*", "*", id, dispatch)
	testenv.Until(s, "the signal", func() bool {
		there, _ := queue.New(s.bus).Signalled(s.Context(), signal)
		return there
	})
	return signal
}

func TestASpentBudgetLooksAtEachClaimOnce(t *testing.T) {
	const steps = 40
	s := newSite(t)
	q := queue.New(s.bus)
	testbus.Run(t, moderator.New(s.bus, moderator.Options{}).Run)
	id, err := s.client.Start(t.Context(), s.script("await parallel([...Array(40).keys()].map(i => () => agent('call ' + i)))"), "",
		client.StartOptions{Limits: client.Limits{Budget: 1, Concurrency: steps}})
	s.must(err)
	testenv.Until(t, "the dispatches", func() bool { return s.state(id).Flights() == steps })
	for dispatch := 1; dispatch <= steps; dispatch++ {
		s.must(q.Renew(t.Context(), id, dispatch, &schemas.Holder{Worker: "busy"}))
	}
	gets, err := s.bus.Conn().SubscribeSync("$JS.API.DIRECT.GET.>")
	s.must(err)
	result, err := schemas.Encode(&schemas.Result{Attempt: schemas.Attempt{Usage: schemas.Usage{OutputTokens: 9}}})
	s.must(err)
	recorded, err := s.bus.Conn().SubscribeSync(s.bus.Prefix().Changed(id, "*"))
	s.must(err)
	for dispatch := 1; dispatch <= steps/2; dispatch++ { // Each result finds the budget spent.
		s.must(s.bus.Put(t.Context(), s.bus.Prefix().Result(schemas.SharedInbox, id, dispatch), result))
		_, err = recorded.NextMsg(testenv.Patience)
		s.must(err)
	}
	if asked, _, _ := gets.Pending(); asked < steps-1 || asked > 4*steps {
		t.Errorf("%d results took %d questions", steps/2, asked)
	}
}

func TestAWorkerClaimsNothingSoonAfterASecondReconnect(t *testing.T) {
	s, opts := &site{T: t}, testbus.Options(t)
	t.Parallel()
	s.bus = testbus.Open(t, opts)
	s.client = client.New(s.bus)
	testbus.Run(t, moderator.New(s.bus, moderator.Options{}).Run)
	b := testbus.Open(t, opts)
	reconnect := func() {
		link := b.Link()
		s.must(b.Conn().ForceReconnect())
		<-link.Replaced()
	}
	reconnect()
	w := roleworkers.New(b, roleworkers.Options{})
	w.Agents(roleworkers.HandlerFunc(func(context.Context, *roleworkers.Request) (roleworkers.Response, error) {
		return roleworkers.Response{Content: strconv.FormatBool(time.Since(b.Link().Since) >= 3*time.Second)}, nil
	}))
	testbus.Run(t, w.Run)
	id, err := s.client.Start(t.Context(), s.script("return await agent('was the grace over?')"), "", client.StartOptions{})
	s.must(err)
	testenv.Until(t, "the worker to take the signal", func() bool {
		info, _ := s.bus.ConsumerInfo(t.Context(), schemas.RoleConsumer(schemas.ScriptQueue, schemas.AgentRole))
		return info != nil && info.Delivered.Consumer > 0
	})
	if time.Since(b.Link().Since) < 2*time.Second { // Otherwise its claim may be made already.
		reconnect()
	}
	s.expect(id, "true", 0)
}

// report puts a result that cost $2 into an inbox.
func (s *site) report(inbox, id string, dispatch int) {
	result, err := schemas.Encode(&schemas.Result{Meta: schemas.Inline(`{"prompt":""}`), Attempt: schemas.Attempt{Usage: schemas.Usage{CostUSD: 2}}})
	s.must(err)
	s.must(s.bus.Put(s.Context(), s.bus.Prefix().Result(inbox, id, dispatch), result))
}

func TestALateResultIsFoundInTheInboxOfAnEarlierRun(t *testing.T) {
	s := newSite(t)
	s.moderate("none")
	id := s.freeze(0)
	s.must(s.client.Cancel(t.Context(), id))
	s.must(s.client.Resume(t.Context(), id, client.ResumeOptions{}))
	s.signalled(id, 2)
	s.report(schemas.PrivateRoute("ended").Inbox, id, 1)
	testenv.Until(t, "the result and its cost", func() bool { return s.state(id).Round == 1 && s.state(id).Usage.CostUSD == 2 })
}

func TestAThreadThatFailsForLostContentKeepsTheResultInHand(t *testing.T) {
	s := newSite(t)
	stop := testbus.Run(t, moderator.New(s.bus, moderator.Options{}).Run)
	w, err := client.Parse("w.yaml", "name: w\nroles:\n  a: {run: [cat]}\nroutes:\n  START: a\n  a: END\n#"+strings.Repeat("x", schemas.MaxInline))
	s.must(err)
	id, err := s.client.Start(t.Context(), w, "", client.StartOptions{})
	s.must(err)
	s.signalled(id, 1)
	stop()
	s.must(s.bus.Purge(t.Context(), s.bus.Prefix().ContentStream(), "", 0))
	s.report(schemas.SharedInbox, id, 1)
	testbus.Run(t, moderator.New(s.bus, moderator.Options{}).Run)
	testenv.Until(t, "the failure, the result and its cost", func() bool {
		state := s.state(id)
		return state.Status == schemas.Failed && state.Round == 1 && state.Usage.CostUSD == 2
	})
}

func TestAResumeThatTheCensusFindsFirstKeepsAWaitingResult(t *testing.T) {
	s := newSite(t)
	stop := s.moderate("none")
	id := s.freeze(0)
	stop()
	s.must(s.client.Cancel(t.Context(), id))
	s.must(s.client.Resume(t.Context(), id, client.ResumeOptions{}))
	s.must(s.bus.Purge(t.Context(), s.bus.Prefix().QueueStream(), "", 0)) // Its nudges.
	s.report(schemas.PrivateRoute("ended").Inbox, id, 1)
	s.moderate("none")
	testenv.Until(t, "the result", func() bool { return s.state(id).Round == 1 })
	if open := s.state(id).InFlight(); len(open) != 1 || open[0] != 2 {
		t.Errorf("the second step has the dispatches %v, so the first was dispatched again", open)
	}
}

func TestASilentWorkerIsNamedUnlessItIsNewOrHasFinished(t *testing.T) {
	s := newSite(t)
	s.moderate("none")
	named := func(id string) bool {
		thread, err := s.client.Get(t.Context(), id)
		s.must(err)
		return strings.Contains(strings.Join(thread.Hints, "\n"), "worker frozen has stopped answering for step 1")
	}
	began := time.Now()
	finished, id := s.freeze(time.Hour), s.freeze(time.Hour)
	s.must(s.bus.Put(t.Context(), s.bus.Prefix().Result("unattended", finished, 1), nil))
	testenv.Until(t, "the hint", func() bool { return named(id) })
	if time.Since(began) < time.Second {
		t.Error("a step that was only just claimed has the hint")
	}
	if named(finished) {
		t.Error("a step whose result is in the queue has the hint")
	}
}
