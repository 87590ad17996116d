package tui

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// ending says how a thread stopped. Its last line stands alone: it has the ID,
// and the command that goes on.
func (p *page) ending(t *client.Thread) {
	for i := range t.Steps {
		if st := &t.Steps[i]; st.Branch != "" && st.Changes == nil {
			p.addf("the work of %s is on branch %s", about(st), line(st.Branch))
		}
	}
	p.takingFiles(t)
	p.denials(t)
	id := line(t.ID)
	how, next := "", "; go on with: rondo resume "+id
	switch t.Status {
	case schemas.Running:
		how, next = "is still running", "; follow it with: rondo watch "+id
	case schemas.Completed:
		how, next = completion(t)
	case schemas.Cancelled:
		how = "was cancelled"
	case schemas.Waiting:
		how, next = p.questions(t)
	case schemas.Failed:
		how = "failed"
		if t.Reason == schemas.ReasonDamaged { // It cannot be resumed, and its error says what to do.
			how, next = "is damaged", ""
		} else if t.Kind != schemas.KindGo && !blamesStep(t) {
			again := "try again with: rondo resume " + id
			if tookFailRoute(t) { // A resume would take the same route.
				again = fmt.Sprintf("run its last round again with: rondo fork %s --at %d", id, t.Round-1)
			}
			next = "; " + again + ", or keep its results for a mended file with: rondo fork " + id + " --with FILE"
		}
	default:
		var flags string
		how, flags = pause(t)
		next += flags
	}
	how = tint(t.Status, how)
	switch cause := lines(t.Error); {
	case len(cause) == 1:
		how += ": " + cause[0]
		if next != "" && !strings.HasSuffix(how, "..") {
			how = strings.TrimSuffix(how, ".")
		}
	case len(cause) > 1:
		p.add(cause...)
	}
	p.addf("thread %s %s%s", id, how, next)
}

// denials adds what agents were not allowed to do. A thread may complete all the
// same, with that part of its work missing.
func (p *page) denials(t *client.Thread) {
	const most = 10
	var shown []string
	for _, l := range t.Logs {
		if !strings.HasPrefix(l, "[denied] ") || slices.Contains(shown, l) {
			continue
		}
		if shown = append(shown, l); len(shown) > most {
			p.add("more was denied; see all with: rondo show " + line(t.ID))
			return
		}
		p.add(tint(schemas.Paused, Clean(l)))
	}
}

// blamesStep reports whether a thread failed for a step that a resume tries again,
// and not for what its routes or its script say.
func blamesStep(t *client.Thread) bool {
	return slices.ContainsFunc(t.Steps, func(st client.Step) bool {
		return st.Status == client.StepFailed && st.Group == 0 && st.Message == 0 && !st.Finally && (t.Kind != schemas.KindScript || strings.HasPrefix(t.Error, fmt.Sprintf("step %d ", st.Number)))
	})
}

// tookFailRoute reports whether a "fail" route of a file ended the thread after some role had spoken.
func tookFailRoute(t *client.Thread) bool {
	if t.Kind != schemas.KindFile || t.Round == 0 || len(t.Decisions) == 0 {
		return false
	}
	last := t.Decisions[len(t.Decisions)-1]
	return last.Round == t.Round && last.Route > 0 && last.Fail != ""
}

func completion(t *client.Thread) (how, next string) {
	size := count(t.Round, "round")
	if t.Kind == schemas.KindScript {
		size = count(len(t.Steps), "step")
	}
	agents := tally{} // A question that was withdrawn is no lost work.
	for i := range t.Steps {
		if st := &t.Steps[i]; st.Role == schemas.AgentRole {
			agents[st.Status]++
		}
	}
	failed, skipped := agents[client.StepFailed], agents[client.StepSkipped]
	if lost := join(", ", when(failed > 0, count(failed, "agent")+" failed"), when(skipped > 0, count(skipped, "agent")+" did not finish")); lost != "" {
		return "completed", ", but " + lost + "; run only what is missing with: rondo fork " + line(t.ID)
	}
	return "completed", " (" + join(" · ", size, duration(t.UpdatedAt-t.CreatedAt), spent(t.Usage)) + ")"
}

// pause words a pause, and gives the flags that get past it: twice what was used.
func pause(t *client.Thread) (how, flags string) {
	l, u := t.Limits, t.Usage
	switch t.Reason {
	case schemas.ReasonMaxRounds:
		if t.Error != "" { // The limit is a child's, which is at least the default.
			return "is paused at a child's limit of rounds", fmt.Sprintf(" --max-rounds %d", 2*max(t.MaxRounds, 20))
		}
		return "is paused after " + count(t.Round, "round"), fmt.Sprintf(" --max-rounds %d", 2*max(t.MaxRounds, t.Round))
	case schemas.ReasonMaxAgents:
		return "is paused at its limit of " + count(l.MaxAgents, "agent"), fmt.Sprintf(" --max-agents %d", 2*max(l.MaxAgents, len(t.Steps)))
	case schemas.ReasonBudget:
		overBudget, overCost := l.Budget > 0 && u.OutputTokens >= l.Budget, l.MaxCost > 0 && u.CostUSD >= l.MaxCost
		switch {
		case overBudget || overCost:
		case t.Error != "": // A cost is unknown, and a higher limit would not help.
			return "is paused", ""
		default: // Estimates have reached a limit.
			overBudget, overCost = l.Budget > 0, l.Budget == 0
		}
		cost := strconv.FormatFloat(math.Ceil(200*max(l.MaxCost, u.CostUSD)-1e-9)/100, 'f', -1, 64)
		return "is paused, having spent " + join(" and ",
				when(overBudget, fmt.Sprintf("its budget of %d output tokens", l.Budget)),
				when(overCost, "its cost limit of "+dollars(l.MaxCost)+when(u.CostUSD > 0, " ("+dollars(u.CostUSD)+" in all)"))),
			when(overBudget, fmt.Sprintf(" --budget %d", 2*max(l.Budget, u.OutputTokens))) + when(overCost, " --max-cost "+cost)
	case schemas.ReasonQuota:
		if t.ResumeAt != 0 {
			return "is paused until a provider's quota is renewed at " + Until(t.ResumeAt) + when(!t.Route.Private(), ", and then goes on by itself"), ""
		}
		return "is paused until a provider's quota is renewed", ""
	case schemas.ReasonDeadline:
		return "is paused at its deadline", fmt.Sprintf(" --deadline %dm", max(l.DeadlineMs-1, 0)/time.Minute.Milliseconds()+1)
	case schemas.ReasonInterrupted:
		return "is paused because it was interrupted", ""
	}
	return "is " + statusOf(&t.Summary), ""
}

// question adds what a waiting step asks.
func (p *page) question(st *client.Step, note string) {
	p.add(mark(st.Status) + " " + bold(about(st)+" asks:") + faint(note))
	if st.Prompt != nil {
		p.block("    ", *st.Prompt)
	}
}

// questions adds all that waits, also in the thread's children, and words the last line.
func (p *page) questions(t *client.Thread) (how, next string) {
	var answers, events int
	asking := map[string]int{} // by thread
	for owner, st := range t.Waits {
		if st.Asks() {
			answers++
			asking[owner.ID]++
		} else {
			events++
		}
	}
	for owner, st := range t.Waits {
		notes := when(owner != t, " (in thread "+line(owner.ID)+")") + when(st.Due != 0, " (until "+date(st.Due)+")")
		whom, verb, command := "a person", "answer", "rondo answer "+line(owner.ID)+when(asking[owner.ID] > 1, fmt.Sprintf(" --step %d", st.Number))
		if st.Asks() {
			p.question(st, notes)
		} else {
			whom, verb, command = "the event "+line(st.Event), "send it", "rondo send "+line(owner.ID)+" "+shellWord(line(st.Event))
			p.add(mark(st.Status) + " " + bold(about(st)+" waits for "+whom) + faint(notes))
		}
		command += when(wantsContent(owner, st), ` "TEXT"`)
		if meta := line(example(st.Schema)); !blank(st.Schema) {
			p.hang("  "+faint("schema: "), compact(st.Schema))
			command += when(meta != "{}" || !wantsContent(owner, st), " --meta "+shellQuote(meta))
		}
		if answers+events == 1 {
			return "is waiting for " + whom, "; " + verb + " with: " + command
		}
		p.add("  " + faint(verb+" with: ") + command)
	}
	how = "is waiting for " + join(" and ", when(answers > 0, count(answers, "answer")), when(events > 0, count(events, "event")))
	switch {
	case answers+events == 0:
		return "is waiting", "; go on with: rondo resume " + line(t.ID)
	case events == 0 && len(t.WaitingChildren) == 0:
		return how, "; give each with: rondo answer " + line(t.ID) + " --step N"
	}
	return how, "; give each with its command above"
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// shellWord quotes only what a shell would not take as one word.
func shellWord(s string) string {
	if strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:") == "" {
		return s
	}
	return shellQuote(s)
}
