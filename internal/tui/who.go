package tui

import (
	"fmt"
	"io"

	"github.com/rondo/rondo/client"
)

// Tokens prints named tokens as a table.
func Tokens(w io.Writer, tokens []client.Token) {
	var p page
	rows := [][]string{{"NAME", "CAN", "CREATED", "BY"}}
	for _, t := range tokens {
		rows = append(rows, []string{line(t.Name), line(string(t.Can)), date(t.CreatedAt), line(t.By)})
	}
	p.table(rows, "no tokens; make one with: rondo token add NAME --can read")
	p.print(w)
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
