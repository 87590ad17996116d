//go:build unix

package killtest

import (
	"fmt"
	"time"

	"github.com/rondo/rondo/schemas"
)

// handInTime is enough for a worker that nothing disturbs to hand in a result, also across an outage of the bus.
const handInTime = 45 * time.Second

// checkCosts holds the usage in the logs and in the list against the ledgers. Each cost is that of one run,
// and is counted once. Only a run whose worker died before it could hand it in may be left out.
func (e *evidence) checkCosts(v *verdict, s silences) {
	runs, counted, own := map[string]run{}, map[string]bool{}, map[string]schemas.Usage{}
	finished, paid := map[stepID]bool{}, map[stepID]bool{}
	for _, r := range e.runs {
		runs[r.name] = r
	}
	for _, f := range e.threads {
		for _, rec := range f.final {
			for _, ev := range rec.Events {
				result := ev.Type == schemas.StepFinished || ev.Type == schemas.MemberFinished || ev.Type == schemas.StepHeld
				if finished[stepID{f.id, ev.Step}] = finished[stepID{f.id, ev.Step}] || result; ev.Attempt == nil || ev.Attempt.Usage.IsZero() {
					continue
				}
				usage := ev.Attempt.Usage
				name := fmt.Sprint(usage.InputTokens)
				if r := runs[name]; r.thread != f.id || r.step != ev.Step || usage != usageOf(usage.InputTokens) {
					v.fail("thread %s: step %d has a cost that no run of it reported: %+v", f.id, ev.Step, usage)
				} else if counted[name] {
					v.fail("thread %s: a cost of step %d is counted twice", f.id, ev.Step)
				}
				counted[name], own[f.id] = true, own[f.id].Plus(usage)
				if v.costs++; result {
					paid[stepID{f.id, ev.Step}] = true
				} else {
					v.lateCosts++
				}
			}
		}
	}
	for _, r := range e.runs {
		if id := (stepID{r.thread, r.step}); finished[id] && !paid[id] {
			v.fail("thread %s: the cost of the result of step %d is not counted", r.thread, r.step)
		}
	}
	for _, f := range e.threads {
		total := own[f.id]
		for _, child := range childrenOf(f.final) {
			total = total.Plus(own[child])
		}
		if listed, ok := e.listed[f.id]; ok && listed != total {
			v.fail("thread %s: its listed usage is %+v, and that of its runs and its children's is %+v", f.id, listed, total)
		}
	}
	for name, at := range e.reports {
		r, known := runs[name]
		until := e.killedAt(r.life)
		if until.IsZero() {
			until = e.at
		}
		if known && !counted[name] && s.heardFor(r.life, at, until) > handInTime {
			v.fail("thread %s: the cost of step %d, which %s had at %s, is not counted; its events: %s",
				r.thread, r.step, r.life, at.Format(time.StampMilli), e.eventsOf(stepID{r.thread, r.step}))
		}
	}
}

// heardFor returns how much of the time from one moment to another a life was in no silence.
func (s silences) heardFor(life string, from, to time.Time) time.Duration {
	length := to.Sub(from)
	for _, f := range s[life] {
		length -= max(min(f.to.Sub(from), to.Sub(from))-max(f.from.Sub(from), 0), 0)
	}
	return length
}
