package tui

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

const barWidth = 12

// bar draws a share of a whole, in eighths of a cell. Any share above zero shows.
func bar(part, whole float64) string {
	if part <= 0 || whole <= 0 {
		return ""
	}
	eighths := max(int(math.Round(part/whole*barWidth*8)), 1)
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

// Stats prints, for each workflow, a table of its roles and one of its routes.
func Stats(w io.Writer, stats *client.Stats) {
	var p page
	for i, flow := range stats.Workflows {
		var statuses []string
		for _, status := range slices.Sorted(maps.Keys(flow.Statuses)) {
			statuses = append(statuses, tint(status, fmt.Sprintf("%d %s", flow.Statuses[status], status)))
		}
		if i > 0 {
			p.add("")
		}
		p.add(bold(line(flow.Workflow))+"  "+join(" · ", count(flow.Threads, "thread")+": "+strings.Join(statuses, ", "), spent(flow.Usage)), "")
		p.roleStats(flow.Roles)
		p.routeStats(flow.Routes)
	}
	if stats.Threads == 0 {
		p.add("no threads")
	}
	p.print(w)
}

func (p *page) roleStats(roles []*client.RoleStats) {
	var longest, dearest float64
	for _, r := range roles {
		longest, dearest = max(longest, float64(r.TimeMs)), max(dearest, r.Usage.CostUSD)
	}
	rows := [][]string{{"ROLE", "RESULTS", "FAILURES", "MEAN", "TIME", "", "USAGE", ""}}
	for _, r := range roles {
		rows = append(rows, []string{
			fit(line(r.Role), nameWidth), strconv.Itoa(r.Results), strconv.Itoa(r.Failures), duration(r.TimeMs / int64(max(r.Results+r.Failures, 1))),
			duration(r.TimeMs), bar(float64(r.TimeMs), longest), spent(r.Usage), bar(r.Usage.CostUSD, dearest),
		})
	}
	p.table(rows, "no steps")
}

// routeStats draws each route's share of those that leave its role.
func (p *page) routeStats(routes []*client.RouteStats) {
	if len(routes) == 0 {
		return
	}
	total, place := map[string]int{}, map[string]int{}
	for i, r := range routes {
		total[r.From], place[r.From] = total[r.From]+r.Count, cmp.Or(place[r.From], i+1)
	}
	rows := [][]string{{"ROUTE", "TAKEN", "SHARE", "", "IF"}}
	for _, r := range slices.SortedStableFunc(slices.Values(routes), func(a, b *client.RouteStats) int {
		return cmp.Or(place[a.From]-place[b.From], a.Route-b.Route)
	}) {
		part, whole := float64(r.Count), float64(max(total[r.From], 1))
		rows = append(rows, []string{
			fit(role(r.From)+" → "+cmp.Or(role(r.To), "fail: "+line(r.Fail)), 48), strconv.Itoa(r.Count),
			fmt.Sprintf("%.0f%%", 100*part/whole), bar(part, whole), fit(line(r.Condition), 48),
		})
	}
	p.add("")
	p.table(rows, "")
}

// Hit prints a thread that a search has found.
func Hit(w io.Writer, s *client.Summary) {
	page{
		join("  ", line(s.ID), fit(line(s.Workflow), nameWidth), tint(s.Status, statusOf(s)), faint(duration(now()-s.UpdatedAt)+" ago")),
		"  " + line(s.Excerpt),
	}.print(w)
}

// Way words the roles that a thread went through, in order.
func Way(t *client.Thread) string {
	var roles []string
	for _, m := range t.Messages {
		roles = append(roles, role(m.Role))
	}
	if t.Status == schemas.Completed {
		roles = append(roles, "END")
	}
	return text.Ends(strings.Join(roles, " → "), 1<<10)
}
