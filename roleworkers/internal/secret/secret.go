// Package secret keeps providers' keys out of what a thread records.
package secret

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	mask = "[redacted]"
	// Local servers take words such as "ollama" for a key. Hiding those would
	// garble messages, and above all answers.
	minInMessage = 8
	minInAnswer  = 16
	maxHeld      = 16 << 10
)

var (
	secretName = regexp.MustCompile(`(?i)(API_?KEY|_TOKEN|_SECRET|_ACCESS_KEY|_ADMIN_KEY)$`)
	// An agent may have read its key from a file of its own, so that only the
	// key's look, or the words before it, give it away.
	keyLike  = regexp.MustCompile(`\b(sk-[\w*.-]{12,}[\w*]|AIza[\w-]{20,})`)
	afterKey = regexp.MustCompile(`(?i)(key provided:? |\bBearer )[\w*.~+/=-]{7,}[\w*=]`)
)

// Keys are the values to hide, longest first.
type Keys []string

// Known returns the keys in the environment, and the given ones.
func Known(more ...string) Keys {
	keys := slices.Clone(more)
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); secretName.MatchString(name) {
			keys = append(keys, strings.TrimSpace(value))
		}
	}
	slices.SortFunc(keys, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return keys
}

// Message hides the keys, and whatever looks like one, in an error or a log.
func (k Keys) Message(s string) string {
	return afterKey.ReplaceAllString(keyLike.ReplaceAllString(k.hide(s, minInMessage), mask), "${1}"+mask)
}

// Answer hides only what is certainly a key, since other roles work with it.
func (k Keys) Answer(s string) string { return k.hide(s, minInAnswer) }

func (k Keys) hide(s string, shortest int) string {
	for _, key := range k {
		if len(key) >= shortest {
			s = strings.ReplaceAll(s, key, mask)
		}
	}
	return s
}

// A Writer hides keys in a stream. It holds back the last word, which may be
// the first part of a key. It is safe for concurrent use.
type Writer struct {
	Keys Keys
	To   io.Writer

	mu      sync.Mutex
	held    []byte
	midLine bool
}

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held = append(w.held, p...)
	end := bytes.LastIndexFunc(w.held, func(r rune) bool { return r == ' ' || r == '\n' }) + 1
	if len(w.held)-end > maxHeld {
		end = len(w.held)
	}
	w.release(end)
	return len(p), nil
}

// EndLine writes what is held back, and ends the line if one was begun.
func (w *Writer) EndLine() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.midLine || len(w.held) > 0 {
		w.held = append(w.held, '\n')
	}
	w.release(len(w.held))
}

// Line writes s on a line of its own.
func (w *Writer) Line(s string) {
	w.EndLine()
	_, _ = io.WriteString(w, strings.TrimRight(s, "\n"))
	w.EndLine()
}

func (w *Writer) release(n int) {
	if n == 0 {
		return
	}
	// Live output is a courtesy: failing to show it must not fail a paid call.
	_, _ = io.WriteString(w.To, w.Keys.Message(string(w.held[:n])))
	w.midLine = w.held[n-1] != '\n'
	w.held = append(w.held[:0], w.held[n:]...)
}
