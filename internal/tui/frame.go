package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

const (
	// tailLines is the most that a frame gives to a role's output or a script's log.
	tailLines = 6
	nameWidth = 40
)

// A frame draws a thread within a width and a height.
type frame struct {
	width, height int
	now           int64
	footer        string
	// final is for the frame that stays when following ends.
	final bool
	// open shows the members of groups, and keys says that a key does that.
	open, keys bool
}

func (f frame) draw(t *client.Thread) page {
	var foot page
	if t.Kind == schemas.KindScript {
		logs := last(t.Logs, min(tailLines, f.height/5))
		for i, l := range logs {
			if f.final && i == 0 && len(logs) < len(t.Logs) {
				l = "… " + count(len(t.Logs)-len(logs)+1, "earlier line") + ": rondo show " + t.ID
			}
			foot.add(faint("  │ " + line(l)))
		}
	} else if n := len(t.Steps); n > 0 && !f.final && t.Steps[n-1].Group == 0 {
		for _, l := range latest(t.Steps[n-1].Output, min(tailLines, f.height/3)) {
			foot.add(faint("    │ " + l))
		}
	}
	if !f.final {
		for _, hint := range t.Hints { // A hint ends with a command, so it is wrapped and not cut.
			for l := range strings.SplitSeq(ansi.Wrap(line(hint), max(f.width-3, 1), ""), "\n") {
				foot.add("  " + tint(schemas.Waiting, l))
			}
		}
		grouped := f.keys && slices.ContainsFunc(t.Steps, func(st client.Step) bool { return st.Group != 0 })
		foot.add(faint(join(" · ", f.footer, when(grouped, "Enter "+cmp.Or(when(f.open, "closes"), "opens")+" the groups"))))
	}
	foot = last(foot, f.height*2/3)
	rows := slices.Concat(page{f.heading(t)}, f.steps(t, f.height-1-len(foot)), foot)
	for i, row := range rows {
		rows[i] = fit(row, f.width-1) // Some terminals wrap at the last column.
	}
	return rows
}

func (f frame) heading(t *client.Thread) string {
	begun := 0
	for i := range t.Steps {
		if st := &t.Steps[i]; st.Group == 0 && !st.Finally {
			begun++
		}
	}
	state := fmt.Sprintf("round %d/%d", min(max(begun, t.Round), max(t.MaxRounds, t.Round)), t.MaxRounds)
	if t.Kind == schemas.KindScript {
		n := tallyOf(t.Steps)
		state = join(", ", fmt.Sprintf("%d/%d done", n[client.StepDone], len(t.Steps)), n.words(client.StepFailed, client.StepSkipped))
	}
	until := t.UpdatedAt
	if t.Status == schemas.Running {
		until = f.now
	}
	return fmt.Sprintf("%s %s (%s)  %s", tint(t.Status, "◆"), bold(f.short(line(t.Workflow))), state,
		faint(join(" · ", duration(until-t.CreatedAt), spent(t.Usage))))
}

func (f frame) short(name string) string { return fit(name, min(nameWidth, f.width*2/5)) }

// byUrgency is what a person wants to see first when not all fits.
var byUrgency = []client.StepStatus{
	client.StepWaiting, client.StepRunning, client.StepFailed, client.StepDone, client.StepSkipped, client.StepQueued,
}

// A row is a step or a phase's heading. Those of the lowest rank get a line.
type row struct {
	step    *client.Step
	heading string
	depth   int // among groups
	place   int
	rank    []int
}

// steps draws the steps under their phases, in so many lines at most.
func (f frame) steps(t *client.Thread, room int) page {
	members := membersOf(t)
	rows, out := f.rows(t, members, room), page{}
	indent := "  " + when(len(rows) > 0 && rows[0].step == nil, "  ")
	if len(rows) > room && room > 0 {
		slices.SortStableFunc(rows, func(a, b row) int { return slices.Compare(a.rank, b.rank) })
		hidden := tally{}
		for _, r := range rows[room-1:] {
			if r.step != nil {
				hidden[r.step.Status]++
			}
		}
		out.add(faint("  … not shown: " + cmp.Or(hidden.words(byUrgency...), "phases with no steps")))
	}
	rows = rows[:max(min(len(rows), room-len(out)), 0)]
	slices.SortFunc(rows, func(a, b row) int { return a.place - b.place })
	cells, decisions := make([][]string, len(rows)), decisionsByRound(t)
	for i, r := range rows {
		if r.step != nil {
			cells[i] = f.cells(t, r.step, decisions[r.step.Message], members[r.step.Number])
			cells[i][0] = strings.Repeat("  ", r.depth) + cells[i][0]
		}
	}
	for i, aligned := range align(cells) {
		out.add(cmp.Or(rows[i].heading, indent+aligned))
	}
	return out
}

// rows ranks each heading and group no lower than its steps, so no step is shown without it.
func (f frame) rows(t *client.Thread, members map[int][]client.Step, room int) (rows []row) {
	titles, steps := phases(t)
	failures := 0
	var add func(steps []client.Step, under, depth int)
	add = func(steps []client.Step, under, depth int) {
		for i := range steps {
			st, at := &steps[i], len(rows)
			rank := []int{slices.Index(byUrgency, st.Status), st.Number}
			switch {
			case st.Status == client.StepDone && t.Kind == schemas.KindScript:
				rank[1] = -st.Message
			case st.Status == client.StepDone:
				rank[1] = -st.Number
			case st.Status == client.StepFailed && failures < room/3: // Many running agents must not hide that some fail.
				rank[0], failures = 0, failures+1
			case st.Status == client.StepSkipped && st.Attempts > 0: // It was stopped as it ran.
				rank[0] = slices.Index(byUrgency, client.StepRunning)
			}
			if rows = append(rows, row{step: st, depth: depth, place: at, rank: rank}); f.open && st.Number != 0 {
				add(members[st.Number], at, depth+1)
			}
			if under >= 0 && slices.Compare(rows[at].rank, rows[under].rank) < 0 {
				rows[under].rank = rows[at].rank
			}
		}
	}
	for _, title := range titles {
		first := -1
		if len(titles) > 1 || title != "" {
			first = len(rows)
			rows = append(rows, row{heading: f.phase(title, steps[title]), place: first, rank: []int{slices.Index(byUrgency, client.StepFailed), -first}})
		}
		add(steps[title], first, 0)
	}
	return rows
}

// phases returns the titles in order, and each one's steps. A call's own phase
// option, or no phase, makes a title too, which stands where its first step does.
func phases(t *client.Thread) (titles []string, steps map[string][]client.Step) {
	steps = map[string][]client.Step{}
	add := func(some ...string) {
		for _, title := range some {
			if _, known := steps[title]; !known {
				titles, steps[title] = append(titles, title), nil
			}
		}
	}
	for _, st := range t.Steps {
		if st.Group != 0 {
			continue
		}
		if len(steps[st.Phase]) == 0 {
			add(t.Phases[:slices.Index(t.Phases, st.Phase)+1]...)
			add(st.Phase)
		}
		steps[st.Phase] = append(steps[st.Phase], st)
	}
	add(t.Phases...)
	return titles, steps
}

func (f frame) phase(title string, steps []client.Step) string {
	var total schemas.Usage
	for i := range steps {
		total = total.Plus(steps[i].Usage)
	}
	n, sign := tallyOf(steps), faint("·")
	for _, status := range []client.StepStatus{client.StepDone, client.StepSkipped, client.StepFailed, client.StepQueued, client.StepWaiting, client.StepRunning} {
		sign = cmp.Or(when(n[status] > 0, mark(status)), sign)
	}
	counts := when(len(steps) > 0, fmt.Sprintf("%d/%d", n[client.StepDone], len(steps)))
	return "  " + join("  ", join(" ", sign, bold(f.short(cmp.Or(line(title), "(no phase)"))), counts),
		faint(join(" · ", n.words(client.StepFailed, client.StepSkipped), spent(total))))
}

// cells returns the parts of a step's line. After is the decision that followed it.
func (f frame) cells(t *client.Thread, st *client.Step, after *client.Decision, members []client.Step) []string {
	note := remark(st, f.now)
	switch {
	case after != nil && st.Message > 0:
		note = join("  ", briefly(&after.Decision), when(st.Status == client.StepFailed, tint(st.Status, "caught")), faint(note))
	case st.IsGroup() && st.Status == client.StepFailed && len(members) > 0 && f.open:
		note = "" // Its members say why.
	case st.Status == client.StepFailed || st.Status == client.StepWaiting:
		note = tint(st.Status, note)
	default:
		output := when((t.Kind == schemas.KindScript || st.Group != 0) && st.Status == client.StepRunning && !f.final, st.Output)
		note = faint(join(": ", append([]string{note}, latest(output, 1)...)...))
	}
	note = join(" ", faint(progressOf(st, members)), note)
	number := pad("#"+strconv.Itoa(st.Number), 1+len(strconv.Itoa(len(t.Steps))))
	return []string{join(" ", faint(number), stepMark(st), f.short(name(st))), faint(took(st, f.now)), faint(when(f.width >= 70, spent(st.Usage))), note}
}
