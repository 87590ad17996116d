package workflow

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/rondo/rondo/internal/metatype"
)

// metaSchema returns the JSON Schema of what encoding/json writes for t, or ""
// if any object would do.
//
// The library's own inference is used for scalars only. It refuses recursive
// types and integer keys, and its schemas reject what Go writes for a nil map,
// []byte, ",string", a nil embedded pointer and a custom marshaler.
func metaSchema(t reflect.Type) (string, error) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	d := deriver{open: map[reflect.Type]bool{}, refs: map[reflect.Type]string{}}
	s, err := d.derive(t)
	if err != nil {
		return "", fmt.Errorf("the meta type %s cannot be written as JSON: %w", t, err)
	}
	if t.Kind() == reflect.Map && len(s.Types) > 0 {
		s.Type, s.Types = "object", nil // A meta of null is recorded as {}.
	}
	if s.Type != "object" && (s.Type != "" || len(s.Types) > 0) {
		return "", fmt.Errorf("the meta type %s is not written as a JSON object; make it a field of a struct", t)
	}
	if len(s.Properties) == 0 && s.AdditionalProperties == nil {
		return "", nil
	}
	s.Defs = d.defs
	text, err := json.Marshal(s)
	return string(text), err
}

type deriver struct {
	open map[reflect.Type]bool   // the types on the way to this one
	refs map[reflect.Type]string // the names of those that contain themselves
	defs map[string]*jsonschema.Schema
}

func (d *deriver) derive(t reflect.Type) (*jsonschema.Schema, error) {
	if d.open[t] && t.Name() != "" {
		if d.refs[t] == "" {
			d.refs[t] = "type" + strconv.Itoa(len(d.refs)+1)
		}
		return &jsonschema.Schema{Ref: "#/$defs/" + d.refs[t]}, nil
	}
	d.open[t] = true
	defer delete(d.open, t)
	s, err := d.byKind(t)
	if name := d.refs[t]; name != "" && err == nil {
		if d.defs == nil {
			d.defs = map[string]*jsonschema.Schema{}
		}
		d.defs[name] = s.CloneSchemas()
	}
	return s, err
}

var (
	jsonMarshaler = reflect.TypeFor[json.Marshaler]()
	textMarshaler = reflect.TypeFor[encoding.TextMarshaler]()
)

func (d *deriver) byKind(t reflect.Type) (*jsonschema.Schema, error) {
	switch {
	case t.Kind() == reflect.Pointer:
		s, err := d.derive(t.Elem())
		return orNull(s), err
	case t == reflect.TypeFor[time.Time]():
		// A pattern, since "format" is only a note. Text that Go cannot parse
		// should cost the role an attempt, not fail the moderator.
		return &jsonschema.Schema{
			Type: "string", Format: "date-time",
			Pattern: `^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$`,
		}, nil
	case t == reflect.TypeFor[json.Number]():
		return &jsonschema.Schema{Type: "number"}, nil
	case t.Kind() == reflect.Interface:
		return &jsonschema.Schema{}, nil
	case t.Implements(textMarshaler) && !reflect.PointerTo(t).Implements(jsonMarshaler):
		return &jsonschema.Schema{Type: "string"}, nil
	case metatype.MarshalsItself(t):
		return &jsonschema.Schema{}, nil
	}
	switch t.Kind() {
	case reflect.Struct:
		return d.object(t)
	case reflect.Map:
		return d.dictionary(t)
	case reflect.Slice, reflect.Array:
		return d.list(t)
	}
	return jsonschema.ForType(t, nil)
}

func (d *deriver) object(t reflect.Type) (*jsonschema.Schema, error) {
	s := &jsonschema.Schema{Type: "object"}
	for _, f := range metatype.GoFields(t) {
		property, err := d.derive(f.Type)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
		if f.Quoted {
			property = quoted(f.Type)
		}
		property.Description = f.Tag.Get("jsonschema")
		if s.Properties == nil {
			s.Properties = map[string]*jsonschema.Schema{}
		}
		s.Properties[f.Name] = property
		s.PropertyOrder = append(s.PropertyOrder, f.Name)
		if !f.Optional {
			s.Required = append(s.Required, f.Name)
		}
	}
	return s, nil
}

// quoted returns the schema of a scalar with the ",string" option.
func quoted(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.Pointer {
		return orNull(quoted(t.Elem()))
	}
	pattern := `^-?\d+(\.\d+)?([eE][+-]?\d+)?$`
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		pattern = `^(true|false)$`
	case zero.CanInt():
		pattern = `^-?\d+$`
	case zero.CanUint():
		pattern = `^\d+$`
	case t.Kind() == reflect.String && t != reflect.TypeFor[json.Number]():
		pattern = `^".*"$`
	}
	return &jsonschema.Schema{Type: "string", Pattern: pattern}
}

func (d *deriver) dictionary(t reflect.Type) (*jsonschema.Schema, error) {
	s := &jsonschema.Schema{Type: "object"}
	switch key := reflect.Zero(t.Key()); {
	case key.Kind() == reflect.String, t.Key().Implements(textMarshaler):
	case key.CanInt(), key.CanUint():
		s.PropertyNames = quoted(t.Key())
	default:
		return nil, fmt.Errorf("a map's keys must be strings or integers, not %s", t.Key())
	}
	value, err := d.derive(t.Elem())
	if err == nil && !reflect.ValueOf(*value).IsZero() {
		s.AdditionalProperties = value
	}
	return orNull(s), err
}

func (d *deriver) list(t reflect.Type) (*jsonschema.Schema, error) {
	if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && !metatype.MarshalsItself(t.Elem()) {
		return orNull(&jsonschema.Schema{Type: "string", ContentEncoding: "base64"}), nil
	}
	item, err := d.derive(t.Elem())
	s := &jsonschema.Schema{Type: "array", Items: item}
	if t.Kind() == reflect.Slice {
		return orNull(s), err
	}
	s.MinItems, s.MaxItems = new(t.Len()), new(t.Len())
	return s, err
}

func orNull(s *jsonschema.Schema) *jsonschema.Schema {
	switch {
	case s == nil:
	case s.Ref != "":
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{s, {Type: "null"}}}
	case s.Type != "":
		s.Type, s.Types = "", []string{s.Type, "null"}
	}
	return s
}
