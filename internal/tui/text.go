package tui

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/rondo/rondo/internal/text"
)

// escapes matches the whole sequences that programs write, such as colours and
// links. One that is never closed is not matched, so it cannot hide what follows.
var escapes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0-9A-B])`)

// Clean makes text safe for a terminal. Line ends and tabs stay, escape sequences
// and changes of direction go, and any other control character shows as U+FFFD.
func Clean(s string) string {
	s = escapes.ReplaceAllLiteralString(s, "")
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case r == '\r' || r == '\u2028' || r == '\u2029':
			return '\n'
		case unicode.IsControl(r):
			return unicode.ReplacementChar
		case r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
}

// maxLine bounds, in bytes, what is read of a text that gets one line.
const maxLine = 1024

// line returns the beginning of s, clean and on one line.
func line(s string) string {
	return strings.Join(strings.Fields(Clean(text.Head(s, maxLine))), " ")
}

// lines returns s clean, as lines without the blank ones at either end.
func lines(s string) []string {
	s = strings.TrimLeft(strings.TrimRightFunc(Clean(s), unicode.IsSpace), "\n")
	if s == "" {
		return nil
	}
	return strings.Split(s, "\n")
}

// latest returns the last n lines of a role's output that are not blank.
func latest(output string, n int) []string {
	var kept []string
	for _, l := range lines(text.End(output, 2*maxLine)) {
		if l = strings.TrimRightFunc(l, unicode.IsSpace); l != "" {
			kept = append(kept, strings.ReplaceAll(l, "\t", "  "))
		}
	}
	return last(kept, n)
}

func last[T any](s []T, n int) []T { return s[len(s)-min(max(n, 0), len(s)):] }

// fit cuts a line to n cells.
func fit(s string, n int) string { return ansi.Truncate(s, max(n, 0), "…") }

func pad(s string, n int) string { return s + strings.Repeat(" ", max(n-ansi.StringWidth(s), 0)) }

// join puts sep between the parts that are not empty.
func join(sep string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), sep)
}

// when returns s if ok, and otherwise nothing.
func when(ok bool, s string) string {
	if ok {
		return s
	}
	return ""
}
