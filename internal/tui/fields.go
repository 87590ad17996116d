package tui

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/schemas"
)

// A field is one value that a person gives.
type field struct {
	name     string
	optional bool
	schema   gjson.Result
}

// inputs says for each type of field what to type, and gives a sample.
var inputs = map[string]struct{ hint, sample string }{
	"boolean": {"y/n", "true"}, "string": {"text", `"TEXT"`}, "integer": {"a whole number", "1"}, "number": {"a number", "1"},
	"array": {`a JSON list, such as ["a", "b"]`, "[]"}, "object": {"JSON", "{}"},
}

var booleans = map[string]string{"y": "true", "yes": "true", "true": "true", "n": "false", "no": "false", "false": "false"}

// fieldsOf returns the properties of an object's schema. Any other schema is one field.
func fieldsOf(schema []byte) (fields []field, object bool) {
	whole := field{name: "answer", schema: gjson.ParseBytes(schema)}
	if !whole.schema.Get("properties").IsObject() && compact(schema) != `{"type":"object"}` {
		return []field{whole}, false
	}
	required := whole.schema.Get("required").Array()
	for name, property := range whole.schema.Get("properties").ForEach {
		fields = append(fields, field{name.Str, !slices.ContainsFunc(required, func(r gjson.Result) bool { return r.Str == name.Str }), property})
	}
	return fields, true
}

// wantsContent reports whether a step's text is of use: with a schema, a script's
// ask() returns only the meta.
func wantsContent(t *client.Thread, st *client.Step) bool {
	return t.Kind != schemas.KindScript || blank(st.Schema)
}

// example returns JSON of the schema's form, for a person to edit.
func example(schema []byte) string {
	fields, object := fieldsOf(schema)
	if !object {
		return cmp.Or(fields[0].schema.Get("enum.0").Raw, inputs[fields[0].kind()].sample, "null")
	}
	var parts []string
	for _, f := range fields {
		parts = append(parts, when(!f.optional, text.JSON(f.name)+": "+example([]byte(f.schema.Raw))))
	}
	return "{" + join(", ", parts...) + "}"
}

func (f field) kind() string { return f.schema.Get("type").Str }

// choices returns the names of an enum's values, and whether they can be picked by
// their place, which would be ambiguous if one of them were a number.
func (f field) choices() (names []string, numbered bool) {
	numbered = true
	for _, value := range f.schema.Get("enum").Array() {
		name := line(cmp.Or(value.Str, value.Raw))
		_, err := strconv.Atoi(name)
		names, numbered = append(names, name), numbered && err != nil
	}
	return names, numbered
}

// hint says what to type.
func (f field) hint() string {
	names, numbered := f.choices()
	for i, name := range names {
		names[i] = when(numbered, fmt.Sprintf("%d ", i+1)) + name
	}
	return cmp.Or(strings.Join(names, ", "), inputs[f.kind()].hint, "JSON")
}

// parse turns what a person typed into JSON that fits the field.
func (f field) parse(typed string) (string, error) {
	value := typed
	switch names, numbered := f.choices(); {
	case len(names) > 0:
		i := slices.Index(names, typed)
		if n, err := strconv.Atoi(typed); err == nil && numbered {
			i = n - 1
		} else if i < 0 {
			i = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, typed) })
		}
		value = f.schema.Get("enum." + strconv.Itoa(i)).Raw
	case f.kind() == "string":
		value = text.JSON(typed)
	case f.kind() == "boolean":
		value = booleans[strings.ToLower(typed)]
	}
	if !json.Valid([]byte(value)) {
		return "", errors.New("give " + f.hint())
	}
	if validate.Check(f.schema.Raw) != nil { // It refers to the whole schema, which is checked last.
		return value, nil
	}
	return value, validate.Validate(f.schema.Raw, value)
}
