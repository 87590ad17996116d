// Package metatype reduces the JSON Schema of a role's meta to what a type
// system can say. Conditions are checked against that, and typegen prints it.
package metatype

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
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
	anything = &Type{}
	kinds    = map[string]Kind{
		"null": Null, "boolean": Boolean, "integer": Integer, "number": Number, "string": String, "array": Array, "object": Object,
	}
)

// Of returns the type of a valid schema. No schema is an Object without fields.
func Of(schema string) *Type {
	if schema == "" {
		return &Type{Kind: Object}
	}
	decoder := json.NewDecoder(strings.NewReader(schema))
	decoder.UseNumber()
	root, _ := decode(decoder).(*object)
	return reducer{root, map[*object]*Type{}}.reduce(root)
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
		return anything
	}
	return t.Elem
}

type reducer struct {
	root *object
	done map[*object]*Type
}

func (r reducer) reduce(schema any) *Type {
	s, _ := schema.(*object)
	if s == nil {
		return anything
	}
	if t, ok := r.done[s]; ok {
		return t
	}
	r.done[s] = anything // This is what a schema that refers to itself finds.
	if s.get("$id") != nil {
		r.root = s
	}
	r.done[s] = r.build(s)
	return r.done[s]
}

func (r reducer) build(s *object) *Type {
	var options []*Type
	values := listOf(s.get("enum"))
	if constant, ok := s.values["const"]; ok {
		values = []any{constant}
	}
	switch ref, _ := s.get("$ref").(string); {
	case s.get("type") != nil:
		for _, name := range listOf(s.get("type")) {
			name, _ := name.(string)
			options = append(options, r.ofKind(kinds[name], s, values))
		}
	case len(values) > 0:
		for _, value := range values {
			options = append(options, literal(value))
		}
	case ref != "":
		return r.reduce(r.resolve(ref))
	case s.get("properties") != nil:
		return r.ofKind(Object, s, nil)
	case s.get("items") != nil:
		return r.ofKind(Array, s, nil)
	case len(listOf(s.get("allOf"))) == 1:
		return r.reduce(listOf(s.get("allOf"))[0])
	default:
		for _, option := range slices.Concat(listOf(s.get("anyOf")), listOf(s.get("oneOf"))) {
			options = append(options, r.reduce(option))
		}
	}
	return union(options)
}

func (r reducer) ofKind(kind Kind, s *object, values []any) *Type {
	t := &Type{Kind: kind}
	switch kind {
	case String:
		for _, value := range values {
			if value, ok := value.(string); ok {
				t.Enum = append(t.Enum, value)
			}
		}
	case Array:
		if t.Elem = anything; s.get("prefixItems") == nil {
			t.Elem = r.reduce(s.get("items"))
		}
	case Object:
		r.fields(t, s)
	}
	return t
}

func (r reducer) fields(t *Type, s *object) {
	if others, ok := s.get("additionalProperties").(*object); ok {
		t.Elem = r.reduce(others)
	}
	for _, keyword := range []string{"patternProperties", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "$ref"} {
		if s.get(keyword) != nil {
			t.Elem = anything
		}
	}
	if s.get("additionalProperties") == true {
		t.Elem = anything
	}
	properties, _ := s.get("properties").(*object)
	if properties == nil || len(properties.keys) == 0 {
		t.Kind, t.Elem = Map, t.Item()
		return
	}
	t.index = map[string]int{}
	add := func(field Field) {
		t.index[field.Name] = len(t.Fields)
		t.Fields = append(t.Fields, field)
	}
	for _, name := range properties.keys {
		schema, _ := properties.get(name).(*object)
		description, _ := schema.get("description").(string)
		add(Field{Name: name, Description: description, Type: r.reduce(schema)})
	}
	for _, name := range listOf(s.get("required")) {
		name, _ := name.(string)
		if t.Field(name) == nil {
			add(Field{Name: name, Type: t.Item()})
		}
		t.Field(name).Required = true
	}
}

func (r reducer) resolve(ref string) any {
	pointer, err := url.PathUnescape(ref)
	parts := strings.Split(pointer, "/")
	if err != nil || parts[0] != "#" {
		return nil
	}
	at := r.root
	for _, part := range parts[1:] {
		at, _ = at.get(strings.NewReplacer("~1", "/", "~0", "~").Replace(part)).(*object)
	}
	return at
}

func literal(value any) *Type {
	switch v := value.(type) {
	case nil:
		return &Type{Kind: Null}
	case bool:
		return &Type{Kind: Boolean}
	case string:
		return &Type{Kind: String, Enum: []string{v}}
	case json.Number:
		if strings.ContainsAny(string(v), ".eE") {
			return &Type{Kind: Number}
		}
		return &Type{Kind: Integer}
	}
	return anything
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
			return anything
		}
	}
	switch {
	case out == nil && nullable:
		return &Type{Kind: Null}
	case out == nil, out.Kind == Any:
		return anything
	}
	seen := map[string]bool{}
	out.Enum = slices.DeleteFunc(out.Enum, func(value string) bool {
		defer func() { seen[value] = true }()
		return seen[value]
	})
	out.Nullable = nullable
	return out
}
