//go:build unix

package killtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/schemas"
)

// evidence is what the checker judges. It reads events itself, and trusts neither
// the state machine nor the moderator.
type evidence struct {
	threads []followed
	listed  map[string]schemas.Usage // as completed, by the index
	runs    []run
	edits   map[string]edit
	reports map[string]time.Time
	faults  []fault
	text    func(thread string, blob schemas.Blob) (string, error)
	at      time.Time // when it was gathered
	dir     string
}

// A run is one line of the ledger: a role was called.
type run struct {
	thread     string
	step       int
	name, life string
	began      time.Time
}

type stepID struct {
	thread string
	step   int
}

type verdict struct {
	wrong                   []string
	threads, children, runs int
	results, large, pooled  int
	changes, merges         int
	costs, lateCosts        int
	deaths, resumes         int
	afterKill, afterSilence int // runs that were repeated
}

func (v *verdict) fail(format string, args ...any) {
	v.wrong = append(v.wrong, fmt.Sprintf(format, args...))
}

func (v verdict) counts() map[string]int {
	return map[string]int{
		"threads": v.threads, "threads: children": v.children, "threads: resumed after five deaths": v.resumes,
		"results": v.results, "results: large": v.large, "results: in a pool": v.pooled, "results: with files": v.changes, "results: held for a merge": v.merges,
		"costs": v.costs, "costs: of runs that gave no result": v.lateCosts, "deaths recorded": v.deaths,
		"runs": v.runs, "runs: repeated after a worker's death": v.afterKill, "runs: repeated after a worker's silence": v.afterSilence,
		"broken promises": len(v.wrong),
	}
}

func (e *evidence) judge(t *testing.T) verdict {
	t.Helper()
	v := e.check()
	for _, wrong := range v.wrong[:min(len(v.wrong), 60)] {
		t.Error(wrong)
	}
	if v.results == 0 {
		t.Error("no result was recorded, so nothing was checked")
	}
	if t.Failed() || *keepFlag != "" {
		for _, f := range e.threads {
			for _, rec := range f.final {
				line, err := json.Marshal(rec)
				must(t, errors.Join(err, appendTo(filepath.Join(e.dir, "records"), f.id, rec.Seq, string(line))))
			}
		}
	}
	return v
}

func (e *evidence) check() verdict {
	v, runs := verdict{threads: len(e.threads), runs: len(e.runs)}, map[stepID][]run{}
	for _, r := range e.runs {
		runs[stepID{r.thread, r.step}] = append(runs[stepID{r.thread, r.step}], r)
	}
	for _, f := range e.threads {
		e.checkThread(&v, f, runs)
		if f.hasFiles() {
			e.checkFiles(&v, f)
		}
	}
	if len(e.listed) > len(e.threads) {
		v.fail("%d threads are listed, but only %d were started", len(e.listed), len(e.threads))
	}
	silences := e.silences()
	e.checkReruns(&v, runs, silences)
	e.checkCosts(&v, silences)
	return v
}

// eventsOf lists what the log says of a step, and of its thread as a whole.
func (e *evidence) eventsOf(id stepID) string {
	var all []string
	for _, f := range e.threads {
		for _, rec := range f.final {
			for _, ev := range rec.Events {
				if f.id == id.thread && (ev.Step == id.step || strings.HasPrefix(string(ev.Type), "thread_")) {
					all = append(all, fmt.Sprintf("%s %s %d", time.UnixMilli(rec.Time).Format(time.StampMilli), ev.Type, ev.Dispatch))
				}
			}
		}
	}
	return strings.Join(all, ", ")
}

func (e *evidence) checkThread(v *verdict, f followed, runs map[stepID][]run) {
	fail := func(format string, args ...any) { v.fail("thread "+f.id+": "+format, args...) }
	text := func(blob schemas.Blob) string {
		text, err := e.text(f.id, blob)
		if err != nil {
			fail("content is lost: %v", err)
		}
		return text
	}
	if len(f.final) == 0 {
		fail("its start was acknowledged, and it is lost")
		return
	}
	if len(f.seen) > len(f.final) || !slices.EqualFunc(f.seen, f.final[:len(f.seen)], sameRecord) {
		fail("records that a client read are lost or changed")
	}
	if f.final[0].Events[0].Start.Workflow == team {
		e.checkTeam(v, f, runs, text)
		return
	}
	script, legs := f.final[0].Events[0].Start.Kind == schemas.KindScript, legsOf(f.prompt)
	chain, prompts, finished, open := []string{f.prompt}, map[int]string{}, map[int]bool{}, map[int]bool{}
	var stop *schemas.Stop
	gaveUp := 0
	for _, rec := range f.final {
		for _, ev := range rec.Events {
			if _, issued := open[ev.Dispatch]; issued && (ev.Type == schemas.StepFinished || ev.Type == schemas.StepHeld) { // A late result counts too.
				open[ev.Dispatch] = false
			} else if ev.Dispatch != 0 && ev.Type != schemas.StepNoted {
				if open[ev.Dispatch] == (ev.Type == schemas.StepDispatched) {
					fail("dispatch %d is opened or closed twice", ev.Dispatch)
				}
				open[ev.Dispatch] = ev.Type == schemas.StepDispatched
			}
			switch ev.Type {
			case schemas.ThreadStarted:
				if text(ev.Message.Content) != f.prompt {
					fail("its prompt was changed")
				}
			case schemas.ThreadStopped:
				stop = ev.Stop
			case schemas.ThreadResumed:
				stop = nil
				v.resumes++
			case schemas.StepOpened:
				prompts[ev.Step] = text(ev.Call.Prompt)
			case schemas.StepRequeued, schemas.StepFailed:
				if v.deaths++; ev.Attempt.Outcome != schemas.OutcomeLost {
					fail("step %d gave no result: %s: %s", ev.Step, ev.Attempt.Outcome, ev.Attempt.Error)
				}
				if ev.Type == schemas.StepFailed {
					gaveUp++
				}
			case schemas.StepFinished:
				if finished[ev.Step] {
					fail("step %d is recorded twice", ev.Step)
				}
				content, given, role := text(ev.Message.Content), chain, []string{"pong", "ping"}[len(chain)%2]
				if script {
					given, role = []string{prompts[ev.Step]}, schemas.AgentRole
				}
				name, hash, _ := strings.Cut(headOf(content), " ")
				if hash != hashOf(given...) || ev.Message.Role != role {
					fail("the chain is wrong at step %d", ev.Step)
				}
				own := runs[stepID{f.id, ev.Step}]
				if i := slices.IndexFunc(own, func(r run) bool { return r.name == name }); i < 0 {
					fail("step %d has a result that no run of it gave", ev.Step)
				} else if next := runs[stepID{f.id, ev.Step + 1}]; !script && len(next) > 0 && next[0].began.Before(own[i].began) {
					fail("step %d lost the result that the next step was given", ev.Step)
				}
				chain, finished[ev.Step] = append(chain, content), true
				if v.results++; ev.Message.Content.Stored() {
					v.large++
				}
			}
		}
	}
	switch {
	case stop == nil || stop.Status != schemas.Completed:
		last := f.final[len(f.final)-1]
		fail("it did not end; its last event is %+v, at %s", last.Events[len(last.Events)-1], time.UnixMilli(last.Time).Format(time.StampMilli))
	case !e.isListed(f.id):
		fail("it is not listed as completed")
	case script && (len(finished)+gaveUp != lanes*len(legs) || !lanesFit(text(stop.Result), legs, chain[1:], gaveUp)):
		fail("the script's result does not fit its steps")
	case !script && len(finished) != len(legs):
		fail("it has %d results, not %d", len(finished), len(legs))
	}
}

func (e *evidence) isListed(id string) bool {
	_, listed := e.listed[id]
	return listed
}

func sameRecord(a, b schemas.Record) bool { return reflect.DeepEqual(a, b) }

const lanes = 3

// lanesFit reports whether a script was given each recorded result, in its own lane.
// A call that five deaths failed gives null.
func lanesFit(result string, legs, contents []string, nulls int) bool {
	var heads [lanes][]string
	if json.Unmarshal([]byte(result), &heads) != nil {
		return false
	}
	for _, lane := range heads {
		if len(lane) != len(legs)+1 {
			return false
		}
		for i, head := range lane[1:] {
			if head == "null" {
				nulls--
			} else if !strings.HasSuffix(head, hashOf(legs[i]+"\n"+lane[i])) ||
				!slices.ContainsFunc(contents, func(content string) bool { return headOf(content) == head }) {
				return false
			}
		}
	}
	return nulls == 0
}
