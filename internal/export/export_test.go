package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	utf "golang.org/x/text/encoding/unicode"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// sample returns a log whose prompt and two results all name one stored text.
func sample(text string) *Log {
	blob := schemas.Blob{SHA256: schemas.Inline(text).Hash(), Size: len(text)}
	log := &Log{ID: "01KD2M8Q4X7V3T9B5N6R1W0YZC", Fetch: func(context.Context, schemas.Blob) (string, error) { return text, nil }}
	state := thread.New(log.ID)
	for now := range int64(3) {
		tx := state.Begin(now)
		if now == 0 {
			tx.Create(schemas.Start{Workflow: "a <review>\u0085", Kind: schemas.KindGo}, "", schemas.Limits{}, schemas.Route{Queue: "q", Inbox: "q"})
			tx.Last.Content = blob
		} else {
			tx.Inherit(schemas.Call{Role: "coder"}, blob, schemas.Inline(`{"n":12345678901234567890}`))
		}
		log.Records = append(log.Records, schemas.Record{Time: now, Events: tx.Events()})
	}
	return log
}

func written(t testing.TB, log *Log) string {
	t.Helper()
	var out strings.Builder
	if err := Write(t.Context(), &out, log); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func wantFault(t *testing.T, export string, line int, words string) {
	t.Helper()
	_, err := Read(strings.NewReader(export))
	if !errors.Is(err, thread.ErrRefused) || !strings.HasPrefix(err.Error(), fmt.Sprintf("line %d ", line)) || !strings.Contains(err.Error(), words) {
		t.Fatalf("want a refusal of line %d that says %q, got %v", line, words, err)
	}
}

func TestContentIsWrittenOnceAndComesBackWhole(t *testing.T) {
	for name, text := range map[string]string{
		"characters across the end of a piece": "x" + strings.Repeat("𝄞", pieceSize/2),
		"bytes that are not UTF-8":             strings.Repeat("\x80", pieceSize+1),
	} {
		export := written(t, sample(text))
		log, err := Read(strings.NewReader(export))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got, _ := log.Fetch(t.Context(), log.Records[2].Events[1].Message.Content); got != text || written(t, log) != export {
			t.Errorf("%s: the log has changed", name)
		}
		if len(export) > len(text)*3/2 || strings.Contains(export, "base64") != (text[0] != 'x') || strings.Contains(export, "\u0085") {
			t.Errorf("%s: %d bytes became %d: %.200s", name, len(text), len(export), export)
		}
	}
}

func TestAnExportMayBeSavedInAnyUsualWay(t *testing.T) {
	export := written(t, sample("né\r\n"))
	crlf := strings.ReplaceAll(export, "\n", "\r\n")
	saved := []string{crlf, "\ufeff" + crlf, strings.TrimSpace(export), "\n" + export + "\n \n"}
	for _, order := range []utf.Endianness{utf.LittleEndian, utf.BigEndian} {
		wide, _ := utf.UTF16(order, utf.UseBOM).NewEncoder().String(crlf)
		saved = append(saved, wide)
	}
	for i, text := range saved {
		if log, err := Read(iotest.OneByteReader(strings.NewReader(text))); err != nil || written(t, log) != export {
			t.Errorf("way %d: %v", i, err)
		}
	}
	wantFault(t, strings.Replace(crlf, "coder", "codex", 1), 4, "altered")
}

func TestEveryCutAndEveryChangedByteIsRefusedWithItsLine(t *testing.T) {
	export := written(t, sample("text"))
	for at := range len(export) - 1 {
		line := 1 + strings.Count(export[:at], "\n")
		wantFault(t, export[:at], 1+strings.Count(strings.TrimSpace(export[:at]), "\n"), "")
		wantFault(t, export[:at]+string(export[at]^1)+export[at+1:], line, "")
	}
	lines := strings.SplitAfter(strings.TrimSpace(export), "\n")
	for i := range len(lines) - 1 {
		wantFault(t, strings.Join(slices.Delete(slices.Clone(lines), i, i+1), ""), i+1, "")
		wantFault(t, strings.Join(slices.Insert(slices.Clone(lines), i, lines[i]), ""), i+2, "altered")
		wantFault(t, strings.Join(lines[:i+1], ""), i+1, "cut short")
	}
	wantFault(t, export+export, len(lines)+1, "one thread")
	wantFault(t, "", 1, "empty")
	wantFault(t, "name: review\n", 1, "not a Rondo export")
}

func TestANewerExportIsRefused(t *testing.T) {
	_, err := Read(strings.NewReader(strings.Replace(written(t, sample("text")), fmt.Sprintf(`"v":%d`, schemas.LogVersion), `"v":99`, 1)))
	if !errors.Is(err, schemas.ErrNewer) || !errors.Is(err, thread.ErrRefused) {
		t.Errorf("got %v", err)
	}
}

func TestRecordsAreCheckedThoughTheirSumsAreRight(t *testing.T) {
	for _, c := range []struct {
		line   int
		words  string
		change func(*Log)
	}{
		{1, "not a thread's ID", func(l *Log) { l.ID = "*" }},
		{2, "does not match", func(l *Log) { l.Fetch = sample("next").Fetch }},
		{3, "no kind", func(l *Log) { l.Start().Kind = "" }},
		{3, "subject tokens", func(l *Log) { l.Records[0].Events[0].Route.Inbox = "a.b" }},
		{4, "step 2 follows step 0", func(l *Log) { l.Records = slices.Delete(l.Records, 1, 2) }},
		{4, "meta is not JSON", func(l *Log) { l.Records[1].Events[1].Message.Meta.Text = "{" }},
		{4, "no line before it holds", func(l *Log) { l.Records[1].Events[1].Message.Content.Size++ }},
		{4, "too large", func(l *Log) { l.Records[1].Events[0].Text = strings.Repeat("x", maxRecord) }},
		{5, "deletes the thread", func(l *Log) { l.Records[2].Events = []schemas.Event{{Type: schemas.ThreadDeleted}} }},
		{2, "after 0 records", func(l *Log) { l.Records = nil }},
	} {
		log := sample("text")
		c.change(log)
		wantFault(t, written(t, log), c.line, c.words)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("x"), len(p))), nil }
func (endless) Name() string               { return "zero.jsonl" }

func TestAnEndlessLineIsRefused(t *testing.T) {
	if _, err := Read(endless{}); !errors.Is(err, schemas.ErrLimit) || !strings.HasPrefix(err.Error(), "zero.jsonl:1: ") {
		t.Errorf("got %v", err)
	}
}

func TestMissingContentLeavesNoExportThatReads(t *testing.T) {
	log := sample("text")
	log.Fetch = func(context.Context, schemas.Blob) (string, error) { return "", io.ErrUnexpectedEOF }
	var out strings.Builder
	if err := Write(t.Context(), &out, log); !errors.Is(err, io.ErrUnexpectedEOF) || strings.Contains(out.String(), `"end"`) {
		t.Errorf("got %v after %q", err, out.String())
	}
}
