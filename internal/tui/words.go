package tui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// mark returns the sign for a step's status. They differ without colour too.
func (p palette) mark(status client.StepStatus) string {
	sign := "○"
	switch status {
	case client.StepRunning:
		sign = "●"
	case client.StepWaiting:
		sign = "?"
	case client.StepDone:
		sign = "✓"
	case client.StepFailed:
		sign = "✗"
	case client.StepSkipped:
		sign = "-"
	}
	return p.tint(string(status), sign)
}

func name(st *client.Step) string { return line(cmp.Or(st.Label, st.Role)) }

func role(s string) string {
	switch s {
	case schemas.START:
		return "START"
	case schemas.END:
		return "END"
	}
	return line(s)
}

// kept reports whether a fork took the step's result from its parent.
func kept(st *client.Step) bool { return st.Status == client.StepDone && st.Attempts == 0 }

// took words how long a step's latest attempt ran, or has run by now.
func took(st *client.Step, now int64) string {
	switch {
	case kept(st):
		return "kept"
	case st.StartedAt == 0:
		return ""
	case st.Status == client.StepRunning:
		return duration(now - st.StartedAt)
	case st.Status == client.StepQueued || st.EndedAt == 0:
		return ""
	}
	return duration(st.EndedAt - st.StartedAt)
}

// remark says what a step's mark does not.
func remark(st *client.Step, now int64) string {
	switch st.Status {
	case client.StepRunning:
		return when(st.Attempts > 1, fmt.Sprintf("attempt %d", st.Attempts))
	case client.StepWaiting:
		return "waits for an answer"
	case client.StepFailed:
		return cmp.Or(line(st.Error), "failed")
	case client.StepSkipped:
		return join(": ", "skipped", line(st.Error))
	case client.StepQueued:
		return join(": ", when(st.RetryAt > now, "again in "+duration(st.RetryAt-now)), line(st.Error))
	}
	return when(st.Branch != "", "branch "+line(st.Branch))
}

func statusOf(s *client.Summary) string {
	return line(string(s.Status) + when(s.Reason != "", " ("+string(s.Reason)+")"))
}

// choice words where a decision leads.
func choice(d *schemas.Decision) string {
	if d.Fail != "" {
		return "fail: " + line(d.Fail)
	}
	return role(d.To)
}

// values words what a decision's conditions read.
func values(d *schemas.Decision) string {
	names, read := members([]byte(d.Values))
	for i, n := range names {
		names[i] = line(n) + " = " + line(compact(read[n]))
	}
	return strings.Join(names, ", ")
}

// briefly words a decision with what it rested on.
func briefly(d *schemas.Decision) string {
	why := cmp.Or(values(d), line(d.Condition))
	return "→ " + choice(d) + when(why != "", " ("+why+")")
}

// decisionsByRound keeps the latest decision of each round: a resume asks again.
func decisionsByRound(t *client.Thread) map[int]*client.Decision {
	all := make(map[int]*client.Decision, len(t.Decisions))
	for i := range t.Decisions {
		all[t.Decisions[i].Round] = &t.Decisions[i]
	}
	return all
}

// A tally counts steps by status.
type tally map[client.StepStatus]int

func tallyOf(steps []client.Step) tally {
	t := tally{}
	for i := range steps {
		t[steps[i].Status]++
	}
	return t
}

// words lists the counts of those statuses that occur.
func (t tally) words(statuses ...client.StepStatus) string {
	var parts []string
	for _, status := range statuses {
		parts = append(parts, when(t[status] > 0, fmt.Sprintf("%d %s", t[status], status)))
	}
	return join(", ", parts...)
}
