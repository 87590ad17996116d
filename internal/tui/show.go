package tui

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// Thread shows this much of each message, in lines and in bytes.
const (
	excerptLines = 12
	excerptBytes = 1500
)

// Thread prints a thread: where it stands, what was said, and why it went that way.
func Thread(w io.Writer, t *client.Thread) {
	var p page
	p.add(faint(pad("thread", 9))+line(t.ID), faint(pad("status", 9))+tint(t.Status, statusOf(&t.Summary)))
	p.field("", "workflow", line(t.Workflow)+when(t.Kind != "", " ("+line(string(t.Kind))+")"))
	p.field("", "fork of", t.Parent)
	p.field("", "child of", t.CalledBy)
	p.field("", "inputs", text.Head(compact(t.Inputs), excerptBytes))
	p.field("", "output", text.Head(compact(t.Output), excerptBytes))
	p.field("", "started", join(" ", date(t.CreatedAt), by(t.By)))
	p.field("", "updated", date(t.UpdatedAt))
	p.field("", "files", when(t.Workspace, "in a workspace of its own"))
	p.field("", "limits", limits(t.Kind, t.Limits))
	p.field("", "usage", usage(t.Usage))
	for _, h := range t.Hints {
		p.field("", "hint", h)
	}
	whole := "rondo show " + line(t.ID) + " --json"
	if t.Kind == schemas.KindScript {
		f := frame{width: math.MaxInt16, now: now()}
		if rows := f.steps(t, math.MaxInt); len(rows) > 0 {
			p.add("", bold("Steps")+faint(" (see one with: rondo show "+line(t.ID)+" --step N)"))
			p.add(rows...)
		}
		p.section("Log", strings.Join(t.Logs, "\n"))
		if t.Status == schemas.Completed {
			p.add("", bold("Result"))
			result := t.Result.Text
			if !strings.HasPrefix(string(t.Result.JSON), `"`) {
				result = indented(t.Result.JSON)
			}
			p.excerpt("  ", result, 5, whole)
		}
	} else {
		p.chain(t, whole)
	}
	if len(t.Notes) > 0 {
		p.add("", bold("Notes"))
	}
	for _, n := range t.Notes {
		p.add("  " + faint(join(", ", fmt.Sprintf("after round %d", n.Round), line(n.By))))
		p.excerpt("  │ ", n.Text, 1, whole)
	}
	p.section("Log", when(t.Kind != schemas.KindScript, strings.Join(t.Logs, "\n")))
	p.acts(t)
	p.add("")
	p.ending(t)
	p.print(w)
}

func limits(kind schemas.Kind, l schemas.Limits) string {
	return join(", ", when(kind != schemas.KindScript && l.MaxRounds > 0, count(l.MaxRounds, "round")),
		when(l.MaxAgents > 0, count(l.MaxAgents, "agent")), when(l.Concurrency > 0, fmt.Sprintf("%d at once", l.Concurrency)),
		when(l.Budget > 0, fmt.Sprintf("%d output tokens", l.Budget)), when(l.MaxCost > 0, dollars(l.MaxCost)),
		when(l.Attempts > 0, count(l.Attempts, "attempt")), when(l.TimeoutMs > 0, duration(l.TimeoutMs)+" a call"),
		when(l.DeadlineAt > 0, "until "+time.UnixMilli(l.DeadlineAt).Format(time.DateTime)))
}

// chain adds the rounds of a moderated thread.
func (p *page) chain(t *client.Thread, whole string) {
	decisions := decisionsByRound(t)
	if len(t.Messages) > 0 {
		p.add("", bold("START"))
		p.excerpt("  │ ", t.Messages[0].Content, 1, whole)
		p.decision(decisions[0])
	}
	members := membersOf(t)
	for i := range members[0] {
		st := &members[0][i]
		figures := join(" · ", cmp.Or(when(st.Status == client.StepWaiting && !st.Asks(), awaited(st, now())), when(st.Status != client.StepDone, string(st.Status))),
			progressOf(st, members[st.Number]), when(st.Child != "" && st.Status != client.StepWaiting, "thread "+line(st.Child)),
			by(st.By), line(st.Agent), took(st, now()), spent(st.Usage),
			when(st.Attempts > 1, count(st.Attempts, "attempt")), when(st.Deaths > 0, count(st.Deaths, "worker")+" died"),
			when(st.Status == client.StepRunning, line(st.Worker)))
		p.add("", join(" ", mark(st.Status), bold(fmt.Sprintf("#%d %s", st.Number, name(st))), faint(figures)))
		whole := fmt.Sprintf("rondo show %s --step %d", line(t.ID), st.Number)
		p.members(members[st.Number], shownMembers, whole)
		if st.Message <= 0 || st.Message >= len(t.Messages) {
			p.block("  │ ", strings.Join(latest(st.Output, excerptLines), "\n"))
			if !strings.Contains(t.Error, st.Error) {
				p.field("  ", "error", st.Error)
			}
			continue
		}
		m := t.Messages[st.Message]
		p.excerpt("  │ ", m.Content, 1, whole)
		if meta := compact(m.Meta); !blank(m.Meta) {
			p.hang("  "+faint("meta "), text.Head(meta, excerptBytes)+when(len(meta) > excerptBytes, " see all with: "+whole))
		}
		p.changes(st)
		p.decision(decisions[st.Message])
	}
}

// excerpt adds the beginning of a text, so many times the usual length, and the
// command that shows the rest.
func (p *page) excerpt(indent, s string, times int, whole string) {
	all := lines(text.Head(s, times*excerptBytes))
	shown := all[:min(len(all), times*excerptLines)]
	p.block(indent, strings.Join(shown, "\n"))
	if len(shown) < len(all) || len(s) > times*excerptBytes {
		p.add(indent + faint(fmt.Sprintf("… %s in all; see the whole with: %s", count(len(s), "byte"), whole)))
	}
}

// decision adds what the moderator answered, and why.
func (p *page) decision(d *client.Decision) {
	if d == nil {
		return
	}
	why := "chosen by the moderator function"
	if d.Route > 0 {
		why = fmt.Sprintf("route %d of %s", d.Route, role(d.From))
	}
	p.add("  → " + bold(choice(&d.Decision)) + faint(" ("+why+when(d.Caught != "", ", caught: "+line(string(d.Caught)))+")"))
	for _, condition := range d.Rejected {
		p.field("    ", "false", condition)
	}
	p.field("    ", "true", d.Condition)
	p.field("    ", "read", values(&d.Decision))
}

// Step prints one step with all that it was given and all that became of it.
func Step(w io.Writer, d *client.StepDetail) {
	var p page
	p.field("", "step", fmt.Sprint(d.Number))
	p.add(faint(pad("status", 9)) + tint(d.Status, line(string(d.Status))) + when(kept(&d.Step), " (kept from the parent thread)") + when(d.Stub, " (a stub)"))
	p.field("", "role", d.Role)
	p.field("", "agent", d.Agent)
	p.field("", "label", d.Label)
	p.field("", "phase", d.Phase)
	p.field("", "group", when(d.Group != 0, fmt.Sprintf("step %d", d.Group)))
	if d.Index != nil {
		p.field("", "item", fmt.Sprintf("%d: %s", *d.Index, compact(d.Item)))
	}
	p.field("", "thread", d.Child)
	p.field("", "event", d.Event)
	p.field("", "due", date(d.Due))
	p.field("", "opened", date(d.OpenedAt))
	p.field("", "usage", usage(d.Usage))
	p.field("", "branch", d.Branch)
	p.field("", "files", changed(d.Changes, schemas.MaxPaths))
	p.field("", "by", d.By)
	if n := len(d.History); n == 0 || d.History[n-1].Error != d.Error {
		p.field("", "error", d.Error)
	}
	p.field("", "retry", date(d.RetryAt))
	if d.Decision != nil {
		p.add("", bold("Chosen after "+role(d.Decision.From)))
		p.decision(d.Decision)
	}
	if d.Prompt != nil {
		p.section("Prompt", *d.Prompt)
	}
	if len(d.Members) > 0 {
		p.add("", bold("Members")+faint(" ("+progressOf(&d.Step, d.Members)+")"))
		p.members(d.Members, math.MaxInt, "")
	}
	p.section("Inputs", indentedOrNothing(d.Inputs))
	p.section("Options", indentedOrNothing(d.Options))
	p.section("Schema", indentedOrNothing(d.Schema))
	number := 1
	for _, a := range d.History {
		p.attempt(number, cmp.Or(when(a.Failure == schemas.FailureConflict, "failed in the merge"), line(string(a.Outcome)), "done"), &a)
		if a.Outcome.UsesAttempt() && !a.Fallback {
			number++
		}
	}
	if d.Status == client.StepRunning {
		p.attempt(number, "running", &schemas.Attempt{Worker: d.Worker, StartedAt: d.StartedAt, Output: d.Output})
	}
	if d.Result != nil {
		p.section("Result", cmp.Or(d.Result.Content, "(no text)"))
		p.section("Meta", indentedOrNothing(d.Result.Meta))
	}
	p.print(w)
}

func (p *page) attempt(number int, how string, a *schemas.Attempt) {
	p.add("", bold(fmt.Sprintf("Attempt %d: ", number))+tint(how, how))
	p.field("  ", "agent", join("; ", a.Agent, when(a.Fallback, "the step went to the next agent")))
	p.field("  ", "worker", a.Worker)
	p.field("  ", "started", date(a.StartedAt))
	p.field("  ", "ended", date(a.EndedAt)+when(min(a.StartedAt, a.EndedAt) > 0, ", after "+duration(a.EndedAt-a.StartedAt)))
	p.field("  ", "usage", usage(a.Usage))
	p.field("  ", "branch", a.Branch)
	if c := a.Change; c != nil {
		p.field("  ", "files", changed(&client.Changes{Count: c.Count, Paths: c.Paths, Discarded: true}, schemas.MaxPaths))
	}
	p.field("  ", "error", a.Error)
	p.field("  ", "log", strings.Join(a.Logs, "\n"))
	p.field("  ", "output", a.Output)
	p.field("  ", "refused", join("\n", a.RefusedContent.Text, when(a.RefusedMeta.Text != "", "meta "+a.RefusedMeta.Text)))
}

// acts adds who did what to a thread, if more was done than to start it.
func (p *page) acts(t *client.Thread) {
	if len(t.Acts) < 2 {
		return
	}
	p.add("", bold("Acts"))
	for _, a := range t.Acts {
		p.add("  " + faint(date(a.At)) + "  " + line(a.Act+when(a.Step > 0, fmt.Sprintf(" step %d", a.Step))+" by "+a.By))
	}
}

func by(name string) string { return when(name != "", "by "+line(name)) }
