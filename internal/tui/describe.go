package tui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// marks differ without colour too.
var marks = map[client.StepStatus]string{
	client.StepRunning: "●", client.StepWaiting: "?", client.StepDone: "✓", client.StepFailed: "✗", client.StepSkipped: "-",
}

// stepMark keeps the question mark for a step that a person must see to.
func stepMark(st *client.Step) string {
	if st.Status == client.StepWaiting && st.Kind == schemas.RoleSleep {
		return mark(client.StepQueued)
	}
	return mark(st.Status)
}

func mark(status client.StepStatus) string { return tint(status, cmp.Or(marks[status], "○")) }

func name(st *client.Step) string {
	s := line(cmp.Or(st.Label, st.Role))
	if st.Index != nil {
		s += fmt.Sprintf("[%d]", *st.Index)
	}
	return when(st.Finally, "finally: ") + s
}

func about(st *client.Step) string { return fmt.Sprintf("step %d (%s)", st.Number, name(st)) }

func role(s string) string {
	return cmp.Or(when(s == schemas.START, "START"), when(s == schemas.END, "END"), line(s))
}

// kept reports whether a fork took the step's result from its parent.
func kept(st *client.Step) bool {
	return st.Status == client.StepDone && st.Attempts == 0 && !st.Stub
}

// took words how long a step's latest attempt ran, or has run by now.
func took(st *client.Step, now int64) string {
	switch {
	case st.Stub:
		return "stub"
	case kept(st):
		return "kept"
	case st.StartedAt > 0 && st.Status == client.StepRunning:
		return duration(now - st.StartedAt)
	case st.StartedAt == 0 || st.EndedAt == 0 || st.Status == client.StepQueued:
		return ""
	}
	return duration(st.EndedAt - st.StartedAt)
}

// remark says what a step's mark does not.
func remark(st *client.Step, now int64) string {
	if st.Merging && !ended(st.Status) {
		return "its files are being merged"
	}
	switch st.Status {
	case client.StepRunning:
		return join(", ", line(st.Doing), when(st.Attempts > 1, fmt.Sprintf("attempt %d", st.Attempts)))
	case client.StepWaiting:
		return awaited(st, now)
	case client.StepFailed:
		return cmp.Or(line(st.Error), "failed")
	case client.StepSkipped:
		return join(": ", "skipped", line(st.Error))
	case client.StepQueued:
		return join(": ", when(st.RetryAt > now, "again in "+duration(st.RetryAt-now)), line(st.Error))
	}
	return join(" · ", changed(st.Changes, briefPaths), when(st.Branch != "", "branch "+line(st.Branch)))
}

func statusOf(s *client.Summary) string {
	why := join(", ", string(s.Reason), when(s.Status != schemas.Waiting && len(s.Questions) > 0, "waits for an answer"), when(s.Stubbed, "stubbed"))
	return line(string(s.Status) + when(why != "", " ("+why+")"))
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
	var read []string
	for name, value := range gjson.Parse(d.Values).Get("@ugly").ForEach {
		read = append(read, line(name.Str)+" = "+line(value.Raw))
	}
	return strings.Join(read, ", ")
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
