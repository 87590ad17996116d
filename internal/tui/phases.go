package tui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// A group is the steps of one of a script's phases. Steps outside any have a
// group with no title.
type group struct {
	title string
	steps []*client.Step
	tally tally
	// current marks the phase that a running script has reached.
	current bool
}

// groups returns the phases in the order found. A call's own phase option makes
// a group too, which stands where its first step does.
func groups(t *client.Thread) []*group {
	var all []*group
	byTitle, place, found := map[string]*group{}, map[string]int{}, 0
	for i, title := range t.Phases {
		place[title] = i + 1
	}
	get := func(title string) *group {
		if byTitle[title] == nil {
			byTitle[title] = &group{title: title, tally: tally{}}
			all = append(all, byTitle[title])
		}
		return byTitle[title]
	}
	reach := func(n int) {
		for ; found < n; found++ {
			get(t.Phases[found]).current = found == len(t.Phases)-1 && t.Status == schemas.Running
		}
	}
	for i := range t.Steps {
		st := &t.Steps[i]
		reach(place[st.Phase])
		g := get(st.Phase)
		g.steps = append(g.steps, st)
		g.tally[st.Status]++
	}
	reach(len(t.Phases))
	return all
}

func (g *group) status() client.StepStatus {
	for _, status := range []client.StepStatus{client.StepRunning, client.StepWaiting, client.StepQueued, client.StepFailed, client.StepSkipped} {
		if g.tally[status] > 0 {
			return status
		}
	}
	if g.current && len(g.steps) == 0 {
		return client.StepRunning
	}
	return client.StepDone
}

// byUrgency is what a person wants to see first when not all fits.
var byUrgency = []client.StepStatus{
	client.StepWaiting, client.StepRunning, client.StepFailed, client.StepDone, client.StepSkipped, client.StepQueued,
}

func urgency(status client.StepStatus) int { return slices.Index(byUrgency, status) }

// phases draws a script's steps by phase, in so many lines at most.
func (f frame) phases(t *client.Thread, room int) []string {
	all := groups(t)
	titled := len(all) > 1 || len(all) == 1 && all[0].title != ""
	var rows []string
	if titled && len(all)+len(t.Steps) > room && len(all) > room/2 {
		n := len(all)
		all = pick(all, max(room/2-1, min(room, 1)))
		if len(all) < min(n, room) {
			rows = append(rows, f.faint("  … "+count(n-len(all), "other phase")))
		}
	}
	shown := choose(all, room-len(rows), titled)
	var steps []*client.Step
	for _, g := range all {
		steps = append(steps, shown[g]...)
	}
	columns, indent := f.measure(steps), "  "+when(titled, "  ")
	for _, g := range all {
		if titled {
			rows = append(rows, f.phase(g))
		}
		hidden := maps.Clone(g.tally)
		for _, st := range shown[g] {
			hidden[st.Status]--
			note := remark(st, f.now)
			if st.Status == client.StepRunning && !f.final {
				note = join(": ", append([]string{note}, latest(st.Output, 1)...)...)
			}
			rows = append(rows, f.step(indent, st, columns, note))
		}
		if n := len(shown[g]); 0 < n && n < len(g.steps) {
			rows = append(rows, f.faint(indent+"… and "+hidden.words(byUrgency...)))
		}
	}
	return rows[:min(len(rows), max(room, 0))]
}

func (f frame) phase(g *group) string {
	var total schemas.Usage
	for _, st := range g.steps {
		total = total.Plus(st.Usage)
	}
	counts := when(len(g.steps) > 0, fmt.Sprintf("%d/%d", g.tally[client.StepDone], len(g.steps)))
	title := fit(cmp.Or(line(g.title), "(no phase)"), max(f.width-6-len(counts), 6))
	return f.trail("  "+join(" ", f.mark(g.status()), f.bold(title), counts), g.tally.words(client.StepFailed, client.StepSkipped), total)
}

// choose returns the steps that get a line, most urgent first, leaving room for
// each group's title and for the line that counts the rest.
func choose(all []*group, room int, titled bool) map[*group][]*client.Step {
	type entry struct {
		*client.Step
		group *group
		rank  [2]int
	}
	var entries []entry
	var failures int
	failuresRoom := max(room/3, 1)
	for _, g := range all {
		if titled {
			room--
		}
		for _, st := range g.steps {
			e := entry{st, g, [2]int{2 * urgency(st.Status), st.Number}}
			switch {
			case st.Status == client.StepFailed:
				if failures++; failures <= failuresRoom { // Many running agents must not hide that some fail.
					e.rank[0] = 1
				}
			case st.Status == client.StepDone:
				e.rank[1] = -int(st.EndedAt)
			case st.Status == client.StepSkipped && st.Attempts > 0: // It was stopped as it ran.
				e.rank[0] = 2 * urgency(client.StepRunning)
			}
			entries = append(entries, e)
		}
	}
	whole := len(entries) <= room
	slices.SortStableFunc(entries, func(a, b entry) int { return slices.Compare(a.rank[:], b.rank[:]) })
	shown := map[*group][]*client.Step{}
	for _, e := range entries {
		cost, n := 1, len(shown[e.group])
		switch {
		case whole || len(e.group.steps) == 1:
		case n == 0:
			cost = 2
		case n == len(e.group.steps)-1:
			cost = 0
		}
		if cost <= room {
			room -= cost
			shown[e.group] = append(shown[e.group], e.Step)
		}
	}
	for _, steps := range shown {
		slices.SortFunc(steps, func(a, b *client.Step) int { return cmp.Compare(a.Number, b.Number) })
	}
	return shown
}

// pick returns the n most urgent groups in their order, preferring later ones.
func pick(all []*group, n int) []*group {
	ranked := slices.Clone(all)
	slices.Reverse(ranked)
	slices.SortStableFunc(ranked, func(a, b *group) int { return cmp.Compare(urgency(a.status()), urgency(b.status())) })
	ranked = ranked[:min(max(n, 0), len(ranked))]
	return slices.DeleteFunc(all, func(g *group) bool { return !slices.Contains(ranked, g) })
}
