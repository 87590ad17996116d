package workflow

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/internal/text"
)

// unreadable carries a decoding error out of a moderator function, whose
// signature has no room for one.
type unreadable struct{ error }

func decodeMeta[M any](role string, raw json.RawMessage) (M, error) {
	if len(raw) == 0 {
		raw = json.RawMessage("{}")
	}
	return decode[M]("the meta of "+strconv.Quote(role), raw)
}

func decode[T any](what string, raw json.RawMessage) (T, error) {
	var value T
	if err := json.Unmarshal(asValidated(raw, reflect.TypeFor[T]()), &value); err != nil {
		return *new(T), fmt.Errorf("%s cannot be read as %s: %w", what, reflect.TypeFor[T](), err)
	}
	return value, nil
}

// asValidated rewrites raw so that encoding/json reads into t what t's schema saw.
// Left alone, it would take "Approved" for the field "approved", merge the objects
// of a repeated key, and refuse 3.0, which JSON Schema counts as an integer.
// What does not have t's shape stays as it is, for the decoder to report.
func asValidated(raw json.RawMessage, t reflect.Type) json.RawMessage {
	var (
		items  []json.RawMessage
		fields map[string]json.RawMessage
	)
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return asValidated(raw, t.Elem())
	case metatype.MarshalsItself(t):
	case kind >= reflect.Int && kind <= reflect.Uintptr:
		return plainInteger(raw)
	case (kind == reflect.Slice || kind == reflect.Array) && json.Unmarshal(raw, &items) == nil:
		for i, item := range items {
			items[i] = asValidated(item, t.Elem())
		}
		return []byte(text.JSON(items))
	case kind == reflect.Map && json.Unmarshal(raw, &fields) == nil:
		for key, value := range fields {
			fields[key] = asValidated(value, t.Elem())
		}
		return []byte(text.JSON(fields))
	case kind == reflect.Struct && json.Unmarshal(raw, &fields) == nil:
		declared := metatype.GoFields(t)
		for key, value := range fields {
			if i := slices.IndexFunc(declared, func(f metatype.GoField) bool { return f.Name == key }); i >= 0 {
				fields[key] = asValidated(value, declared[i].Type)
			} else if slices.ContainsFunc(declared, func(f metatype.GoField) bool { return strings.EqualFold(f.Name, key) }) {
				delete(fields, key)
			}
		}
		return []byte(text.JSON(fields))
	}
	return raw
}

// plainInteger writes a whole number without a fraction or an exponent.
func plainInteger(raw json.RawMessage) json.RawMessage {
	// The bounds keep 1e999999999 from being worked out in full.
	if f, err := strconv.ParseFloat(string(raw), 64); err == nil && math.Abs(f) <= 1<<64 && len(raw) <= 64 {
		if exact, _, err := big.ParseFloat(string(raw), 10, 256, big.ToNearestEven); err == nil && exact.IsInt() {
			whole, _ := exact.Int(nil)
			return whole.Append(nil, 10)
		}
	}
	return raw
}

// What a decision records of the meta that it was given. The whole is in the
// message before it.
const (
	maxValues = 16
	maxValue  = 200
)

func values(meta json.RawMessage) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(meta, &fields) != nil || len(fields) == 0 {
		return ""
	}
	// Short values come first, since a flag or a count is what a route turns on.
	names := slices.Sorted(maps.Keys(fields))
	slices.SortStableFunc(names, func(a, b string) int { return len(fields[a]) - len(fields[b]) })
	kept := map[string]json.RawMessage{}
	for _, name := range names[:min(len(names), maxValues)] {
		kept["meta."+text.Head(name, maxValue)] = []byte(text.ShortJSON(string(fields[name]), maxValue))
	}
	return text.JSON(kept)
}
