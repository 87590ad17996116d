package tui

import (
	"cmp"
	"io"
	"time"

	"github.com/rondo/rondo/client"
)

// Workflows prints the registered workflows, with their triggers and notices.
func Workflows(w io.Writer, all []client.Registration) {
	var p page
	for i := range all {
		if i > 0 {
			p.add("")
		}
		p.registration(&all[i])
	}
	if len(all) == 0 {
		p.add("no workflow is registered; add one with: rondo register FILE")
	}
	p.print(w)
}

// Workflow prints one registered workflow, with its versions too.
func Workflow(w io.Writer, r client.Registration) {
	var p page
	p.registration(&r)
	if len(r.Versions) > 1 {
		rows := [][]string{{"VERSION", "REGISTERED", "BY"}}
		for _, v := range r.Versions {
			rows = append(rows, []string{line(v.Version), date(v.RegisteredAt), line(v.By)})
		}
		p.add("")
		p.table(rows, "")
	}
	p.print(w)
}

func (p *page) registration(r *client.Registration) {
	p.add(bold(line(r.Name)) + " " + faint(line(join(", ", string(r.Kind), "version "+r.Version, "registered "+date(r.RegisteredAt)+" by "+r.By))))
	p.field("  ", "error", r.Error)
	p.field("  ", "limits", join(", ", limits(r.Kind, r.Limits), when(r.Limits.DeadlineMs > 0, "within "+duration(r.Limits.DeadlineMs))))
	for _, t := range r.Triggers {
		zone, err := time.LoadLocation(t.Timezone)
		if err != nil {
			zone = time.UTC
		}
		at := func(ms int64) string { return time.UnixMilli(ms).In(zone).Format(time.DateTime + " MST") }
		if t.Kind == "cron" {
			p.field("  ", "cron", join(", ", t.Cron, t.Timezone, when(t.Overlap, "may overlap")))
			p.field("    ", "next", at(t.Next)+when(now()-t.Next > 10_000, " (overdue: is a moderator running?)"))
		} else {
			p.field("  ", "webhook", join(", ", t.Webhook, "POST "+t.Path, when(t.If != "", "if "+t.If)))
		}
		last := "never"
		if f := t.Last; f != nil {
			last = join(", ", at(f.At), when(f.Thread != "", "started "+f.Thread), when(f.Skipped != "", "skipped: "+f.Skipped),
				when(f.Error != "", "failed: "+f.Error), when(f.Missed, "after earlier times were missed while no moderator ran"))
		}
		p.field("    ", "last", last)
	}
	for _, n := range r.Notify {
		statuses := ""
		for _, status := range n.When {
			statuses = join(", ", statuses, string(status))
		}
		p.field("  ", "notify", n.To+" "+cmp.Or(when(statuses != "", "when "+statuses), "for older versions"))
		p.field("    ", "last", date(n.SentAt))
		p.field("    ", "unsent", when(n.Pending > 0, join(": ", count(n.Pending, "notice"), n.Error)))
	}
}
