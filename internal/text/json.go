package text

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
)

// escapes matches a surrogate pair, a lone surrogate, or the start of any other escape.
var escapes = regexp.MustCompile(`\\(u[dD][89abAB]..\\u[dD][c-fC-F]..|u[dD][89a-fA-F][[:xdigit:]]{2}|.)`)

// ValidJSON returns JSON text whose strings are valid Unicode: besides what Valid
// replaces, the escape of a lone surrogate becomes that of U+FFFD.
func ValidJSON(s string) string {
	if !strings.Contains(s, `\ud`) && !strings.Contains(s, `\uD`) {
		return Valid(s)
	}
	return escapes.ReplaceAllStringFunc(Valid(s), func(escape string) string {
		if len(escape) == len(`\ud800`) {
			return `\ufffd`
		}
		return escape
	})
}

// JSON encodes a value that cannot fail to be encoded, such as one that was just
// decoded. It is for people to read, so it leaves <, > and & alone.
func JSON(value any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(b.String(), "\n")
}

// ShortJSON returns JSON text as it is, or if it is over n bytes, a string of its beginning.
func ShortJSON(value string, n int) string {
	if len(value) <= n {
		return value
	}
	_ = json.Unmarshal([]byte(value), &value) // Any other type than a string stays as it is written.
	return JSON(Head(value, n))
}

// SameJSON reports whether two texts are one JSON value. It ignores spacing and the order of
// keys, and keeps large numbers apart.
func SameJSON(a, b string) bool {
	read := func(data string) (value any) {
		dec := json.NewDecoder(strings.NewReader(data))
		if dec.UseNumber(); dec.Decode(&value) != nil {
			return data
		}
		return value
	}
	return a == b || reflect.DeepEqual(read(a), read(b))
}
