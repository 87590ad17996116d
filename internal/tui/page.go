package tui

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
)

// A palette colours text, or when false leaves it be. It has only the terminal's
// own colours, which suit any background. Lip Gloss is left out because merely
// importing it runs "tmux info" at the start of every command inside tmux.
type palette bool

func (p palette) paint(style ansi.Style, s string) string {
	if !p || s == "" {
		return s
	}
	return style.Styled(s)
}

func (p palette) bold(s string) string  { return p.paint(ansi.Style{}.Bold(), s) }
func (p palette) faint(s string) string { return p.paint(ansi.Style{}.Faint(), s) }

// tint gives s the colour of a thread's or a step's status.
func (p palette) tint(status, s string) string {
	switch status {
	case "completed", "done":
		return p.paint(ansi.Style{}.ForegroundColor(ansi.Green), s)
	case "failed":
		return p.paint(ansi.Style{}.ForegroundColor(ansi.Red), s)
	case "running":
		return p.paint(ansi.Style{}.ForegroundColor(ansi.Cyan), s)
	case "waiting", "paused", "cancelled":
		return p.paint(ansi.Style{}.ForegroundColor(ansi.Yellow), s)
	}
	return p.faint(s)
}

// terminal returns w's file if it is a terminal that can move its cursor.
func terminal(w any) *os.File {
	if f, ok := w.(*os.File); ok && f != nil && os.Getenv("TERM") != "dumb" && term.IsTerminal(f.Fd()) && prepare(f) {
		return f
	}
	return nil
}

func paletteFor(w io.Writer) palette {
	return palette(os.Getenv("NO_COLOR") == "" && terminal(w) != nil)
}

// A page gathers lines, so that they are written at once. Whoever adds text from
// a role, a script or a file cleans it first.
type page struct {
	palette
	rows []string
}

func newPage(w io.Writer) *page { return &page{palette: paletteFor(w)} }

func (p *page) add(rows ...string) { p.rows = append(p.rows, rows...) }

func (p *page) addf(format string, args ...any) { p.add(fmt.Sprintf(format, args...)) }

// block adds any text, cleaned, with indent before each line.
func (p *page) block(indent, s string) {
	for _, l := range lines(s) {
		p.add(strings.TrimRight(indent+l, " "))
	}
}

// hang adds any text, cleaned, after first; later lines stand under it.
func (p *page) hang(first, s string) {
	for _, l := range lines(s) {
		p.add(strings.TrimRight(first+l, " "))
		first = pad("", width(first))
	}
}

// field adds a named value, if there is one.
func (p *page) field(indent, name, value string) { p.hang(indent+p.faint(pad(name, 9)), value) }

// section adds a text under a title, if there is any.
func (p *page) section(title, s string) {
	if strings.TrimSpace(s) != "" {
		p.add("", p.bold(title))
		p.block("  ", s)
	}
}

// table adds rows in columns, under the first as their heading.
func (p *page) table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	for n, row := range rows {
		var b strings.Builder
		for i, cell := range row {
			b.WriteString(pad(cell, widths[i]+2))
		}
		l := strings.TrimRight(b.String(), " ")
		if n == 0 {
			l = p.faint(l)
		}
		p.add(l)
	}
}

// flush writes the lines and forgets them. A reader that has left is no reason
// to stop a thread, so errors are dropped.
func (p *page) flush(w io.Writer) {
	if len(p.rows) > 0 {
		_, _ = io.WriteString(w, strings.Join(p.rows, "\n")+"\n")
	}
	p.rows = nil
}
