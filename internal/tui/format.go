package tui

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/schemas"
)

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
