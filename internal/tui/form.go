package tui

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/schemas"
)

// A field is one value that a person gives.
type field struct {
	name     string
	optional bool
	schema   json.RawMessage

	Type        any               `json:"type"`
	Description string            `json:"description"`
	Enum        []json.RawMessage `json:"enum"`
	Properties  json.RawMessage   `json:"properties"`
	Required    []string          `json:"required"`
}

func newField(name string, schema json.RawMessage) field {
	f := field{name: name, schema: schema}
	_ = json.Unmarshal(schema, &f) // What is not understood is asked for as JSON.
	return f
}

// form returns the fields of an object's schema. Any other schema, and one that
// needs more than its properties say, is one field.
func form(schema json.RawMessage) (fields []field, object bool) {
	whole := newField("answer", schema)
	names, properties := members(whole.Properties)
	for _, n := range whole.Required {
		if properties[n] == nil {
			names = append(names, n)
		}
	}
	keywords, _ := members(schema)
	bare := whole.Type == "object" && len(keywords) == 1 || whole.Properties != nil
	if whole.Type != "object" && whole.Type != nil || len(names) == 0 && !bare {
		return []field{whole}, false
	}
	for _, n := range names {
		f := newField(n, properties[n])
		f.optional = !slices.Contains(whole.Required, n)
		fields = append(fields, f)
	}
	return fields, true
}

// wantsContent reports whether a step's text is of use: with a schema, a script's
// ask() returns only the meta.
func wantsContent(t *client.Thread, st *client.Step) bool {
	return t.Kind != schemas.KindScript || blank(st.Schema)
}

// example returns JSON of the schema's form, for a person to edit.
func example(schema json.RawMessage) string {
	fields, object := form(schema)
	if !object {
		if len(fields[0].Enum) > 0 {
			return compact(fields[0].Enum[0])
		}
		samples := map[string]string{"boolean": "true", "string": `"TEXT"`, "number": "1", "integer": "1", "array": "[]", "object": "{}"}
		return cmp.Or(samples[fmt.Sprint(fields[0].Type)], "null")
	}
	var parts []string
	for _, f := range fields {
		parts = append(parts, when(!f.optional, quote(f.name)+": "+example(f.schema)))
	}
	return "{" + join(", ", parts...) + "}"
}

func quote(s string) string {
	quoted, _ := json.Marshal(s) // A string always encodes.
	return string(quoted)
}

// unquoted returns a JSON string's text, and other JSON as it is.
func unquoted(value json.RawMessage) string {
	var s *string
	if json.Unmarshal(value, &s) != nil || s == nil {
		return compact(value)
	}
	return *s
}

// hint says what to type.
func (f field) hint() string {
	switch {
	case len(f.Enum) > 0:
		choices := make([]string, len(f.Enum))
		for i, value := range f.Enum {
			choices[i] = when(f.numbered(), fmt.Sprintf("%d ", i+1)) + line(unquoted(value))
		}
		return strings.Join(choices, ", ")
	case f.Type == "boolean":
		return "y/n"
	case f.Type == "string":
		return "text"
	case f.Type == "integer":
		return "a whole number"
	case f.Type == "number":
		return "a number"
	case f.Type == "array":
		return `a JSON list, such as ["a", "b"]`
	}
	return "JSON"
}

// numbered reports whether choices can be picked by their place, which would be
// ambiguous if one of them were a number.
func (f field) numbered() bool {
	return !slices.ContainsFunc(f.Enum, func(value json.RawMessage) bool {
		_, err := strconv.Atoi(unquoted(value))
		return err == nil
	})
}

// parse turns what a person typed into JSON that fits the field.
func (f field) parse(typed string) (string, error) {
	value := typed
	switch {
	case len(f.Enum) > 0:
		i := slices.IndexFunc(f.Enum, func(v json.RawMessage) bool { return unquoted(v) == typed })
		if i < 0 {
			i = slices.IndexFunc(f.Enum, func(v json.RawMessage) bool { return strings.EqualFold(unquoted(v), typed) })
		}
		if n, err := strconv.Atoi(typed); err == nil && f.numbered() {
			i = n - 1
		}
		if i < 0 || i >= len(f.Enum) {
			return "", errors.New("choose one of: " + f.hint())
		}
		value = string(f.Enum[i])
	case f.Type == "string":
		value = quote(typed)
	case f.Type == "boolean":
		value = map[string]string{"y": "true", "yes": "true", "true": "true", "n": "false", "no": "false", "false": "false"}[strings.ToLower(typed)]
	}
	if !json.Valid([]byte(value)) {
		return "", errors.New("give " + f.hint())
	}
	if validate.Check(string(f.schema)) != nil { // It refers to the whole schema, which is checked last.
		return value, nil
	}
	return value, validate.Validate(string(f.schema), value)
}
