package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// A formula gives a JSON value. It is CEL, or a list or mapping of formulas.
type formula struct {
	at     position
	result *metatype.Type
	leaf   *expression
	parts  []*formula // the items of a list, or the values of result's fields
}

func (r *reader) formula(key string, n *node, in scope) *formula {
	f := &formula{at: n.at}
	switch {
	case n.kind == mapping:
		var fields []metatype.Field
		for _, p := range n.pairs {
			part := r.formula(key+"."+text.Head(p.key, 40), p.value, in)
			f.parts, fields = append(f.parts, part), append(fields, metatype.Field{Name: p.key, Required: true, Type: part.result})
		}
		f.result = metatype.NewObject(fields...)
	case n.kind == list:
		var items []*metatype.Type
		for _, item := range n.items {
			part := r.formula(key, item, in)
			f.parts, items = append(f.parts, part), append(items, part.result)
		}
		f.result = &metatype.Type{Kind: metatype.Array, Elem: metatype.Union(items...)}
	case strings.TrimSpace(n.text) == "":
		r.refuse(n.at, `%s is empty; give it a CEL expression, such as inputs.name, or "''" for no text`, key)
		f.result = metatype.Anything
	default:
		source := n.text
		if n.kind != str {
			source = n.json()
		}
		f.leaf = r.expression(key, source, n.at, in)
		f.result = f.leaf.result
	}
	return f
}

// expressions returns the leaves of a formula, which may be nil.
func (f *formula) expressions() (all []*expression) {
	if f == nil {
		return nil
	} else if f.leaf != nil {
		return []*expression{f.leaf}
	}
	for _, part := range f.parts {
		all = append(all, part.expressions()...)
	}
	return all
}

// json returns the value of f.
func (v *evaluation) json(f *formula) (json.RawMessage, error) {
	out, err := v.appendFormula(nil, f)
	if err != nil {
		return nil, err
	}
	if err := schemas.CheckJSON("the value", out); err != nil {
		return nil, fmt.Errorf("%s: %w", v.file.place(f.at), err)
	}
	return out, nil
}

func (v *evaluation) appendFormula(out []byte, f *formula) (_ []byte, err error) {
	if f.leaf != nil {
		value, err := v.eval(f.leaf)
		if err != nil {
			return nil, err
		}
		if out, err = appendJSON(out, value); err != nil {
			return nil, v.fault(f.leaf, err)
		}
		return out, nil
	}
	brackets := "[]"
	if f.result.Kind == metatype.Object {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, part := range f.parts {
		if i > 0 {
			out = append(out, ',')
		}
		if f.result.Kind == metatype.Object {
			out = append(out, text.JSON(f.result.Fields[i].Name)+":"...)
		}
		if out, err = v.appendFormula(out, part); err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}

// appendJSON writes a map's keys in order, so that a replay gives the same text.
func appendJSON(out []byte, value ref.Val) (_ []byte, err error) {
	if err := schemas.CheckSize("the value", len(out)); err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case sortedMap:
		return append(out, text.JSON(value.decoded)...), nil
	case traits.Mapper:
		return appendMap(out, value)
	case traits.Lister:
		out = append(out, '[')
		for i := range length(value) {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = appendJSON(out, value.Get(types.Int(i))); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case types.Null:
		return append(out, "null"...), nil
	case types.Double:
		if math.IsInf(float64(value), 0) || math.IsNaN(float64(value)) {
			return nil, fmt.Errorf("JSON has no number %v; look for a division by zero", value)
		}
	case types.Timestamp, types.Duration:
		return appendJSON(out, value.ConvertToType(types.StringType))
	case types.Bool, types.Int, types.Uint, types.String, types.Bytes:
	default:
		return nil, fmt.Errorf("JSON cannot hold a %s", value.Type().TypeName())
	}
	return append(out, text.JSON(value.Value())...), nil
}

func appendMap(out []byte, m traits.Mapper) (_ []byte, err error) {
	fields := map[string]ref.Val{}
	for keys := m.Iterator(); keys.HasNext() == types.True; {
		key, ok := keys.Next().(types.String)
		if !ok {
			return nil, errors.New("the keys of a JSON object are text; convert them with string(...)")
		}
		fields[string(key)] = m.Get(key)
	}
	out = append(out, '{')
	for i, name := range slices.Sorted(maps.Keys(fields)) {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendJSON(append(out, text.JSON(name)+":"...), fields[name]); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}
