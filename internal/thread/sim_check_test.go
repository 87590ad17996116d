package thread_test

import (
	"fmt"
	"slices"

	"github.com/rondo/rondo/schemas"
)

// check reads the log by its own rules, and not with the machine's.
func (s *simulation) check() {
	var (
		events           = s.events(s.log.end())
		finished, billed = map[int]bool{}, map[int]bool{}
		flying           = map[int]int{} // dispatches by step
		due              = map[int]int64{}
		running          bool
		limits           schemas.Limits
		tokens           int64
	)
	for i, record := range s.history {
		for _, e := range record {
			must := func(ok bool, rule string) {
				if !ok {
					s.t.Fatalf("record %d, %s: %s", i+1, showEvent(e), rule)
				}
			}
			s.seen[string(e.Type)] = true
			if e.Limits != nil {
				limits, running = *e.Limits, true
				clear(due)
			}
			if e.Stop != nil {
				s.seen[string(e.Stop.Status)], s.seen[string(e.Stop.Reason)], running = true, true, false
			}
			if e.Attempt != nil && e.Attempt.Worker != "" {
				must(e.Attempt.Worker == fmt.Sprint(e.Dispatch), "a report counts only for its own dispatch")
				must(!billed[e.Dispatch], "a dispatch is paid for once")
				billed[e.Dispatch], tokens = true, tokens+e.Attempt.Usage.OutputTokens
			}
			switch {
			case e.Type == schemas.StepDispatched:
				must(!finished[e.Step] && flying[e.Step] == 0, "a step that is finished or running is not dispatched")
				must(running && tokens < limits.Budget && len(flying) < limits.Concurrency, "a dispatch keeps to the thread's status and limits")
				must(s.log.record(uint64(i+1)).Time >= due[e.Step], "a back-off is waited out")
				flying[e.Step] = e.Dispatch
			case e.Step != 0 && e.Type != schemas.StepNoted:
				must(!finished[e.Step], "a step has at most one result")
				late := e.Type == schemas.StepFinished && flying[e.Step] == 0 && e.Dispatch != 0
				s.seen["late result"] = s.seen["late result"] || late
				must(flying[e.Step] == e.Dispatch || late, "only a result may come for a dispatch that is closed, once no other is open")
				finished[e.Step], due[e.Step] = e.Type == schemas.StepFinished, e.Due
				delete(flying, e.Step)
			}
		}
	}
	if tokens != s.truth.Usage.OutputTokens {
		s.t.Errorf("the thread used %d tokens, but its attempts %d", s.truth.Usage.OutputTokens, tokens)
	}
	got, want := chainOf(events), s.workflow.plainRun()
	if s.workflow.kind() == schemas.KindScript { // Its calls may finish in any order.
		slices.Sort(got)
		slices.Sort(want)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the chain is\n%v\nbut a plain run gives\n%v", got, want)
	}
}
