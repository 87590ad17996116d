package roleworkers

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

const (
	// A running role's transcript is stored when this much is new, or else after a
	// twentieth of its running time. Both keep the parts below schemas.MaxTranscriptParts.
	transcriptPart  = 256 << 10
	transcriptShare = 20
	// outputPiece is how much output one entry gathers.
	outputPiece = 32 << 10
	// Every step of a thread repeats the chain in its prompt, so only the ends of one are kept.
	maxKeptPrompt = 64 << 10
	// noticeRoom is kept free for the entry that says that the limit is reached.
	noticeRoom = 1 << 10
)

// A transcript gathers all that a role says and does in one dispatch. As a Writer it takes
// the role's output.
type transcript struct {
	mu       sync.Mutex
	parts    []schemas.Blob
	lines    []byte // that are not stored yet
	output   []byte // that is no entry yet
	outputAt int64
	size     int
	full     bool

	saving  sync.Mutex
	savedAt time.Time
	listed  int // of the parts
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.output) == 0 {
		t.outputAt = time.Now().UnixMilli()
	}
	for piece := range slices.Chunk(p, outputPiece) {
		if t.output = append(t.output, piece...); len(t.output) >= outputPiece {
			t.endOutput()
		}
	}
	return len(p), nil
}

func (t *transcript) record(e schemas.Entry) {
	if e.Type == schemas.EntryPrompt && len(e.Text) > maxKeptPrompt {
		e.Text = fmt.Sprintf("%s\n[The middle of this prompt of %d bytes is not kept.]\n%s", text.Head(e.Text, maxKeptPrompt/4), len(e.Text), text.End(e.Text, maxKeptPrompt*3/4))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endOutput()
	t.add(e)
}

// endOutput makes an entry of the output so far, but for a character that has only begun.
func (t *transcript) endOutput() {
	n := len(t.output)
	for i := max(0, n-utf8.UTFMax+1); i < n; i++ {
		if !utf8.FullRune(t.output[i:]) {
			n = i
		}
	}
	if n > 0 {
		t.add(schemas.Entry{Type: schemas.EntryOutput, Time: t.outputAt, Text: string(t.output[:n])})
		t.output, t.outputAt = append(t.output[:0], t.output[n:]...), time.Now().UnixMilli()
	}
}

func (t *transcript) add(e schemas.Entry) {
	if t.full {
		return
	}
	e.Time = cmp.Or(e.Time, time.Now().UnixMilli())
	line := text.JSON(e)
	if t.full = t.size+len(line) > schemas.MaxTranscript-noticeRoom; t.full {
		line = text.JSON(schemas.Entry{Type: schemas.EntryNotice, Time: e.Time,
			Text: fmt.Sprintf("The transcript ends here, at its limit of %d MiB. The step keeps the end of its output.", schemas.MaxTranscript>>20)})
	}
	t.lines, t.size = append(append(t.lines, line...), '\n'), t.size+len(line)+1
}

// unsaved returns the stored parts, and the lines that follow them.
func (t *transcript) unsaved() ([]schemas.Blob, []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endOutput()
	return slices.Clip(t.parts), t.lines
}

// soFar is the transcript as a Holder gives it.
func (t *transcript) soFar() []schemas.Blob {
	parts, lines := t.unsaved()
	lines = lines[:min(len(lines), transcriptPart)]
	return append(parts, schemas.Inline(string(lines[:bytes.LastIndexByte(lines, '\n')+1])))
}

// onlyShortOutput reports whether the end of the role's output is all that there is.
func (t *transcript) onlyShortOutput() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.size == 0 && len(t.output) <= schemas.MaxOutput
}

// saveTranscript stores what is new in the transcript, if that is due, and returns its parts.
func (j *job) saveTranscript(ended bool) ([]schemas.Blob, error) {
	t, w := &j.transcript, j.w
	if ended {
		t.saving.Lock()
	} else if j.result.Load() != nil || !t.saving.TryLock() {
		return nil, nil
	}
	defer t.saving.Unlock()
	if ended && t.onlyShortOutput() {
		return nil, nil
	}
	parts, lines := t.unsaved()
	if len(lines) == 0 || !ended && len(lines) < transcriptPart && time.Since(t.savedAt) < time.Since(j.taken)/transcriptShare {
		return parts, nil
	}
	part, err := w.store.PutTranscript(w.work, j.id.thread, lines)
	if err != nil {
		return parts, err
	}
	t.mu.Lock()
	t.parts, t.lines, t.savedAt = append(parts, part), bytes.Clone(t.lines[len(lines):]), time.Now()
	t.mu.Unlock()
	parts = append(parts, part)
	for ; !ended && t.listed < len(parts); t.listed++ {
		if err := w.store.ListTranscript(w.work, j.id.thread, j.id.dispatch, t.listed, parts[t.listed]); err != nil {
			return parts, err
		}
	}
	return parts, nil
}

// attachTranscript gives an attempt its transcript. A store that is full does not hold the result back.
func (j *job) attachTranscript(a *schemas.Attempt) (err error) {
	if a.Transcript, err = j.saveTranscript(true); !errors.Is(err, bus.ErrFull) {
		return err
	}
	if line := fmt.Sprintf("[warn] step %d: the store is full, so the end of its transcript is lost", j.signal.Step); !slices.Contains(a.Logs, line) {
		a.Logs = slices.Insert(a.Logs, 0, line)
	}
	return nil
}
