//go:build unix

package killtest

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/schemas"
)

// event returns the nth event of a type in a thread's log, counting from 0.
func (f *followed) event(kind schemas.EventType, n int) *schemas.Event {
	for _, rec := range f.final {
		for i := range rec.Events {
			if rec.Events[i].Type == kind {
				if n--; n < 0 {
					return &rec.Events[i]
				}
			}
		}
	}
	return nil
}

// TestCheckerCanFail spoils the evidence of a sound run in each way that matters.
func TestCheckerCanFail(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.onEmbedded()
	s.startGoWorker("worker")
	l := s.newLoad()
	l.follow(l.file(), "0:100 0:70000 0:100")
	l.follow(l.script(), "0:100 0:100")
	l.followWith(l.script(), "0:100 0:100", l.withFiles())
	l.finish().judge(t)

	// repeat has the first step run again a minute later, after a fault at 10 s. Nobody has seen its result by then.
	repeat := func(life string, killed bool, d time.Duration) func(*evidence, *followed) {
		return func(e *evidence, f *followed) {
			again := e.runs[0]
			f.seen, again.name = nil, "1"
			from := again.began.Add(10 * time.Second)
			again.life, again.began = "another", again.began.Add(time.Minute)
			e.runs, e.faults = append(e.runs, again), []fault{{life: life, killed: killed, from: from, to: from.Add(d)}}
		}
	}
	for name, c := range map[string]struct {
		spoil func(e *evidence, file *followed)
		want  string
	}{
		"thread lost":         {func(_ *evidence, f *followed) { f.final = nil }, "it is lost"},
		"tail lost":           {func(_ *evidence, f *followed) { f.final = f.final[:2] }, "lost or changed"},
		"stuck":               {func(_ *evidence, f *followed) { f.final, f.seen = f.final[:2], nil }, "did not end"},
		"not listed":          {func(e *evidence, _ *followed) { delete(e.listed, e.threads[0].id) }, "not listed"},
		"two threads":         {func(e *evidence, _ *followed) { e.listed["another"] = schemas.Usage{} }, "only 3 were started"},
		"result twice":        {func(_ *evidence, f *followed) { f.final = append(f.final, f.final[len(f.final)-1]) }, "recorded twice"},
		"result from nowhere": {func(e *evidence, _ *followed) { e.runs[0].name = "another" }, "no run of it gave"},
		"chain changed":       {func(_ *evidence, f *followed) { f.event(schemas.StepFinished, 0).Message.Content.Text += "x" }, "chain is wrong at step 2"},
		"file lost":           {func(e *evidence, _ *followed) { delete(e.threads[2].tree, ownFile+e.runs[len(e.runs)-1].name) }, "final tree"},
		"merge wrong":         {func(e *evidence, _ *followed) { e.threads[2].tree[lanesFile] = lanesText(nil) }, "final tree"},
		"stale files":         {func(e *evidence, _ *followed) { e.edits[e.runs[len(e.runs)-1].name] = edit{} }, "saw the edits of []"},
		"no files":            {func(e *evidence, _ *followed) { clear(e.edits) }, "ran without its files"},
		"content lost": {func(e *evidence, _ *followed) {
			e.text = func(string, schemas.Blob) (string, error) { return "", errors.New("gone") }
		}, "content is lost"},
		"lanes crossed": {func(e *evidence, _ *followed) {
			result := &e.threads[1].event(schemas.ThreadStopped, 0).Stop.Result.Text
			var heads [lanes][]string
			must(t, json.Unmarshal([]byte(*result), &heads))
			*result = strings.NewReplacer(heads[0][2], heads[1][2], heads[1][2], heads[0][2]).Replace(*result)
		}, "does not fit its steps"},
		"cost lost": {func(_ *evidence, f *followed) { f.event(schemas.StepFinished, 0).Attempt.Usage = schemas.Usage{} }, "is not counted"},
		"late cost lost": {func(e *evidence, f *followed) {
			repeat("worker-1", false, 20*time.Second)(e, f)
			e.reports["1"], e.at = e.at, e.at.Add(time.Minute)
		}, "is not counted"},
		"cost twice": {func(_ *evidence, f *followed) {
			f.final[1].Events = append(f.final[1].Events, schemas.Event{Type: schemas.StepNoted, Step: 1, Attempt: f.event(schemas.StepFinished, 0).Attempt})
		}, "is counted twice"},
		"cost changed": {func(_ *evidence, f *followed) { f.event(schemas.StepFinished, 0).Attempt.Usage.CostUSD++ }, "that no run"},
		"total wrong":  {func(e *evidence, f *followed) { e.listed[f.id] = schemas.Usage{} }, "its listed usage"},
		"finished step run again": {func(e *evidence, f *followed) {
			seen := f.seen
			repeat("worker-1", true, 0)(e, f)
			f.seen = seen
		}, "after its result was recorded"},
		"finished step run again after a later freeze": {func(e *evidence, f *followed) {
			seen := f.seen
			repeat("worker-1", true, 0)(e, f)
			began := e.runs[len(e.runs)-1].began
			f.seen, e.faults = seen, append(e.faults, fault{life: "another", from: began.Add(-2 * time.Second), to: began.Add(-time.Second)})
		}, "after its result was recorded"},
		"unseen result replaced": {func(e *evidence, f *followed) {
			repeat("worker-1", true, 0)(e, f)
			last := &e.runs[len(e.runs)-1]
			e.runs[0].name, last.name = last.name, e.runs[0].name
		}, "lost the result"},
		"run twice after an outage":          {repeat("nats-1", false, 40*time.Second), "ran twice"},
		"run twice after a long partition":   {repeat("worker", false, 20*time.Second), ""},
		"run twice after a short freeze":     {repeat("worker-1", false, 4*time.Second), "ran twice"},
		"run twice after another's death":    {repeat("worker-2", true, 0), "ran twice"},
		"run twice after its worker's death": {repeat("worker-1", true, 0), ""},
		"run twice after a long freeze":      {repeat("worker-1", false, 20*time.Second), ""},
	} {
		e := l.finish()
		c.spoil(e, &e.threads[0])
		wrong := e.check().wrong
		if c.want == "" && len(wrong) > 0 || c.want != "" && !slices.ContainsFunc(wrong, func(w string) bool { return strings.Contains(w, c.want) }) {
			t.Errorf("%s: the checker found %q; want %q", name, wrong, c.want)
		}
	}
}
