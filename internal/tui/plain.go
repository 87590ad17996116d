package tui

import (
	"fmt"
	"slices"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// oldLogs is how many log lines are repeated for someone who joins late.
const oldLogs = 10

// plainLines turns the states of a thread into lines, each fact once.
type plainLines struct {
	// since is when following began. What ended before is only counted.
	since int64
	// The rest is what has been printed.
	steps                   map[int]stepState
	hints                   []string
	phases, logs, decisions int
}

type stepState struct {
	status  client.StepStatus
	attempt int
	retryAt int64
}

func ended(status client.StepStatus) bool {
	return status == client.StepDone || status == client.StepFailed || status == client.StepSkipped
}

// next returns what is new in t. A burst comes as one state, so the order is made
// up again: ends, then the log, then beginnings, with each phase and decision
// before the steps that follow it.
func (l *plainLines) next(t *client.Thread, now int64) (p page) {
	if l.steps == nil {
		l.catchUp(&p, t)
	}
	rounds, round := make([]int, len(t.Steps)+1), -1 // in which each step was opened
	for i := range t.Steps {
		switch st := &t.Steps[i]; {
		case st.Finally:
			rounds[i+1] = round + 1
		case st.Group != 0:
			rounds[i+1] = rounds[min(st.Group, i)]
		default:
			round++
			rounds[i+1] = round
		}
	}
	say := func(st *client.Step, what string) {
		l.reach(&p, t, slices.Index(t.Phases, st.Phase)+1, rounds[min(st.Number, len(t.Steps))])
		p.add(about(st) + " " + what)
	}
	var reused, unbegun int
	for _, st := range membersFirst(t.Steps) {
		switch {
		case !ended(st.Status) || !l.isNew(st, 0, 0):
		case kept(st):
			reused++
		case st.Status == client.StepSkipped && st.Attempts == 0:
			unbegun++
		default: // Why a step failed is in the script's log, or else in the thread's error.
			say(st, join(": ", string(st.Status), when(st.Status == client.StepSkipped || st.Group != 0 || st.Message > 0, line(st.Error)))+
				brackets(took(st, now), spent(st.Usage), changed(st.Changes, briefPaths)))
		}
	}
	p.block("", when(unbegun > 0, "skipped "+count(unbegun, "step")+" that had not begun"))
	p.block("", when(reused > 0, "kept "+count(reused, "result")+" of thread "+t.Parent))
	for ; l.logs < len(t.Logs); l.logs++ {
		p.hang("log: ", t.Logs[l.logs])
	}
	for i := range t.Steps {
		switch st := &t.Steps[i]; {
		case st.Merging:
		case st.Status == client.StepRunning && l.isNew(st, max(st.Attempts, 1), 0):
			say(st, "began"+brackets(remark(st, now), when(st.IsGroup(), count(st.Count, "member")), when(st.Child != "", "thread "+line(st.Child))))
		case t.Status != schemas.Running:
		case st.Status == client.StepQueued && st.RetryAt != 0 && l.isNew(st, 0, st.RetryAt):
			say(st, fmt.Sprintf("goes again in %s: %s", duration(st.RetryAt-now), line(st.Error)))
		case st.Status == client.StepWaiting && !st.IsGroup() && l.isNew(st, 0, 0):
			say(st, awaited(st, now))
		}
	}
	l.reach(&p, t, len(t.Phases), t.Round)
	for _, hint := range t.Hints {
		p.block("", when(!slices.Contains(l.hints, hint), hint))
	}
	l.hints = t.Hints
	return p
}

// isNew reports whether a step's state has yet to be printed, and notes that it is.
func (l *plainLines) isNew(st *client.Step, attempt int, retryAt int64) bool {
	before := l.steps[st.Number]
	l.steps[st.Number] = stepState{st.Status, attempt, retryAt}
	return before != l.steps[st.Number]
}

// catchUp sums up what happened before following began.
func (l *plainLines) catchUp(p *page, t *client.Thread) {
	l.steps = map[int]stepState{}
	old, rounds := tally{}, 0
	for i := range t.Steps {
		if st := &t.Steps[i]; ended(st.Status) && max(st.EndedAt, st.OpenedAt) < l.since {
			old[st.Status]++
			rounds = max(rounds, st.Message)
			l.steps[st.Number] = stepState{status: st.Status}
			l.phases = max(l.phases, slices.Index(t.Phases, st.Phase)+1)
		}
	}
	if len(old) == 0 {
		return
	}
	p.add("steps so far: " + old.words(client.StepDone, client.StepFailed, client.StepSkipped))
	for l.decisions < len(t.Decisions)-1 && t.Decisions[l.decisions+1].Round <= rounds {
		l.decisions++
	}
	if l.logs = max(len(t.Logs)-oldLogs, 0); l.logs > 0 {
		p.addf("%s; see all with: rondo show %s", count(l.logs, "earlier log line"), line(t.ID))
	}
}

// reach adds the first so many phases, and the decisions up to a round.
func (l *plainLines) reach(p *page, t *client.Thread, phases, round int) {
	for ; l.phases < phases; l.phases++ {
		p.add("phase " + line(t.Phases[l.phases]))
	}
	for ; l.decisions < len(t.Decisions) && t.Decisions[l.decisions].Round <= round; l.decisions++ {
		if d := &t.Decisions[l.decisions]; d.Round > 0 {
			p.add(role(d.From) + " " + briefly(&d.Decision))
		}
	}
}

func brackets(parts ...string) string {
	inner := join(" · ", parts...)
	return when(inner != "", " ["+inner+"]")
}
