package tui

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// A Transcript prints the entries of a step's transcript, whole, as they come.
type Transcript struct {
	Out io.Writer

	run     int
	last    schemas.EntryType
	midLine bool
	tools   map[string]string // by the ID of a call
}

// Print prints the next entries.
func (t *Transcript) Print(entries []client.TranscriptEntry) {
	for _, e := range entries {
		var p page
		if e.Run != t.run {
			if t.run, t.last, t.tools = e.Run, "", map[string]string{}; e.Run > 1 {
				p.add("", bold(fmt.Sprintf("Run %d of this step", e.Run)))
			}
		}
		if e.Type != schemas.EntryOutput || t.last != e.Type {
			t.EndLine()
			p.add(faint(time.UnixMilli(e.Time).Format(time.TimeOnly)) + " " + t.title(&e.Entry))
		}
		if t.last = e.Type; e.Type != schemas.EntryOutput {
			p.block("  ", e.Text)
		}
		if p.print(t.Out); e.Type == schemas.EntryOutput { // A piece may end in the middle of a line.
			write(t.Out, Clean(e.Text))
			t.midLine = !strings.HasSuffix(e.Text, "\n")
		}
	}
}

// EndLine ends a line of output that the role left open.
func (t *Transcript) EndLine() {
	write(t.Out, when(t.midLine, "\n"))
	t.midLine = false
}

func (t *Transcript) title(e *schemas.Entry) string {
	failed := when(e.Failed, tint("failed", "failed"))
	switch e.Type {
	case schemas.EntryPrompt:
		return bold("prompt for " + line(e.Name))
	case schemas.EntryText:
		return bold("said")
	case schemas.EntryToolCall:
		t.tools[e.ID] = line(e.Name)
		return bold("> " + line(e.Name))
	case schemas.EntryToolResult:
		return join(" ", bold("< "+t.tools[e.ID]), failed)
	case schemas.EntryModelCall:
		return join(" ", faint(join(" · ", "model call", line(e.Name), when(e.StartedAt > 0, duration(e.Time-e.StartedAt)), usage(e.Usage))), failed)
	}
	return bold(line(string(e.Type)))
}
