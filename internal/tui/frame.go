package tui

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// The most lines that a frame gives to a role's output and to a script's log, and
// the most cells to a column of names.
const (
	outputLines = 6
	logLines    = 5
	nameWidth   = 40
)

// A frame draws a thread within a width and a height.
type frame struct {
	palette
	width, height int
	now           int64
	footer        string
	// final is for the frame that stays when following ends.
	final bool
}

func (f frame) draw(t *client.Thread) []string {
	f.height = max(f.height, 1)
	var foot []string
	for _, h := range t.Hints {
		// A hint ends with a command, so it is wrapped and not cut.
		for l := range strings.SplitSeq(ansi.Wrap(line(h), max(f.width-3, 1), ""), "\n") {
			foot = append(foot, "  "+f.tint("waiting", l))
		}
	}
	if foot = foot[:min(len(foot), f.height/2)]; f.final {
		foot = nil
	} else if f.footer != "" && f.height > 4 {
		foot = append(foot, f.faint(f.footer))
	}
	rows, room := []string{f.heading(t)}, f.height-1-len(foot)
	if t.Kind == schemas.KindScript {
		logs := last(t.Logs, min(logLines, room/4))
		rows = append(rows, f.phases(t, room-len(logs))...)
		for i, l := range logs {
			if f.final && i == 0 && len(logs) < len(t.Logs) {
				l = "… " + count(len(t.Logs)-len(logs)+1, "earlier line") + ": rondo show " + t.ID
			}
			rows = append(rows, f.faint("  │ "+line(l)))
		}
	} else {
		rows = append(rows, f.rounds(t, room)...)
	}
	rows = append(rows, foot...)
	for i, row := range rows {
		rows[i] = fit(row, max(f.width-1, 1)) // Some terminals wrap at the last column.
	}
	return rows
}

func (f frame) heading(t *client.Thread) string {
	state := fmt.Sprintf("(round %d/%d)", min(max(len(t.Steps), t.Round), max(t.MaxRounds, t.Round)), t.MaxRounds)
	if t.Kind == schemas.KindScript {
		n := tallyOf(t.Steps)
		state = "(" + join(", ", fmt.Sprintf("%d/%d done", n[client.StepDone], len(t.Steps)), when(f.width >= 60, n.words(client.StepFailed, client.StepSkipped))) + ")"
	}
	until := t.UpdatedAt
	if t.Status == schemas.Running {
		until = f.now
	}
	title := fit(line(t.Workflow), max(f.width-4-len(state), 8))
	return f.trail(join(" ", f.tint(string(t.Status), "◆"), f.bold(title), state), duration(until-t.CreatedAt), t.Usage)
}

// trail adds a fact and usage to a line, as far as they fit whole.
func (f frame) trail(row, fact string, u schemas.Usage) string {
	cost := schemas.Usage{CostUSD: u.CostUSD}
	for _, tail := range []string{join(" · ", fact, spent(u)), join(" · ", fact, spent(cost)), fact} {
		if tail != "" && width(row)+2+width(tail) < f.width {
			return row + "  " + f.faint(tail)
		}
	}
	return row
}

// rounds draws the latest rounds of a moderated thread in so many lines at most.
func (f frame) rounds(t *client.Thread, room int) []string {
	var output []string
	if n := len(t.Steps); n > 0 && !f.final {
		output = latest(t.Steps[n-1].Output, min(outputLines, max(room/2, room-n)))
	}
	var rows []string
	shown := last(t.Steps, room-len(output))
	if len(shown) < len(t.Steps) && len(shown) > 1 {
		shown = shown[1:]
		rows = append(rows, f.faint("  … "+count(len(t.Steps)-len(shown), "earlier round")))
	}
	steps := make([]*client.Step, len(shown))
	for i := range shown {
		steps[i] = &shown[i]
	}
	columns, decisions := f.measure(steps), decisionsByRound(t)
	for _, st := range steps {
		note := remark(st, f.now)
		if d := decisions[st.Message]; d != nil && st.Message > 0 {
			note = briefly(&d.Decision)
		}
		rows = append(rows, f.step("  ", st, columns, note))
	}
	for _, l := range output {
		rows = append(rows, f.faint("    │ "+l))
	}
	return rows
}

// columns are the widths of steps' numbers, names, times and usage.
type columns struct{ number, name, time, spent int }

func (f frame) measure(steps []*client.Step) (c columns) {
	for _, st := range steps {
		c.number = max(c.number, len(strconv.Itoa(st.Number)))
		c.name = max(c.name, width(name(st)))
		c.time = max(c.time, len(took(st, f.now)))
		c.spent = max(c.spent, width(spent(st.Usage)))
	}
	// On a narrow terminal usage goes first; then names are cut, to keep the time.
	room := f.width - 1 - len("    # x ") - c.number - (c.time + 2)
	if c.name = min(c.name, nameWidth, max(room, 10)); c.name+2+c.spent > room-10 {
		c.spent = 0
	}
	return c
}

// step draws one line: the number, the mark, the name, what it took, and a note.
func (f frame) step(indent string, st *client.Step, c columns, note string) string {
	figures := join("  ", fmt.Sprintf("%*s", c.time, took(st, f.now)), when(c.spent > 0 && (st.Status == client.StepDone || !st.Usage.IsZero()), pad(spent(st.Usage), c.spent)))
	switch st.Status {
	case client.StepFailed, client.StepWaiting:
		note = f.tint(string(st.Status), note)
	case client.StepDone:
	default:
		note = f.faint(note)
	}
	if note == "" {
		figures = strings.TrimRight(figures, " ")
	}
	row := join("  ", pad(fit(name(st), c.name), c.name), f.faint(figures), note)
	return strings.TrimRight(indent+f.faint(pad("#"+strconv.Itoa(st.Number), c.number+1))+" "+f.mark(st.Status)+" "+row, " ")
}
