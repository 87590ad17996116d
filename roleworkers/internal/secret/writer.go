package secret

import (
	"io"
	"strings"
	"sync"
)

// A Writer hides keys in a step's live output. It holds back an end that may be the
// first part of a key. It is safe for concurrent use, and never fails, since paid
// work must not be stopped for those who watch it.
type Writer struct {
	Keys Keys

	to      io.Writer
	mu      sync.Mutex
	held    string
	midLine bool
}

// Writer returns one that hides k in what goes to out. If out is a Writer, the new one takes
// its place, so that no output is searched twice.
func (k Keys) Writer(out io.Writer) *Writer {
	if outer, ok := out.(*Writer); ok {
		out = outer.to
	}
	return &Writer{Keys: k, to: out}
}

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held = w.Keys.Hide(w.held + string(p))
	w.release(len(w.held) - w.Keys.Unfinished(w.held))
	return len(p), nil
}

// EndLine writes what is held back, and ends the line if one was begun.
func (w *Writer) EndLine() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.midLine || w.held != "" {
		w.held += "\n"
	}
	w.release(len(w.held))
}

// Line writes s on a line of its own.
func (w *Writer) Line(s string) {
	w.EndLine()
	_, _ = io.WriteString(w, strings.TrimRight(s, "\n"))
	w.EndLine()
}

// Flush writes what is held back.
func (w *Writer) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.release(len(w.held))
}

func (w *Writer) release(n int) {
	if n > 0 && w.to != nil {
		_, _ = io.WriteString(w.to, w.Keys.Message(w.held[:n]))
		w.midLine = w.held[n-1] != '\n'
	}
	w.held = w.held[n:]
}
