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
	"github.com/rondo/rondo/schemas"
)

// maxValue is how many bytes of one value a decision keeps.
const maxValue = 200

// An evaluation evaluates some of a file's expressions on one set of facts. It
// decodes only what they read.
type evaluation struct {
	file  *File
	facts *schemas.Facts
	memo  map[string]any
	// decoded and typed hold the variables as JSON and as CEL has them.
	decoded, typed map[string]any
	// roles holds, for last and runs, the fields that were read so far.
	roles map[string]map[ref.Val]ref.Val
	read  []path
}

// A variable is JSON text with what was made of it.
type variable struct {
	raw     json.RawMessage
	of      *metatype.Type
	decoded any
	typed   ref.Val
	// completed says that defaults were added to the inputs.
	completed bool
}

func (f *File) evaluate(facts *schemas.Facts) *evaluation {
	v := &evaluation{file: f, facts: facts, memo: facts.Memo, roles: map[string]map[ref.Val]ref.Val{}}
	if v.memo == nil {
		v.memo = map[string]any{}
	}
	return v
}

// eval returns the value of e, or an error that names its line.
func (v *evaluation) eval(e *expression) (ref.Val, error) {
	if v.decoded == nil {
		v.decoded = map[string]any{"round": v.facts.Round, "maxRounds": v.facts.MaxRounds}
		v.typed = maps.Clone(v.decoded)
	}
	for _, p := range e.reads {
		if err := v.load(p, e.scope); err != nil {
			return nil, v.fault(e, err)
		}
	}
	v.read = append(v.read, e.reads...)
	value, _, err := e.program.Eval(v.typed)
	if err != nil {
		return nil, v.fault(e, errors.New(text.Head(err.Error(), maxValue)+runFix(err.Error())))
	}
	return value, nil
}

func (v *evaluation) holds(e *expression) (bool, error) {
	value, err := v.eval(e)
	holds, ok := value.(types.Bool)
	if err == nil && !ok {
		err = v.fault(e, fmt.Errorf("it is %s, not boolean", value.Type().TypeName()))
	}
	return bool(holds), err
}

func (v *evaluation) fault(e *expression, err error) error {
	return fmt.Errorf("%s: %s: %w; it read %s", v.file.place(e.at), e, err, v.values())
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

// load makes the variable that p begins with, or of last and runs the part that p reads.
func (v *evaluation) load(p path, in scope) error {
	set := func(raw json.RawMessage, t *metatype.Type) error {
		if t == nil { // The name is that of a loop's variable.
			return nil
		}
		made, err := v.variable(p[0], raw, t)
		if err == nil {
			v.decoded[p[0]], v.typed[p[0]] = made.decoded, made.typed
		}
		return err
	}
	switch p[0] {
	case "meta":
		return set(v.facts.Meta, in.meta)
	case "item":
		return set(v.facts.Item, in.item)
	case "index":
		if in.item != nil {
			v.decoded["index"], v.typed["index"] = v.facts.Index, v.facts.Index
		}
	case "inputs":
		return set(v.facts.Inputs, v.file.inputs)
	case "last", "runs":
		return v.loadRoles(p[0], v.file.rolesRead(p))
	}
	return nil
}

// rolesRead returns the roles whose part of last or runs a path reads.
func (f *File) rolesRead(p path) []string {
	switch {
	case p[0] != "last" && p[0] != "runs":
		return nil
	case len(p) == 1:
		return f.last.Names()
	case f.last.Field(p[1]) == nil:
		return nil
	}
	return p[1:2]
}

func (v *evaluation) loadRoles(name string, roles []string) error {
	decoded, _ := v.decoded[name].(map[string]any)
	typed := v.roles[name]
	if decoded == nil {
		decoded, typed = map[string]any{}, map[ref.Val]ref.Val{}
	}
	for _, role := range roles {
		if name == "runs" {
			decoded[role], typed[types.String(role)] = v.facts.Runs[role], types.Int(v.facts.Runs[role])
		} else if raw, ok := v.facts.Last[role]; ok {
			meta, err := v.variable("last."+role, raw, v.file.last.Field(role).Type)
			if err != nil {
				return err
			}
			decoded[role], typed[types.String(role)] = meta.decoded, meta.typed
		}
	}
	v.decoded[name], v.roles[name] = decoded, typed
	v.typed[name] = sortedMap{types.NewRefValMap(types.DefaultTypeAdapter, typed), decoded}
	return nil
}

// variable decodes raw once for all the items of an each.
func (v *evaluation) variable(name string, raw json.RawMessage, t *metatype.Type) (*variable, error) {
	if made, ok := v.memo[name].(*variable); ok && made.of == t && bytes.Equal(made.raw, raw) {
		return made, nil
	}
	made := &variable{raw: raw, of: t, decoded: map[string]any{}}
	if len(raw) > 0 {
		if err := decode(raw, &made.decoded); err != nil {
			return nil, fmt.Errorf("the %s is not JSON: %w", name, err)
		}
	}
	// A mended file may have an input that the thread was not started with.
	if given, ok := made.decoded.(map[string]any); ok && name == "inputs" {
		for input, value := range v.file.defaults {
			if _, ok := given[input]; !ok {
				var decoded any
				_ = decode(value, &decoded) // It was written as JSON.
				given[input], made.completed = decoded, true
			}
		}
	}
	made.typed = celValue(made.decoded, t)
	v.memo[name] = made
	return made, nil
}

func decode(raw []byte, into *any) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	*into = nil
	return decoder.Decode(into)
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

// values returns a JSON object of what the expressions so far have read. A field
// that is missing is left out.
func (v *evaluation) values() string {
	var fields []string
	seen := map[string]bool{}
	for _, p := range v.read {
		value, found := any(v.decoded), true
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
