package thread_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// TestSimulationOfAFamily is TestSimulation for a thread with groups, children two deep,
// events, a sleep, a timeout, finally roles, and every other time a workspace. Moderators see one another's logs late, and
// crash between the writes to a caller and to its child.
func TestSimulationOfAFamily(t *testing.T) {
	seen, ran := map[string]bool{}, 0
	for seed := range *seeds / 3 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f := &family{simulation: simulation{t: t, rand: rand.New(rand.NewPCG(seed, 1)), seen: seen}, members: map[string]*relative{}}
			if seed%2 == 1 {
				f.files.commits = map[string][]string{}
			}
			f.run()
			f.check()
			ran++
		})
	}
	for _, what := range []string{
		"lost race", "crash", "member_finished", "step_reopened", "step_caught", "early event", "child_seen",
		"finally after cancelled", "finally after failed", "finally after completed", "budget", "quota", "interrupted",
		"files_found", "step_held", "no merge needed", "conflict", "child replaced",
	} {
		if ran >= 20 && !seen[what] {
			t.Errorf("no simulation met %q", what)
		}
	}
}

// familyPace stretches the time of faults, since a family has more to do than one thread.
const familyPace = 3

type family struct {
	simulation
	ids     []string
	members map[string]*relative
	caches  [3]map[string]*thread.State // of each moderator
	turns   int
	files   simulatedFiles
}

type relative struct {
	log    *modelLog
	truth  *thread.State
	events []schemas.Event
}

func (f *family) relative(id string) *relative {
	if f.members[id] == nil {
		f.members[id] = &relative{log: &modelLog{t: f.t}, truth: thread.New(id)}
	}
	return f.members[id]
}

func (f *family) load(id string) *thread.State { return f.refresh(thread.New(id)) }

func (f *family) refresh(s *thread.State) *thread.State {
	log := f.relative(s.ID).log
	return log.catchUp(s, log.end())
}

func (f *family) commit(tx *thread.Tx) bool {
	r := f.relative(tx.ID)
	if !r.log.commit(tx, false) {
		f.seen["lost race"] = true
		return false
	}
	if len(tx.Events()) > 0 {
		if r.events == nil {
			f.ids = append(f.ids, tx.ID)
		}
		r.events = append(r.events, r.log.record(r.log.end()).Events...)
		if f.refresh(r.truth); f.rand.IntN(30) == 0 {
			r.log.checkReplay(tx.State)
		}
	}
	return true
}

func (f *family) run() {
	tx := thread.New(threadID).Begin(0)
	start := schemas.Start{Workflow: "release", Kind: schemas.KindGo, Finally: "tidy"}
	if f.files.commits != nil {
		start.Workspace = &schemas.Workspace{}
	}
	tx.Create(start, "go", schemas.Limits{Budget: 5 + f.rand.Int64N(30)}, schemas.PrivateRoute("0"))
	tx.Pin(schemas.Pinned{Key: "fix", Start: schemas.Start{Workflow: "fix", Kind: schemas.KindGo, Finally: "tidy"}})
	tx.Pin(schemas.Pinned{Key: "leaf", Start: schemas.Start{Workflow: "leaf", Kind: schemas.KindGo}})
	f.commit(tx)
	for root := f.members[threadID].truth; root.Status != schemas.Completed; f.turns++ {
		if f.tick = f.turns / familyPace; f.turns == 2*maxTicks {
			for _, id := range f.ids {
				f.t.Log(id, f.members[id].truth.Workflow, showState(f.members[id].truth))
			}
			f.t.Fatal("the thread never ended")
		}
		f.now += f.rand.Int64N(100)
		switch n := f.rand.IntN(100); {
		case n < 88:
			f.turn(&f.moderators[n%3], func(p *process) { f.moderate(p, n%3) })
		case n < 98:
			f.work()
		default:
			f.turn(&f.client, f.control)
		}
	}
}

// moderate makes a pass over one thread, as the service does: it takes in results, sees the
// children, advances, appends, and then steers the children one by one.
func (f *family) moderate(p *process, who int) {
	if p.cache == nil { // It has crashed, or lost a race.
		p.cache, f.caches[who] = thread.New(""), map[string]*thread.State{}
	}
	cached := func(key, id string) *thread.State {
		if f.caches[who][key] == nil {
			f.caches[who][key] = f.load(id)
		} else if !f.fault(30) {
			f.refresh(f.caches[who][key])
		}
		return f.caches[who][key]
	}
	id := f.ids[f.rand.IntN(len(f.ids))]
	tx := cached(id, id).Begin(f.now - f.rand.Int64N(300))
	var taken []*message
	for _, m := range f.results {
		if of, dispatch, _, _ := schemas.ParseResult(m.subject); of == id && (tx.Expects(dispatch) || tx.Seq == f.members[id].truth.Seq) {
			taken = append(taken, m)
			_ = tx.Report(context.Background(), dispatch, decode(f.t, m.data, &schemas.Result{}))
		}
	}
	for _, dispatch := range tx.Stranded() {
		tx.Abandon(dispatch, schemas.OutcomeStopped, "stranded")
	}
	child := func(step int) *thread.State { return cached(fmt.Sprint(id, step), thread.ChildID(id, step)) }
	for _, step := range tx.Called() {
		tx.See(step, child(step))
	}
	if _, err := tx.Advance(thread.Moderated(lines[tx.Workflow])); err != nil {
		f.t.Fatal(err)
	}
	p.then(func() {
		if !f.commit(tx) || f.fault(2) {
			*p = process{}
			return
		}
		for _, dispatch := range tx.InFlight() {
			subject, signal := tx.Signal(schemas.DefaultPrefix, dispatch)
			f.send(&f.signals, subject, signal)
		}
		for _, m := range taken {
			f.ack(&f.results, m)
		}
		for _, step := range tx.Children() {
			p.then(func() {
				steered := child(step).Begin(f.now)
				if tx.Steer(step, steered); !f.commit(steered) {
					*p = process{}
				}
			})
		}
	})
}

func (f *family) work() {
	if len(f.signals) == 0 {
		return
	}
	m := f.signals[f.rand.IntN(len(f.signals))]
	signal := decode(f.t, m.data, &schemas.Signal{})
	result := &schemas.Result{Content: signal.Prompt, Meta: schemas.Inline(metaOf(signal.Prompt.Text))}
	result.Attempt.Worker, result.Attempt.Usage.OutputTokens = "w", 1
	if f.fault(25) {
		outcomes := []schemas.Outcome{"failed", "failed", "permanent", "busy", "quota", "misconfigured", "lost", "stopped"}
		result.Attempt.Outcome = outcomes[f.rand.IntN(len(outcomes))]
	}
	f.workOnFiles(signal, result)
	f.send(&f.results, signal.Reply, result)
	f.ack(&f.signals, m)
}

// control meddles at first with any thread. Later it only answers, sends the events, and
// resumes the root.
func (f *family) control(p *process) {
	route := schemas.PrivateRoute(fmt.Sprint(f.rand.IntN(2)))
	tx, other := f.load(threadID).Begin(f.now), f.load(f.ids[f.rand.IntN(len(f.ids))]).Begin(f.now)
	asking := slices.IndexFunc(f.ids, func(id string) bool {
		s := f.members[id].truth
		return id != threadID && !s.Status.Finished() && len(s.Asking()) > 0
	})
	switch {
	case f.fault(10):
		tx.Cancel()
	case f.fault(5):
		tx = other
		tx.Cancel()
	case f.fault(10):
		tx.Interrupt()
	case asking >= 0:
		tx = f.load(f.ids[asking]).Begin(f.now)
		prompt := callsOf(f.members[tx.ID].events)[tx.Asking()[0]].Prompt.Text
		if err := tx.Answer(0, prompt, metaOf(prompt)); err != nil {
			f.t.Fatal(err)
		}
		if tx.Status == schemas.Waiting { // Its callers must go on by themselves.
			tx.Resume(schemas.Limits{}, tx.Route)
		}
	case tx.Awaits("ci") && tx.Status == schemas.Waiting || f.fault(10):
		n := 1 + f.rand.IntN(2) // Each is sent many times, under one key.
		if !tx.HasKey("1") {
			n = 1
		}
		f.seen["early event"] = f.seen["early event"] || !tx.Awaits("ci")
		if err := tx.Send(schemas.Sent{Name: "ci", Key: fmt.Sprint(n), Meta: schemas.Inline(eventMeta(n))}, nil); err != nil {
			f.t.Fatal(err)
		}
		if tx.Status == schemas.Waiting && len(tx.Events()) > 0 {
			tx.Resume(schemas.Limits{}, route)
		}
	case tx.Reason == schemas.ReasonBudget:
		tx.Resume(schemas.Limits{Budget: tx.Limits.Budget + 10}, route)
	case tx.Status != schemas.Running && tx.Status != schemas.Waiting:
		tx.Resume(schemas.Limits{}, route)
	}
	p.then(func() { f.commit(tx) })
}

// check reads the logs by its own rules.
func (f *family) check() {
	var paid, counted int64
	for _, id := range f.ids {
		r := f.members[id]
		paid += f.checkLog(id, r.events)
		f.checkFiles(id)
		if r.truth.Status != schemas.Completed {
			f.t.Errorf("thread %s is left %s", id, showState(r.truth))
		}
		// What was reported to a child that had finished reaches its caller with one more pass.
		if id != threadID {
			caller := f.members[r.truth.CalledBy].events
			counted += r.truth.Usage.OutputTokens
			for _, e := range caller {
				if e.Type == schemas.ChildSeen && e.Step == r.truth.Start.Caller.Step {
					counted -= e.Child.Added.OutputTokens
				}
			}
		}
	}
	root := f.members[threadID].truth
	if root.Usage.OutputTokens+counted != paid || counted < 0 {
		f.t.Errorf("the root counts %d tokens, and has yet to hear of %d, but the attempts used %d", root.Usage.OutputTokens, counted, paid)
	}
	if len(f.ids) != 1+2*(lineItems+f.files.replaced) {
		f.t.Errorf("there are %d threads", len(f.ids))
	}
	if got, want := root.Stopped.Output.Text, plainOutput("release", "{}"); got != want {
		f.t.Errorf("the output is %s, but a plain run gives %s", got, want)
	}
}

// checkLog returns the tokens that a thread's own attempts used.
func (f *family) checkLog(id string, events []schemas.Event) (tokens int64) {
	var (
		calls    = callsOf(events)
		finished = map[int]bool{}
		children = map[int]bool{} // that have not been seen to finish
		ending   *schemas.Stop
		tidied   int
	)
	for _, e := range events {
		must := func(ok bool, rule string) {
			if !ok {
				f.t.Fatalf("thread %s, %s: %s", id, showEvent(e), rule)
			}
		}
		f.seen[string(e.Type)] = true
		if e.Attempt != nil {
			tokens += e.Attempt.Usage.OutputTokens
		}
		switch e.Type {
		case schemas.StepDispatched, schemas.ChildStarted:
			must(!finished[e.Step], "a step that is finished does not run again")
			must(calls[e.Step].Finally == (ending != nil), "the finally role runs in an ending, and nothing else does")
			if e.Type == schemas.ChildStarted {
				children[e.Step] = true
			}
		case schemas.StepFinished, schemas.MemberFinished, schemas.StepCaught:
			must(!finished[e.Step], "a step has at most one result")
			must((e.Message == nil) == (calls[e.Step].Group != 0 || calls[e.Step].Finally), "only a round adds to the chain")
			finished[e.Step] = true
		case schemas.ChildSeen:
			if e.Child.Stop != nil && e.Child.Stop.Status.Finished() {
				delete(children, e.Step)
			}
		case schemas.StepOpened:
			if e.Call.Finally {
				must(len(children) == 0 && tidied == 0, "the finally role runs once, after the children have stopped")
				f.seen["finally after "+string(ending.Status)] = true
				tidied++
			}
		case schemas.Logged: // It says that the ending was cut short, or that the finally role failed.
			tidied = 1
		case schemas.ThreadEnding:
			must(ending == nil, "an ending does not begin twice")
			ending, tidied = e.Stop, 0
		case schemas.ThreadStopped:
			f.seen[string(e.Stop.Reason)] = true
			if e.Stop.Status.Finished() {
				must(lines[events[0].Start.Workflow].finally == "" || ending != nil && tidied == 1, "the finally role runs each time")
				must(ending == nil || ending.Status == e.Stop.Status, "an ending keeps its status")
				ending = nil
			}
		}
	}
	return tokens
}
