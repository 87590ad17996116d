package thread_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

var seeds = flag.Uint64("seeds", 60, "how many simulations to run of each kind of thread")

// TestSimulation runs a thread in a world that loses, repeats, delays and
// reorders messages, where moderators race one another and clients, and crash
// between any two effects. The faults then stop, and the thread must complete
// as if there had been none. A subtest's name is its seed.
func TestSimulation(t *testing.T) {
	seen, ran := map[string]bool{}, 0
	for seed := range *seeds {
		for _, w := range []simWorkflow{review{}, fanOut{}} {
			t.Run(fmt.Sprint(w.kind(), "/", seed), func(t *testing.T) {
				sim := &simulation{t: t, rand: rand.New(rand.NewPCG(seed, 0)), workflow: w, log: &modelLog{t: t}, seen: seen}
				sim.run()
				sim.check()
				ran++
			})
		}
	}
	if ran < 100 {
		return // Too few to expect everything.
	}
	// A simulation that has drifted into being gentle proves nothing.
	for _, what := range []string{
		"lost race", "crash", "step_requeued", "step_failed", "step_skipped", "step_noted", "step_cancelled",
		"late result", "timer_fired", "cancelled", "waiting", "max_rounds", "max_agents", "budget", "quota", "interrupted",
	} {
		if !seen[what] {
			t.Errorf("no simulation met %q", what)
		}
	}
}

const (
	faultyTicks = 1200
	maxTicks    = 30_000
)

type simulation struct {
	t        *testing.T
	rand     *rand.Rand
	workflow simWorkflow
	seen     map[string]bool

	tick int
	now  int64
	log  *modelLog
	// truth and history follow the log, for clients, workers and the checks.
	truth   *thread.State
	history [][]schemas.Event

	signals, results []*message
	moderators       [3]process
	client           process
}

type message struct {
	subject string
	data    []byte
}

// A process does one effect at a time, so that others can come in between.
type process struct {
	cache   *thread.State
	effects []func()
}

func (p *process) then(effect func()) { p.effects = append(p.effects, effect) }

// fault is true that percentage of the time, until the world calms down.
func (s *simulation) fault(percent int) bool {
	return s.tick < faultyTicks && s.rand.IntN(100) < percent
}

func (s *simulation) run() {
	s.truth = thread.New(threadID)
	tx := thread.New(threadID).Begin(0)
	limits := schemas.Limits{MaxRounds: 4, MaxAgents: 7, Concurrency: 1 + s.rand.IntN(4), Budget: 5 + s.rand.Int64N(30), Attempts: 2}
	tx.Create(schemas.Start{Workflow: "flow", Kind: s.workflow.kind()}, "go", limits, schemas.PrivateRoute("0"))
	s.commit(tx)
	for ; s.truth.Status != schemas.Completed; s.tick++ {
		if s.tick == maxTicks {
			s.t.Fatalf("the thread never ended: %s", showState(s.truth))
		}
		s.now += s.rand.Int64N(200)
		switch n := s.rand.IntN(20); {
		case n < 14:
			s.turn(&s.moderators[n%len(s.moderators)], s.moderate)
		case n < 19:
			s.work()
		default:
			s.turn(&s.client, s.control)
		}
	}
}

func (s *simulation) turn(p *process, begin func(*process)) {
	switch {
	case s.fault(4):
		s.seen["crash"] = s.seen["crash"] || len(p.effects) > 0
		*p = process{}
	case len(p.effects) == 0:
		begin(p)
	default:
		effect := p.effects[0]
		p.effects = p.effects[1:]
		effect()
	}
}

func (s *simulation) commit(tx *thread.Tx) bool {
	if !s.log.commit(tx, false) {
		s.seen["lost race"] = true
		return false
	}
	if len(tx.Events()) > 0 {
		s.history = append(s.history, s.log.record(s.log.end()).Events)
		s.log.catchUp(s.truth, s.log.end())
		if s.rand.IntN(10) == 0 || tx.Status == schemas.Completed {
			s.log.checkReplay(tx.State)
		}
	}
	return true
}

func (s *simulation) send(queue *[]*message, subject string, e schemas.Envelope) {
	data := encode(s.t, e)
	// As on the bus, a subject that is still in the queue is not queued twice.
	if !s.fault(10) && !slices.ContainsFunc(*queue, func(m *message) bool { return m.subject == subject }) {
		*queue = append(*queue, &message{subject, data})
	}
}

func (s *simulation) ack(queue *[]*message, m *message) {
	if !s.fault(25) {
		*queue = slices.DeleteFunc(*queue, func(other *message) bool { return other == m })
	}
}

// moderate takes some results, in any order, or else sweeps. A moderator trusts
// its cache, however old, unless a result shows that it is behind.
func (s *simulation) moderate(p *process) {
	var taken []*message
	for range min(len(s.results), s.rand.IntN(4)) {
		taken = append(taken, s.results[s.rand.IntN(len(s.results))])
	}
	if p.cache == nil {
		p.cache = thread.New(threadID)
	}
	stale := len(taken) == 0
	for _, m := range taken {
		_, dispatch, _, _ := schemas.ParseResult(m.subject)
		stale = stale || !p.cache.Expects(dispatch)
	}
	if stale {
		s.log.catchUp(p.cache, s.log.end())
	}
	tx := p.cache.Begin(s.now - s.rand.Int64N(300)) // Clocks differ.
	for _, m := range taken {
		_, dispatch, _, _ := schemas.ParseResult(m.subject)
		_ = tx.Report(context.Background(), dispatch, decode(s.t, m.data, &schemas.Result{}))
	}
	for _, dispatch := range tx.Stranded() {
		tx.Abandon(dispatch, schemas.OutcomeStopped, "stranded")
	}
	if open := tx.InFlight(); len(open) > 0 && s.fault(10) { // Its worker may only be slow.
		tx.Abandon(open[0], schemas.OutcomeLost, "silent")
	}
	s.advance(p, tx, taken)
}

func (s *simulation) advance(p *process, tx *thread.Tx, taken []*message) {
	again, err := tx.Advance(s.workflow.decider(s.events(tx.Seq)))
	if err != nil {
		s.t.Fatal(err)
	}
	p.then(func() {
		// An append may also succeed and its acknowledgement be lost.
		if !s.commit(tx) || s.fault(5) {
			*p = process{}
			return
		}
		dispatches := tx.Issued()
		if len(taken) == 0 {
			dispatches = tx.InFlight()
		}
		for _, dispatch := range dispatches {
			p.then(func() {
				subject, signal := tx.Signal(schemas.DefaultPrefix, dispatch)
				s.send(&s.signals, subject, signal)
			})
		}
		if again {
			p.then(func() { s.advance(p, p.cache.Begin(s.now), taken) })
			return
		}
		for _, m := range taken {
			p.then(func() { s.ack(&s.results, m) })
		}
	})
}

func (s *simulation) events(seq uint64) []schemas.Event { return slices.Concat(s.history[:seq]...) }

// work is the simplest worker: it runs any signal that it is given.
func (s *simulation) work() {
	if len(s.signals) == 0 {
		return
	}
	m := s.signals[s.rand.IntN(len(s.signals))]
	signal := decode(s.t, m.data, &schemas.Signal{})
	chain := chainOf(s.events(signal.Seq))
	if signal.Last != nil && (len(chain) != signal.Round+1 || chain[signal.Round] != linkOf(signal.Last)) {
		s.t.Fatalf("the signal %+v does not match the chain %v", signal, chain)
	}
	content, meta := s.workflow.play(signal.Role, signal.Prompt.Text, chain)
	result := &schemas.Result{Content: schemas.Inline(content), Meta: schemas.Inline(meta)}
	result.Attempt.Worker, result.Attempt.Usage.OutputTokens = fmt.Sprint(signal.Dispatch), 1
	if s.fault(5) {
		result.Meta = schemas.Inline("not JSON")
	} else if s.fault(30) {
		outcomes := []schemas.Outcome{"failed", "failed", "permanent", "busy", "quota", "misconfigured", "lost", "stopped"}
		result.Content, result.Attempt.Outcome = schemas.Inline("half done"), outcomes[s.rand.IntN(len(outcomes))]
	}
	s.send(&s.results, signal.Reply, result)
	s.ack(&s.signals, m)
}

// control is a person who meddles at first, but always gets a stopped thread
// going again. A running thread gets no help.
func (s *simulation) control(p *process) {
	tx := s.log.catchUp(thread.New(threadID), s.log.end()).Begin(s.now)
	route := schemas.PrivateRoute(fmt.Sprint(s.rand.IntN(2)))
	switch {
	case s.fault(10):
		tx.Cancel()
	case s.fault(10):
		tx.Interrupt()
	case s.fault(10):
		_ = tx.CancelStep(len(callsOf(s.events(tx.Seq)))) // It is often refused.
	case s.fault(10):
		tx.Resume(schemas.Limits{}, route)
	case tx.Status == schemas.Waiting:
		events := s.events(tx.Seq)
		call := callsOf(events)[tx.Questions[0]]
		content, meta := s.workflow.play(call.Role, call.Prompt.Text, chainOf(events))
		if err := tx.Answer(0, content, meta); err != nil {
			s.t.Fatal(err)
		}
		tx.Resume(schemas.Limits{}, route)
	case tx.Status != schemas.Running:
		raise := map[schemas.Reason]schemas.Limits{
			schemas.ReasonMaxRounds: {MaxRounds: tx.Limits.MaxRounds + 4},
			schemas.ReasonMaxAgents: {MaxAgents: tx.Limits.MaxAgents + 4},
			schemas.ReasonBudget:    {Budget: tx.Limits.Budget + 10},
		}
		tx.Resume(raise[tx.Reason], route)
	}
	p.then(func() { s.commit(tx) })
}
