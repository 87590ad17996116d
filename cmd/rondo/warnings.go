package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"

	"github.com/rondo/rondo/internal/tui"
)

// warnings is the log of a command that a person is waiting for: only what went
// wrong, as a sentence.
type warnings struct {
	mu  sync.Mutex
	out io.Writer
}

// redirect sends the warnings to out, so that they do not tear a live view.
func (w *warnings) redirect(out io.Writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.out = out
}

func (w *warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (w *warnings) WithAttrs([]slog.Attr) slog.Handler               { return w }
func (w *warnings) WithGroup(string) slog.Handler                    { return w }

func (w *warnings) Handle(_ context.Context, r slog.Record) error {
	line := r.Message
	r.Attrs(func(attr slog.Attr) bool {
		if attr.Key == "error" && attr.Value.Any() != nil {
			line += ": " + attr.Value.String()
		}
		return true
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := fmt.Fprintln(w.out, "warning:", tui.Clean(line))
	return err
}
