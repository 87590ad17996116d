package tui

import (
	"fmt"
	"slices"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// shownMembers is how many of a group's members the page of a thread lists.
const shownMembers = 20

// membersOf returns the members of each group, by its step. Other steps are under 0.
func membersOf(t *client.Thread) map[int][]client.Step {
	if !slices.ContainsFunc(t.Steps, func(st client.Step) bool { return st.Group != 0 }) {
		return map[int][]client.Step{0: t.Steps}
	}
	members := map[int][]client.Step{}
	for _, st := range t.Steps {
		members[st.Group] = append(members[st.Group], st)
	}
	return members
}

// progressOf words how far a group has come.
func progressOf(group *client.Step, members []client.Step) string {
	if !group.IsGroup() || kept(group) {
		return ""
	}
	n := tallyOf(members)
	return join(", ", fmt.Sprintf("%d/%d done", n[client.StepDone], group.Count), n.words(client.StepRunning, client.StepWaiting, client.StepFailed))
}

// awaited words what a waiting step waits for.
func awaited(st *client.Step, now int64) string {
	left := when(st.Due > now, duration(st.Due-now))
	switch {
	case st.Kind == schemas.RoleSleep:
		return "sleeps" + when(left != "", " for another "+left)
	case st.AwaitsEvent():
		return "waits for the event " + line(st.Event) + when(left != "", ", for another "+left)
	case st.Asks():
		return "waits for an answer" + when(left != "", ", for another "+left)
	case st.Child != "":
		return "waits in thread " + line(st.Child)
	}
	return ""
}

// members lists a group's members under it. Of more than most, it lists the most urgent.
func (p *page) members(members []client.Step, most int, whole string) {
	shown := slices.Clone(members)
	slices.SortStableFunc(shown, func(a, b client.Step) int {
		return slices.Index(byUrgency, a.Status) - slices.Index(byUrgency, b.Status)
	})
	shown = shown[:min(len(shown), most)]
	slices.SortFunc(shown, func(a, b client.Step) int { return a.Number - b.Number })
	cells := make([][]string, len(shown))
	for i := range shown {
		st := &shown[i]
		cells[i] = []string{
			join(" ", stepMark(st), fmt.Sprintf("#%d", st.Number), name(st)), faint(took(st, now())), faint(spent(st.Usage)),
			fit(join(" · ", when(st.Status != client.StepWaiting && st.Child != "", "thread "+line(st.Child)), remark(st, now())), 3*nameWidth),
		}
	}
	for _, row := range align(cells) {
		p.add("  " + row)
	}
	if len(shown) < len(members) {
		p.add("  " + faint(fmt.Sprintf("… and %d more; see all with: %s", len(members)-len(shown), whole)))
	}
}

// membersFirst returns steps in the order in which they can end: a group after its members.
func membersFirst(steps []client.Step) []*client.Step {
	var order, groups []*client.Step
	endGroups := func() {
		slices.Reverse(groups)
		order, groups = append(order, groups...), nil
	}
	for i := range steps {
		st := &steps[i]
		if st.Group == 0 {
			endGroups()
		}
		if st.IsGroup() {
			groups = append(groups, st)
		} else {
			order = append(order, st)
		}
	}
	endGroups()
	return order
}
