package workflow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/text"
)

// unreadable carries a decoding error out of a moderator function, whose
// signature has no room for one.
type unreadable struct{ error }

func decodeMeta[M any](role string, raw json.RawMessage) (M, error) {
	var meta M
	if len(raw) == 0 {
		raw = json.RawMessage("{}")
	}
	err := json.Unmarshal(raw, &meta)
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](err); mismatch {
		// JSON Schema counts 3.0 as an integer, and Python writes it that way,
		// but Go's decoder does not.
		meta = *new(M)
		err = json.Unmarshal(withPlainIntegers(raw), &meta)
	}
	if err != nil {
		return *new(M), fmt.Errorf("the meta of %q cannot be read as %s: %w", role, reflect.TypeFor[M](), err)
	}
	return meta, nil
}

// withPlainIntegers rewrites each whole number of valid JSON text without a
// fraction or an exponent.
func withPlainIntegers(raw []byte) []byte {
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.UseNumber()
	var out []byte
	copied := 0
	for {
		token, err := dec.Token()
		if err != nil {
			return append(out, raw[copied:]...)
		}
		number, _ := token.(json.Number)
		if !strings.ContainsAny(string(number), ".eE") {
			continue
		}
		// The bounds keep 1e999999999 from being worked out in full.
		if f, err := number.Float64(); err != nil || f < -1<<64 || f > 1<<64 || len(number) > 64 {
			continue
		}
		if exact, _, err := big.ParseFloat(string(number), 10, 256, big.ToNearestEven); err == nil && exact.IsInt() {
			end := int(dec.InputOffset())
			whole, _ := exact.Int(nil)
			out = whole.Append(append(out, raw[copied:end-len(number)]...), 10)
			copied = end
		}
	}
}

// What a decision records of the meta that it was given. The whole is in the
// message before it.
const (
	maxValues = 16
	maxValue  = 200
)

func values(meta json.RawMessage) string {
	var fields map[string]json.RawMessage
	if len(meta) <= len("{}") || json.Unmarshal(meta, &fields) != nil || len(fields) == 0 {
		return ""
	}
	// Short values come first, since a flag or a count is what a route turns on.
	names := slices.Sorted(maps.Keys(fields))
	slices.SortStableFunc(names, func(a, b string) int { return len(fields[a]) - len(fields[b]) })
	kept := map[string]any{}
	for _, name := range names[:min(len(names), maxValues)] {
		var value any = fields[name]
		if raw := fields[name]; len(raw) > maxValue {
			var s string
			if json.Unmarshal(raw, &s) != nil {
				s = string(raw)
			}
			value = text.Head(s, maxValue)
		}
		kept["meta."+text.Head(name, maxValue)] = value
	}
	out, _ := json.Marshal(kept) // It was just read as JSON.
	return string(out)
}
