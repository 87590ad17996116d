package metatype

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A GoField is one key of the object that encoding/json writes for a struct.
type GoField struct {
	Name, GoName     string
	Tag              reflect.StructTag
	Type             reflect.Type
	Optional, Quoted bool
	Depth            int // of embedding

	tagged bool
}

// GoFields lists a struct's keys by the rules of encoding/json, which does not
// export them. Of the fields that share a name, the shallowest wins, then the
// tagged one; a tie hides them all.
func GoFields(t reflect.Type) []GoField {
	all := candidates(t, nil, false)
	var fields []GoField
	for i, f := range all {
		hidden := false
		for j, rival := range all {
			if j != i && rival.Name == f.Name {
				hidden = hidden || rival.Depth < f.Depth || rival.Depth == f.Depth && (rival.tagged || !f.tagged)
			}
		}
		if !hidden {
			fields = append(fields, f)
		}
	}
	return fields
}

// candidates lists the fields of t, which is embedded in each of outer. Those
// behind a pointer are optional, since a nil one writes nothing.
func candidates(t reflect.Type, outer []reflect.Type, behindPointer bool) []GoField {
	if slices.Contains(outer, t) {
		return nil
	}
	var fields []GoField
	for f := range t.Fields() {
		inner := f.Type
		if inner.Kind() == reflect.Pointer && inner.Name() == "" {
			inner = inner.Elem()
		}
		embedded := f.Anonymous && inner.Kind() == reflect.Struct
		tag := f.Tag.Get("json")
		if tag == "-" || !f.IsExported() && !embedded {
			continue
		}
		parts := strings.Split(tag, ",")
		name, options := parts[0], parts[1:]
		if !Taggable(name) {
			name = ""
		}
		if embedded && name == "" {
			fields = append(fields, candidates(inner, append(slices.Clip(outer), t), behindPointer || inner != f.Type)...)
			continue
		}
		fields = append(fields, GoField{
			Name: cmp.Or(name, f.Name), GoName: f.Name, Tag: f.Tag, Type: f.Type,
			Optional: behindPointer || slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero"),
			Quoted:   slices.Contains(options, "string") && scalar(inner) && !MarshalsItself(inner),
			Depth:    len(outer), tagged: name != "",
		})
	}
	return fields
}

// Taggable reports whether a struct tag can give a field that name. Package json ignores any other without a word.
func Taggable(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", c)
	})
}

// MarshalsItself reports whether a type chooses its own JSON.
func MarshalsItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func scalar(t reflect.Type) bool {
	zero := reflect.Zero(t)
	return zero.CanInt() || zero.CanUint() || zero.CanFloat() || t.Kind() == reflect.Bool || t.Kind() == reflect.String
}
