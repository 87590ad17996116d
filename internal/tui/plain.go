package tui

import (
	"fmt"
	"slices"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// oldLogs is how many log lines are repeated for someone who joins late.
const oldLogs = 10

// A teller turns the states of a thread into plain lines, each fact once.
type teller struct {
	// since is when following began. What ended before is only counted.
	since int64

	begun                   bool
	steps                   []told
	phases, logs, decisions int
}

// told is what has been said of a step.
type told struct {
	began   int // the attempt
	retryAt int64
	status  client.StepStatus
}

func ended(status client.StepStatus) bool {
	return status == client.StepDone || status == client.StepFailed || status == client.StepSkipped
}

// tell adds what is new in t. A burst comes as one state, so the order is made
// up again: ends, then the log, then beginnings, with each phase and decision
// before the steps that follow it.
func (l *teller) tell(p *page, t *client.Thread, now int64) {
	l.steps = append(l.steps, make([]told, max(len(t.Steps)-len(l.steps), 0))...)
	if !l.begun {
		l.begun = true
		l.catchUp(p, t)
	}
	var reused, unbegun int
	for i := range t.Steps {
		st, said := &t.Steps[i], &l.steps[i]
		if !ended(st.Status) || st.Status == said.status {
			continue
		}
		switch said.status = st.Status; {
		case kept(st):
			reused++
		case st.Status == client.StepSkipped && st.Attempts == 0:
			unbegun++
		default: // Why a step failed is in the script's log, or else in the thread's error.
			l.lead(p, t, st)
			how := join(": ", string(st.Status), when(st.Status == client.StepSkipped, line(st.Error)))
			p.add(about(st) + " " + how + brackets(took(st, now), spent(st.Usage)))
		}
	}
	if unbegun > 0 {
		p.addf("skipped %s that had not begun", count(unbegun, "step"))
	}
	if reused > 0 {
		p.addf("kept %s of thread %s", count(reused, "result"), line(t.Parent))
	}
	for ; l.logs < len(t.Logs); l.logs++ {
		p.hang("log: ", t.Logs[l.logs])
	}
	for i := range t.Steps {
		if st := &t.Steps[i]; !ended(st.Status) {
			l.open(p, t, st, &l.steps[i], now)
		}
	}
	l.reach(p, t, len(t.Phases), t.Round)
}

func (l *teller) open(p *page, t *client.Thread, st *client.Step, said *told, now int64) {
	if ended(said.status) { // A resume has opened it again.
		*said = told{}
	}
	switch {
	case st.Status == client.StepRunning && said.began != max(st.Attempts, 1):
		l.lead(p, t, st)
		said.began = max(st.Attempts, 1)
		p.add(about(st) + " began" + brackets(remark(st, now)))
	case st.Status == client.StepQueued && st.RetryAt != 0 && st.RetryAt != said.retryAt && t.Status == schemas.Running:
		l.lead(p, t, st)
		said.retryAt, said.began = st.RetryAt, 0
		p.addf("%s goes again in %s: %s", about(st), duration(st.RetryAt-now), line(st.Error))
	case st.Status == client.StepWaiting && said.status != st.Status && t.Status == schemas.Running:
		l.lead(p, t, st)
		p.addf("%s waits for an answer", about(st))
	}
	said.status = st.Status
}

// catchUp sums up what happened before following began.
func (l *teller) catchUp(p *page, t *client.Thread) {
	old := tally{}
	for i := range t.Steps {
		if st := &t.Steps[i]; ended(st.Status) && max(st.EndedAt, st.OpenedAt) < l.since {
			old[st.Status]++
			l.steps[i].status = st.Status
			l.phases = max(l.phases, slices.Index(t.Phases, st.Phase)+1)
		}
	}
	if len(old) == 0 {
		return
	}
	p.add("steps so far: " + old.words(client.StepDone, client.StepFailed, client.StepSkipped))
	for l.decisions < len(t.Decisions)-1 && t.Decisions[l.decisions+1].Round <= old[client.StepDone] {
		l.decisions++
	}
	if l.logs = max(len(t.Logs)-oldLogs, 0); l.logs > 0 {
		p.addf("%s; see all with: rondo show %s", count(l.logs, "earlier log line"), line(t.ID))
	}
}

// lead adds what led to a step.
func (l *teller) lead(p *page, t *client.Thread, st *client.Step) {
	l.reach(p, t, slices.Index(t.Phases, st.Phase)+1, st.Number-1)
}

// reach adds the first so many phases, and the decisions up to a round.
func (l *teller) reach(p *page, t *client.Thread, phases, round int) {
	for ; l.phases < phases; l.phases++ {
		p.add("phase " + line(t.Phases[l.phases]))
	}
	for ; l.decisions < len(t.Decisions) && t.Decisions[l.decisions].Round <= round; l.decisions++ {
		if d := &t.Decisions[l.decisions]; d.Round > 0 {
			p.add(role(d.From) + " " + briefly(&d.Decision))
		}
	}
}

func about(st *client.Step) string { return fmt.Sprintf("step %d (%s)", st.Number, name(st)) }

func brackets(parts ...string) string {
	inner := join(" · ", parts...)
	return when(inner != "", " ["+inner+"]")
}
