package workflow

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A jsonField is one key of the object that encoding/json writes for a struct.
type jsonField struct {
	name, goName, description string
	tag                       reflect.StructTag
	typ                       reflect.Type
	optional, quoted          bool

	depth  int // of embedding
	tagged bool
}

// jsonFields lists a struct's keys by the rules of encoding/json, which does not
// export them. Of the fields that share a name, the shallowest wins, then the
// tagged one; a tie hides them all.
func jsonFields(t reflect.Type) []jsonField {
	all := candidates(t, nil, false)
	var fields []jsonField
	for i, f := range all {
		hidden := false
		for j, rival := range all {
			if j != i && rival.name == f.name {
				hidden = hidden || rival.depth < f.depth || rival.depth == f.depth && (rival.tagged || !f.tagged)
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
func candidates(t reflect.Type, outer []reflect.Type, behindPointer bool) []jsonField {
	if slices.Contains(outer, t) {
		return nil
	}
	var fields []jsonField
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
		if strings.ContainsFunc(name, invalidInName) {
			name = ""
		}
		if embedded && name == "" {
			fields = append(fields, candidates(inner, append(slices.Clip(outer), t), behindPointer || inner != f.Type)...)
			continue
		}
		fields = append(fields, jsonField{
			name: cmp.Or(name, f.Name), goName: f.Name, tag: f.Tag, description: f.Tag.Get("jsonschema"), typ: f.Type,
			optional: behindPointer || slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero"),
			quoted:   slices.Contains(options, "string") && scalar(inner) && !marshalsItself(inner),
			depth:    len(outer), tagged: name != "",
		})
	}
	return fields
}

func invalidInName(c rune) bool {
	return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", c)
}

func scalar(t reflect.Type) bool {
	zero := reflect.Zero(t)
	return zero.CanInt() || zero.CanUint() || zero.CanFloat() || t.Kind() == reflect.Bool || t.Kind() == reflect.String
}
