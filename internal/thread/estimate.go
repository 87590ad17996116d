package thread

import (
	"cmp"
	"encoding/json"
	"strings"
	"unicode/utf16"

	"github.com/rondo/rondo/schemas"
)

// estimate returns the tokens that a script's budget is charged when an agent
// reports none: a quarter of JSON.stringify(value).length, rounded up.
func estimate(call *schemas.Call, r *schemas.Result) int64 {
	length := stringLength(r.Content.Text)
	if !call.Schema.IsZero() {
		var value any
		dec := json.NewDecoder(strings.NewReader(cmp.Or(r.Meta.Text, "{}")))
		_ = dec.Decode(&value) // It has been judged; a number out of range counts as null.
		length = valueLength(value)
	}
	return int64(length+3) / 4
}

func valueLength(value any) int {
	switch v := value.(type) {
	case string:
		return stringLength(v)
	case []any:
		n := len("[]") + max(len(v)-1, 0)
		for _, item := range v {
			n += valueLength(item)
		}
		return n
	case map[string]any:
		n := len("{}") + max(len(v)-1, 0)
		for key, item := range v {
			n += stringLength(key) + len(":") + valueLength(item)
		}
		return n
	default:
		literal, _ := json.Marshal(v) // Go writes numbers as JavaScript does.
		return len(literal)
	}
}

func stringLength(s string) int {
	n := len(`""`)
	for _, r := range s {
		switch {
		case strings.ContainsRune("\"\\\b\f\n\r\t", r):
			n += len(`\n`)
		case r < ' ':
			n += len(`\u0000`)
		default:
			n += utf16.RuneLen(r)
		}
	}
	return n
}
