package tui

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// answerLines is how much of an answer a report shows, unless all is asked for.
const answerLines = 12

func cost(u schemas.Usage) string { return cmp.Or(spent(u), "nothing") }

// BacktestPlan says what a backtest is about to do.
func BacktestPlan(w io.Writer, b *client.Backtest, name string) {
	var p page
	if b.Kept > 0 {
		p.addf("keeping %s of an earlier backtest of this file; to run those again, add --fresh", count(b.Kept, "result"))
	}
	if b.Steps > 0 {
		p.addf("running %s of %s again, which cost %s last time", count(b.Steps, "step"), line(name), cost(b.RecordedUsage))
	}
	if b.WithoutFiles > 0 {
		p.addf("no workspace for %s: a program runs in this folder as it is now, and an agent may only read", count(b.WithoutFiles, "step"))
	}
	p.print(w)
}

// BacktestStep prints a line for a step that has been run.
func BacktestStep(w io.Writer, report *client.BacktestReport, r client.BacktestResult) {
	verdict := tint(client.StepDone, "same")
	if r.Differs {
		verdict = tint(client.StepFailed, "differs") + ": " + fit(role(r.Recorded.Next), 30) + " then, " + fit(role(r.Now.Next), 60) + " now"
	}
	page{join("  ", fmt.Sprintf("[%d/%d] %s round %d", report.Steps, report.Planned, r.ID, r.Round), verdict, faint(spent(r.Now.Usage)))}.print(w)
}

// Backtest prints the old and the new answer of each step that differs, side by side. With all,
// it prints every step, and the answers whole.
func Backtest(w io.Writer, report *client.BacktestReport, all bool) {
	width := 100
	if isTerminal(w) {
		width, _ = size(w)
	}
	column := max((width-5)/2, 20)
	var p page
	for _, r := range report.Results {
		if !r.Differs && !all {
			continue
		}
		p.add(bold(fmt.Sprintf("thread %s, round %d (step %d)", r.ID, r.Round, r.Step)) + when(!r.Differs, ": the same route"))
		then, now := answerColumn("recorded", r.Recorded, column, all), answerColumn("now", r.Now, column, all)
		for i := range max(len(then), len(now)) {
			p.add(strings.TrimRight("  "+pad(lineAt(then, i), column)+faint(" │ ")+lineAt(now, i), " "))
		}
		p.add("")
	}
	if n := len(report.Differ); n > 0 {
		p.addf("%d of %s would go another way", n, count(report.Steps, "step"))
	} else {
		p.addf("ran %s; none would go another way", count(report.Steps, "step"))
	}
	p.addf("cost then: %s; now: %s", cost(report.RecordedUsage), cost(report.Usage))
	p.print(w)
}

func lineAt(column []string, i int) string {
	if i < len(column) {
		return column[i]
	}
	return ""
}

func answerColumn(title string, a client.BacktestAnswer, width int, whole bool) []string {
	wrap := func(s string) []string {
		if s == "" {
			return nil
		}
		return strings.Split(ansi.Wrap(strings.Join(lines(s), "\n"), width, ""), "\n")
	}
	next, _, _ := strings.Cut(a.Next, ": ")
	rows := []string{bold(fit(title+" → "+role(next), width))}
	for _, row := range wrap(join(" · ", a.Why, spent(a.Usage))) {
		rows = append(rows, faint(row))
	}
	body := wrap(join("\n", a.Error, when(!blank(a.Meta), compact(a.Meta)), a.Content))
	if more := len(body) - answerLines; more > 1 && !whole {
		body = append(body[:answerLines], faint(fit(fmt.Sprintf("… %d more lines: --all", more), width)))
	}
	return append(rows, body...)
}
