package tui

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// List prints threads as a table.
func List(w io.Writer, threads []client.Summary) {
	if len(threads) == 0 {
		fmt.Fprintln(w, "no threads")
		return
	}
	p := newPage(w)
	rows := [][]string{{"ID", "WORKFLOW", "STATUS", "ROUND", "UPDATED", "USAGE"}}
	for i := range threads {
		s := &threads[i]
		rows = append(rows, []string{
			line(s.ID), fit(line(s.Workflow), nameWidth), p.tint(string(s.Status), statusOf(s)),
			strconv.Itoa(s.Round), ago(now() - s.UpdatedAt), spent(s.Usage),
		})
	}
	p.table(rows)
	p.flush(w)
}

func ago(ms int64) string {
	switch s := max(ms, 0) / 1000; {
	case s < 60:
		return fmt.Sprintf("%ds ago", s)
	case s < 3600:
		return fmt.Sprintf("%dm ago", s/60)
	case s < 48*3600:
		return fmt.Sprintf("%dh ago", s/3600)
	default:
		return fmt.Sprintf("%dd ago", s/86400)
	}
}

// Services prints who is on the bus, and what waits for them.
func Services(w io.Writer, s *client.Services) {
	p := newPage(w)
	const scripts = "(scripts)"
	if len(s.Moderators) == 0 {
		p.add("no moderator is running; start one with: rondo serve, or rondo moderator")
	} else {
		rows := [][]string{{"MODERATOR", "HOSTS"}}
		for _, m := range s.Moderators {
			hosts := "files and scripts"
			if m.Inbox != schemas.SharedInbox {
				hosts = "the Go workflow " + line(schemas.Unescape(m.Inbox))
			}
			rows = append(rows, []string{line(m.ID), hosts})
		}
		p.table(rows)
	}
	p.add("")
	if len(s.Workers) == 0 {
		p.add("no worker answers (a minimal one never does); start one with: rondo worker FILE, or rondo worker --agent SPEC")
	} else {
		rows := [][]string{{"WORKER", "WORKFLOW", "BUSY", "ROLES"}}
		for _, k := range s.Workers {
			workflow := scripts
			if k.Queue != schemas.ScriptQueue {
				workflow = line(schemas.Unescape(k.Queue))
			}
			busy := strconv.Itoa(k.Busy) + when(k.Concurrency > 0, "/"+strconv.Itoa(k.Concurrency))
			rows = append(rows, []string{line(k.ID), workflow, busy, line(strings.Join(k.Roles, ", "))})
		}
		p.table(rows)
	}
	if len(s.Queues) > 0 {
		rows := [][]string{{"WORKFLOW", "ROLE", "WORKERS", "RUNNING", "WAITING", "LONGEST WAIT"}}
		for _, q := range s.Queues {
			workers := strconv.Itoa(len(q.Workers))
			if len(q.Workers) == 0 {
				workers = p.tint("waiting", workers)
			}
			rows = append(rows, []string{
				cmp.Or(line(q.Workflow), scripts), line(q.Role), workers,
				strconv.Itoa(q.Running), strconv.Itoa(q.Waiting), when(q.Waiting > 0, duration(q.OldestMs)),
			})
		}
		p.add("")
		p.table(rows)
	}
	p.flush(w)
}

// Events prints a thread's log, one line for each event.
func Events(w io.Writer, records []schemas.Record) {
	p := newPage(w)
	for _, rec := range records {
		at := p.faint(time.UnixMilli(rec.Time).In(zone).Format(time.DateTime + ".000"))
		for i := range rec.Events {
			e := &rec.Events[i]
			p.add(strings.TrimRight(at+"  "+p.bold(pad(line(string(e.Type)), 16))+" "+details(e, rec.Time), " "))
		}
		p.flush(w)
	}
}

// details words whichever fields an event has, so that a kind of event from a
// later version still shows.
func details(e *schemas.Event, at int64) string {
	parts := []string{
		when(e.Step > 0, fmt.Sprintf("step %d", e.Step)), when(e.Dispatch > 0, fmt.Sprintf("dispatch %d", e.Dispatch)),
		when(e.Timer > 0, fmt.Sprintf("timer %d", e.Timer)), when(e.Due > 0, "due in "+duration(e.Due-at)), line(e.Text),
	}
	var kind schemas.Kind
	if s := e.Start; s != nil {
		kind = s.Kind
		parts = append(parts, line(s.Workflow+" ("+string(s.Kind)+")"), line(s.Source.Path), when(s.Parent != "", "fork of "+line(s.Parent)))
	}
	if l := e.Limits; l != nil {
		if l.MaxAgents > 0 {
			kind = schemas.KindScript
		}
		parts = append(parts, limits(kind, *l))
	}
	if d := e.Decision; d != nil {
		parts = append(parts, briefly(d), when(d.Route > 0, fmt.Sprintf("route %d", d.Route)))
	}
	if c := e.Call; c != nil {
		parts = append(parts, line(c.Role), line(c.Label), when(c.Phase != "", "phase "+line(c.Phase)), glimpse(c.Prompt))
	}
	if a := e.Attempt; a != nil {
		parts = append(parts, when(a.Outcome != schemas.OutcomeDone, outcome(a.Outcome)), when(a.Worker != "", "on "+line(a.Worker)),
			when(a.StartedAt > 0 && a.EndedAt > 0, duration(a.EndedAt-a.StartedAt)), spent(a.Usage), line(a.Error))
	}
	if m := e.Message; m != nil {
		parts = append(parts, when(e.Start == nil, role(m.Role)), glimpse(m.Content), when(e.Start == nil && m.Meta.Text != "{}", glimpse(m.Meta)))
	}
	if k := e.Kept; k != nil {
		parts = append(parts, glimpse(k.Content), glimpse(k.Meta))
	}
	if s := e.Source; s != nil {
		parts = append(parts, line(s.Path), line(s.Error))
	}
	if s := e.Stop; s != nil {
		parts = append(parts, statusOf(&client.Summary{Status: s.Status, Reason: s.Reason}), line(s.Error), glimpse(s.Result))
	}
	return join(" · ", parts...)
}

// glimpse returns the beginning of a Blob, or the size of one that is stored apart.
func glimpse(b schemas.Blob) string {
	if b.Text == "" && b.Size > 0 {
		return fmt.Sprintf("(%d bytes)", b.Size)
	}
	return fit(line(b.Text), 60)
}
