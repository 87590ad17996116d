package tui

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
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

func count(n int, noun string) string { return fmt.Sprintf("%d %s%s", n, noun, when(n != 1, "s")) }

// duration words a number of milliseconds. Clocks of different machines can make
// it negative.
func duration(ms int64) string {
	switch s := ms / 1000; {
	case s < 10:
		return fmt.Sprintf("%d.%ds", max(s, 0), max(ms, 0)%1000/100)
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 48*3600:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

func now() int64 { return time.Now().UnixMilli() }

func date(ms int64) string { return when(ms > 0, time.UnixMilli(ms).Format(time.DateTime)) }

func tokens(n int64) string {
	switch {
	case n < 1000:
		return strconv.FormatInt(n, 10)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	default:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	}
}

func dollars(usd float64) string {
	if usd < 0.01 {
		return fmt.Sprintf("$%.4f", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}

// spent words usage briefly, and usage in full. Both are empty if there is none.
func spent(u schemas.Usage) string {
	all := u.InputTokens + u.OutputTokens
	return join(" · ", when(all > 0, tokens(all)+" tokens"), when(u.CostUSD > 0, dollars(u.CostUSD)))
}

func usage(u schemas.Usage) string {
	return join(", ", when(u.InputTokens+u.OutputTokens > 0, fmt.Sprintf("%d tokens in, %d out", u.InputTokens, u.OutputTokens)),
		when(u.CostUSD > 0, dollars(u.CostUSD)))
}

// blank reports whether JSON text says nothing.
func blank(value []byte) bool {
	s := string(bytes.TrimSpace(value))
	return s == "" || s == "null" || s == "{}"
}

func compact(value []byte) string { return gjson.GetBytes(value, "@ugly").Raw }

// indented lays out JSON text, unless it is short.
func indented(value []byte) string {
	var out bytes.Buffer
	if short := compact(value); len(short) <= 72 || json.Indent(&out, value, "", "  ") != nil {
		return short
	}
	return out.String()
}

// indentedOrNothing is indented for JSON that says something.
func indentedOrNothing(value []byte) string { return when(!blank(value), indented(value)) }

func quote(s string) string { return string(gjson.AppendJSONString(nil, s)) }
