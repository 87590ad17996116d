//go:build unix

package killtest

import (
	"slices"
	"strings"

	"github.com/rondo/rondo/schemas"
)

// The workflow of testdata/team.yaml has a group of children, a role and an event, and a finally role.
const (
	team         = "team"
	teamChildren = 3
	teamEvent    = "ci-done"
	crewPool     = "crew" // of its own roles
)

// childrenOf returns the threads that a log says it has started.
func childrenOf(records []schemas.Record) (ids []string) {
	for _, rec := range records {
		for _, ev := range rec.Events {
			if ev.Type == schemas.ChildStarted && !slices.Contains(ids, ev.Text) {
				ids = append(ids, ev.Text)
			}
		}
	}
	return ids
}

// checkTeam checks a thread of that workflow. Its children are checked as any other thread.
func (e *evidence) checkTeam(v *verdict, f followed, runs map[stepID][]run, text func(schemas.Blob) string) {
	fail := func(format string, args ...any) { v.fail("thread "+f.id+": "+format, args...) }
	var (
		calls, children, results = map[int]*schemas.Call{}, map[int]string{}, map[int]string{}
		stop                     *schemas.Stop
		whole                    string
		sent, tidied, finishes   int
	)
	for _, rec := range f.final {
		for _, ev := range rec.Events {
			switch ev.Type {
			case schemas.StepOpened:
				if calls[ev.Step] = ev.Call; ev.Call.Finally {
					tidied++
				}
			case schemas.ChildStarted:
				children[ev.Step] = ev.Text
			case schemas.EventSent:
				sent++
			case schemas.MemberFinished:
				if _, twice := results[ev.Step]; twice {
					fail("step %d is recorded twice", ev.Step)
				}
				results[ev.Step] = text(ev.Result.Content)
			case schemas.StepFinished:
				whole = text(ev.Message.Content)
			case schemas.ThreadStopped:
				if stop = ev.Stop; stop.Status.Finished() {
					finishes++
				}
			}
		}
	}
	if stop == nil || stop.Status != schemas.Completed || !e.isListed(f.id) {
		fail("it did not end, or is not listed as completed: %+v", stop)
		return
	}
	if v.children += len(children); len(children) != teamChildren || sent != 1 || tidied != finishes {
		fail("it has %d children and %d events, and ran its finally role %d times for %d ends", len(children), sent, tidied, finishes)
	}
	for step, result := range results {
		name, _, _ := strings.Cut(result, " ")
		switch call := calls[step]; {
		case !call.Finally && !strings.Contains(whole, strings.TrimRight(result, "\n")):
			fail("the group's result lacks that of step %d", step)
		case children[step] != "" && !slices.ContainsFunc(e.runs, func(r run) bool { return r.thread == children[step] && r.name == name }):
			fail("step %d has a result that its child did not give", step)
		case call.Kind.Dispatched() && !slices.ContainsFunc(runs[stepID{f.id, step}], func(r run) bool { return r.name == name }):
			fail("step %d has a result that no run of it gave", step)
		}
		if v.results++; calls[step].Kind.Dispatched() {
			v.pooled++
		}
	}
}
