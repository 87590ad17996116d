package text

import (
	"strings"
	"sync"
	"unicode/utf8"
)

const ellipsis = "…"

// Valid replaces each run of bytes that are not UTF-8 with U+FFFD.
func Valid(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// Head returns s as valid UTF-8, cut to about its first n bytes.
func Head(s string, n int) string {
	if len(s) <= n {
		return Valid(s)
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return Valid(s[:n]) + ellipsis
}

// End returns s as valid UTF-8, cut to about its last n bytes.
func End(s string, n int) string {
	if len(s) <= n {
		return Valid(s)
	}
	from := len(s) - n
	for limit := from + utf8.UTFMax; from < min(limit, len(s)) && !utf8.RuneStart(s[from]); {
		from++
	}
	return ellipsis + Valid(s[from:])
}

// Ends returns s as valid UTF-8 of about n bytes at most, without its middle.
func Ends(s string, n int) string {
	if len(s) <= n {
		return Valid(s)
	}
	return Head(s, n/4) + strings.TrimPrefix(End(s, n-n/4), ellipsis)
}

// FromDifference returns s, but if it differs from other only after n bytes or more, from n/2 bytes before that.
func FromDifference(s, other string, n int) string {
	same := 0
	for same < min(len(s), len(other)) && s[same] == other[same] {
		same++
	}
	if same < n || s == other {
		return s
	}
	return End(s, len(s)-same+n/2)
}

// A Tail is a writer that keeps the last Limit bytes. It is safe for concurrent
// use.
type Tail struct {
	Limit int

	mu  sync.Mutex
	buf []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	keep := t.Limit + 1 // The extra byte lets End see that something was cut.
	t.buf = append(t.buf, p[max(0, len(p)-keep):]...)
	if len(t.buf) > 2*keep {
		t.buf = append(t.buf[:0], t.buf[len(t.buf)-keep:]...)
	}
	return len(p), nil
}

// String returns what is kept, as End does.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return End(string(t.buf), t.Limit)
}
