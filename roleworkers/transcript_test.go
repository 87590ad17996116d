package roleworkers

import (
	"bytes"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/schemas"
)

func TestOutputIsNotSplitWithinACharacter(t *testing.T) {
	var tr transcript
	const output = "né 🍊!"
	for _, b := range []byte(output) {
		_, _ = tr.Write([]byte{b})
		tr.soFar()
	}
	var got string
	for line := range bytes.Lines(tr.lines) {
		got += gjson.GetBytes(line, "text").Str
	}
	if got != output {
		t.Errorf("got %q", got)
	}
}

func TestATranscriptSaysThatItHasReachedItsLimit(t *testing.T) {
	tr := transcript{size: schemas.MaxTranscript - 10_000}
	for range 5 {
		tr.record(schemas.Entry{Type: schemas.EntryText, Text: strings.Repeat("x", 4000)})
	}
	if lines := strings.Split(string(tr.lines), "\n"); len(lines) != 4 || !strings.Contains(lines[2], "limit of 64 MiB") || tr.size > schemas.MaxTranscript {
		t.Errorf("got %d bytes in %.80q", tr.size, lines)
	}
}
