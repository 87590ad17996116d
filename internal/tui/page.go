package tui

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Styles use only the terminal's own colours, which suit any background. Lip Gloss,
// and huh with it, are left out: importing it runs "tmux info" at each start in tmux.
func paint(style ansi.Style, s string) string { return when(s != "", style.Styled(s)) }
func bold(s string) string                    { return paint(ansi.Style{}.Bold(), s) }
func faint(s string) string                   { return paint(ansi.Style{}.Faint(), s) }

var colours = map[string]ansi.BasicColor{
	"completed": ansi.Green, "done": ansi.Green, "failed": ansi.Red, "permanent": ansi.Red, "running": ansi.Cyan,
	"waiting": ansi.Yellow, "paused": ansi.Yellow, "cancelled": ansi.Yellow,
}

// tint gives s the colour of a thread's or a step's status.
func tint[S ~string](status S, s string) string {
	if colour, ok := colours[string(status)]; ok {
		return paint(ansi.Style{}.ForegroundColor(colour), s)
	}
	return faint(s)
}

// isTerminal reports whether w is a terminal that can move its cursor.
func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(f.Fd())) && enableEscapes(f)
}

func inForeground(w io.Writer) bool { return isTerminal(w) && foreground(w.(*os.File)) }

func wantsColour(w io.Writer) bool { return os.Getenv("NO_COLOR") == "" && isTerminal(w) }

// size returns a terminal's columns and rows, or the usual ones if it has none.
func size(terminal io.Writer) (cols, rows int) {
	cols, rows, err := term.GetSize(int(terminal.(*os.File).Fd()))
	if err != nil || cols <= 0 || rows <= 0 {
		return 80, 24
	}
	return cols, rows
}

// write drops errors, since a reader that has left is no reason to stop a thread.
func write(w io.Writer, styled string) {
	if !wantsColour(w) {
		styled = ansi.Strip(styled)
	}
	_, _ = io.WriteString(w, styled)
}

// A page gathers styled lines, so that they are written at once. Whoever adds text
// from a role, a script or a file cleans it first.
type page []string

func (p page) print(w io.Writer) {
	if len(p) > 0 {
		write(w, strings.Join(p, "\n")+"\n")
	}
}

func (p *page) add(rows ...string) { *p = append(*p, rows...) }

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
		first = pad("", ansi.StringWidth(first))
	}
}

// field adds a named value, if there is one.
func (p *page) field(indent, name, value string) { p.hang(indent+faint(pad(name, 9)), value) }

// section adds a text under a title, if there is any.
func (p *page) section(title, s string) {
	if strings.TrimSpace(s) != "" {
		p.add("", bold(title))
		p.block("  ", s)
	}
}

// table adds rows in columns, under the first as their heading. If that is the only
// one, it adds the other text instead.
func (p *page) table(rows [][]string, otherwise string) {
	aligned := align(rows)
	aligned[0] = cmp.Or(when(len(rows) == 1, otherwise), faint(aligned[0]))
	p.add(aligned...)
}

// align lays cells out in columns. Package tabwriter would count the bytes of a
// style, and a wide character as one cell.
func align(rows [][]string) []string {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	aligned := make([]string, len(rows))
	for n, row := range rows {
		for i, cell := range row {
			aligned[n] += when(widths[i] > 0, pad(cell, widths[i]+2))
		}
		aligned[n] = strings.TrimRight(aligned[n], " ")
	}
	return aligned
}
