//go:build unix

package killtest

import (
	"slices"
	"strings"
	"time"

	"github.com/rondo/rondo/schemas"
)

const (
	// longSilence may be more than a moderator waits, since it may last have heard of the worker a keep-alive before.
	longSilence = schemas.AckWait - schemas.KeepAlive
	// startingTime is how long a worker on a busy machine may take from reading the log to starting the role.
	startingTime = 5 * time.Second
)

// silences has the stretches in which each life could not be heard, in order. Faults that overlap make one.
type silences map[string][]fault

func (e *evidence) silences() silences {
	all := silences{}
	faults := slices.SortedFunc(slices.Values(e.faults), func(a, b fault) int { return a.from.Compare(b.from) })
	for _, r := range e.runs {
		if _, done := all[r.life]; done {
			continue
		}
		var own []fault
		for _, f := range faults {
			switch last := len(own) - 1; {
			case f.killed || f.life != r.life && f.life != r.life[:max(strings.LastIndexByte(r.life, '-'), 0)]:
			case last < 0 || f.from.After(own[last].to):
				own = append(own, f)
			case f.to.After(own[last].to):
				own[last].to = f.to
			}
		}
		all[r.life] = own
	}
	return all
}

// between reports whether a life had a silence of some length that lasted into the time from one moment to another.
func (s silences) between(life string, length time.Duration, from, to time.Time) bool {
	return slices.ContainsFunc(s[life], func(f fault) bool {
		return f.to.Sub(f.from) > length && f.to.After(from) && f.from.Add(length).Before(to)
	})
}

// killedAt returns when a life ended, or the zero time.
func (e *evidence) killedAt(life string) time.Time {
	for _, f := range e.faults {
		if f.killed && f.life == life {
			return f.from
		}
	}
	return time.Time{}
}

// checkReruns allows a step a second run only as docs/operations.md does. An outage of the
// whole bus is no excuse, however long it lasts, and nor is a clock or a fault of a moderator.
func (e *evidence) checkReruns(v *verdict, runs map[stepID][]run, s silences) {
	recorded := e.recorded()
	for id, list := range runs {
		for i, again := range list[1:] {
			r, killed := list[i], e.killedAt(list[i].life)
			// The second to start may have been the first to take the step, and have frozen just as it began.
			starting := again.began.Add(-startingTime)
			switch at := recorded[id]; {
			case !at.IsZero() && starting.After(at) && !s.between(again.life, 0, starting, at.Add(startingTime)):
				v.fail("thread %s: step %d began at %s on %s, after its result was recorded; its events: %s", id.thread, id.step,
					again.began.Format(time.StampMilli), again.life, e.eventsOf(id))
			case !killed.IsZero() && killed.Before(again.began): // Even before the run began, since a program outlives its worker by a moment.
				v.afterKill++
			case s.between(r.life, longSilence, r.began.Add(-startingTime), again.began), s.between(again.life, longSilence, starting, again.began):
				v.afterSilence++
			default:
				v.fail("thread %s: step %d ran twice, at %s on %s and at %s on %s, although its worker was sound; its events: %s", id.thread, id.step,
					r.began.Format(time.StampMilli), r.life, again.began.Format(time.StampMilli), again.life, e.eventsOf(id))
			}
		}
	}
}

// recorded returns when a client first saw each step's result.
func (e *evidence) recorded() map[stepID]time.Time {
	at := map[stepID]time.Time{}
	for _, f := range e.threads {
		for i, rec := range f.seen[:min(len(f.seen), len(f.seenAt))] {
			for _, ev := range rec.Events {
				if ev.Type == schemas.StepFinished || ev.Type == schemas.MemberFinished {
					at[stepID{f.id, ev.Step}] = f.seenAt[i]
				}
			}
		}
	}
	return at
}
