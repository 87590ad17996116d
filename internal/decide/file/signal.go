package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/internal/text"
)

// maxValue is how many bytes of one value a decision keeps.
const maxValue = 200

// A signal is what the conditions of one round read.
type signal struct {
	raw              json.RawMessage
	round, maxRounds int

	// These hold the variables as JSON and as CEL has them, once a condition is tried.
	decoded, typed map[string]any
	read           []path
}

func (c *condition) holds(s *signal) (bool, error) {
	if s.decoded == nil {
		var meta any = map[string]any{}
		if len(s.raw) > 0 {
			decoder := json.NewDecoder(bytes.NewReader(s.raw))
			decoder.UseNumber()
			if err := decoder.Decode(&meta); err != nil {
				return false, fmt.Errorf("the meta is not JSON: %w", err)
			}
		}
		s.decoded = map[string]any{"meta": meta, "round": s.round, "maxRounds": s.maxRounds}
		s.typed = maps.Clone(s.decoded)
		s.typed["meta"] = celValue(meta, c.meta)
	}
	s.read = append(s.read, c.reads...)
	value, _, err := c.program.Eval(s.typed)
	if err != nil {
		return false, errors.New(text.Head(err.Error(), maxValue) + runFix(err.Error()))
	}
	holds, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("it is %s, not boolean", value.Type().TypeName())
	}
	return bool(holds), nil
}

func runFix(message string) string {
	switch {
	case strings.Contains(message, "no such key"):
		return " (test for a field that may be missing with has(...))"
	case strings.Contains(message, "cost limit"):
		return fmt.Sprintf(" (the limit is about %d operations; let the role work it out, and put the answer in meta)", maxCost)
	}
	return ""
}

func celValue(decoded any, t *metatype.Type) ref.Val {
	switch v := decoded.(type) {
	case json.Number:
		return numberValue(v, t.Kind)
	case []any:
		items := make([]ref.Val, len(v))
		for i, item := range v {
			items[i] = celValue(item, t.Item())
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case map[string]any:
		fields := make(map[ref.Val]ref.Val, len(v))
		for name, value := range v {
			declared := t.Item()
			if field := t.Field(name); field != nil {
				declared = field.Type
			}
			fields[types.String(name)] = celValue(value, declared)
		}
		return sortedMap{types.NewRefValMap(types.DefaultTypeAdapter, fields), v}
	}
	return types.DefaultTypeAdapter.NativeToValue(decoded)
}

// A sortedMap gives its keys in order, so that a replay decides the same.
type sortedMap struct {
	traits.Mapper
	decoded map[string]any
}

func (m sortedMap) Iterator() traits.Iterator {
	return types.NewStringList(types.DefaultTypeAdapter, slices.Sorted(maps.Keys(m.decoded))).Iterator()
}

// values returns a JSON object of what the conditions so far have read. A field
// that is missing is left out.
func (s *signal) values() string {
	var fields []string
	seen := map[string]bool{}
	for _, p := range s.read {
		value, found := any(s.decoded), true
		for _, field := range p {
			object, _ := value.(map[string]any)
			value, found = object[field]
		}
		if name := p.String(); found && !seen[name] {
			seen[name] = true
			fields = append(fields, text.JSON(name)+":"+text.ShortJSON(text.JSON(value), maxValue))
		}
	}
	return "{" + strings.Join(fields, ",") + "}"
}
