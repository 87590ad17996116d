// Package metatype reduces the JSON Schema of a role's meta to what a type
// system can say. Conditions are checked against that, and typegen prints it.
// It also lists the JSON keys of a Go struct, for those who make a schema of one.
package metatype

import (
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Kind is the broad sort of a Type.
type Kind int

// The kinds. Any also stands for whatever is too intricate for the others.
const (
	Any Kind = iota
	Null
	Boolean
	Integer
	Number
	String
	Array
	// Object has declared fields; Map is an object without.
	Object
	Map
)

// A Type holds at least every value that fits its schema. Types may be shared,
// but never form a cycle.
type Type struct {
	Kind     Kind
	Nullable bool
	// Enum lists the values of a String, if the schema does.
	Enum []string
	// Elem is the type of an Array's items or a Map's values. An Object has one
	// only if its schema speaks of fields beyond those that it names.
	Elem   *Type
	Fields []Field

	index map[string]int
}

// A Field is a declared field of an Object.
type Field struct {
	Name        string
	Description string
	Required    bool
	Type        *Type
}

var (
	// Anything is the type of any value.
	Anything = &Type{}
	kinds    = map[string]Kind{
		"null": Null, "boolean": Boolean, "integer": Integer, "number": Number, "string": String, "array": Array, "object": Object,
	}
)

// Of returns the type of a valid schema. No schema is an Object without fields.
func Of(schema string) *Type {
	if schema == "" {
		return &Type{Kind: Object}
	}
	root := gjson.Parse(schema)
	return reducer{root, map[int]*Type{}, map[int]object{}}.reduce(root)
}

// Field returns the declared field of that name, or nil.
func (t *Type) Field(name string) *Field {
	if i, ok := t.index[name]; ok {
		return &t.Fields[i]
	}
	return nil
}

// Names returns the names of the declared fields. A nil Type has none.
func (t *Type) Names() (names []string) {
	if t != nil {
		for _, field := range t.Fields {
			names = append(names, field.Name)
		}
	}
	return names
}

// Item returns Elem, or the type of any value if there is none.
func (t *Type) Item() *Type {
	if t.Elem == nil {
		return Anything
	}
	return t.Elem
}

type object = map[string]gjson.Result

// A reducer knows each part of a schema by its offset in the text.
type reducer struct {
	root    gjson.Result
	done    map[int]*Type
	objects map[int]object // so that each $ref does not scan the text again
}

func (r reducer) reduce(schema gjson.Result) *Type {
	if !schema.IsObject() {
		return Anything
	}
	if t, ok := r.done[schema.Index]; ok {
		return t
	}
	r.done[schema.Index] = Anything // This is what a schema that refers to itself finds.
	s := schema.Map()
	if s["$id"].Exists() {
		r.root = schema
	}
	r.done[schema.Index] = r.build(s)
	return r.done[schema.Index]
}

func (r reducer) build(s object) *Type {
	var options []*Type
	values := s["enum"].Array()
	if constant, ok := s["const"]; ok {
		values = []gjson.Result{constant}
	}
	switch {
	case s["type"].Exists():
		for _, name := range s["type"].Array() {
			options = append(options, r.ofKind(kinds[name.Str], s, values))
		}
	case len(values) > 0:
		for _, value := range values {
			options = append(options, r.ofKind(kindOf(value), nil, []gjson.Result{value}))
		}
	case s["$ref"].Str != "":
		return r.reduce(r.resolve(s["$ref"].Str))
	case s["properties"].Exists():
		return r.ofKind(Object, s, nil)
	case s["items"].Exists():
		return r.ofKind(Array, s, nil)
	case len(s["allOf"].Array()) == 1:
		return r.reduce(s["allOf"].Array()[0])
	default:
		for _, option := range slices.Concat(s["anyOf"].Array(), s["oneOf"].Array()) {
			options = append(options, r.reduce(option))
		}
	}
	return union(options)
}

func (r reducer) ofKind(kind Kind, s object, values []gjson.Result) *Type {
	t := &Type{Kind: kind}
	switch kind {
	case String:
		for _, value := range values {
			if value.Type == gjson.String {
				t.Enum = append(t.Enum, value.Str)
			}
		}
	case Array:
		if t.Elem = Anything; !s["prefixItems"].Exists() {
			t.Elem = r.reduce(s["items"])
		}
	case Object:
		r.fields(t, s)
	}
	return t
}

func (r reducer) fields(t *Type, s object) {
	if others := s["additionalProperties"]; others.IsObject() || others.Bool() {
		t.Elem = r.reduce(others)
	}
	for _, keyword := range []string{"patternProperties", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "$ref"} {
		if s[keyword].Exists() {
			t.Elem = Anything
		}
	}
	t.index = map[string]int{}
	add := func(field Field) {
		t.index[field.Name] = len(t.Fields)
		t.Fields = append(t.Fields, field)
	}
	for name, schema := range s["properties"].ForEach {
		add(Field{Name: name.Str, Description: schema.Get("description").Str, Type: r.reduce(schema)})
	}
	if len(t.Fields) == 0 {
		t.Kind, t.Elem = Map, t.Item()
		return
	}
	for _, name := range s["required"].Array() {
		if t.Field(name.Str) == nil {
			add(Field{Name: name.Str, Type: t.Item()})
		}
		t.Field(name.Str).Required = true
	}
}

func (r reducer) resolve(ref string) gjson.Result {
	pointer, err := url.PathUnescape(ref)
	parts := strings.Split(pointer, "/")
	if err != nil || parts[0] != "#" {
		return gjson.Result{}
	}
	at := r.root
	for i := 1; i < len(parts) && at.IsObject(); i++ {
		if r.objects[at.Index] == nil {
			r.objects[at.Index] = at.Map()
		}
		at = r.objects[at.Index][strings.NewReplacer("~1", "/", "~0", "~").Replace(parts[i])]
	}
	return at
}

func kindOf(value gjson.Result) Kind {
	if value.Type == gjson.Number && strings.ContainsAny(value.Raw, ".eE") {
		return Number
	}
	return map[gjson.Type]Kind{gjson.Null: Null, gjson.True: Boolean, gjson.False: Boolean, gjson.String: String, gjson.Number: Integer}[value.Type]
}

// union returns the narrowest Type that holds all the options.
func union(options []*Type) *Type {
	var out *Type
	nullable := false
	for _, t := range options {
		nullable = nullable || t.Nullable || t.Kind == Null
		switch {
		case t.Kind == Null:
		case out == nil:
			first := *t
			out, first.Enum = &first, slices.Clone(t.Enum)
		case out.Kind == String && t.Kind == String && out.Enum != nil && t.Enum != nil:
			out.Enum = append(out.Enum, t.Enum...)
		case out.Kind == t.Kind && t.Kind < Array:
			out.Enum = nil
		case min(out.Kind, t.Kind) == Integer && max(out.Kind, t.Kind) == Number:
			out.Kind = Number
		default:
			return Anything
		}
	}
	switch {
	case out == nil && nullable:
		return &Type{Kind: Null}
	case out == nil, out.Kind == Any:
		return Anything
	}
	seen := map[string]bool{}
	out.Enum = slices.DeleteFunc(out.Enum, func(value string) bool {
		defer func() { seen[value] = true }()
		return seen[value]
	})
	out.Nullable = nullable
	return out
}
