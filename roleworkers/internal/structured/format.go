// Package structured turns the schema of a role's meta into one that a model can
// fill in, and the model's reply back into content and meta.
//
// JSON is handled as text throughout. A model writes properties in the order of
// the schema, and a script sees them in the order of the reply.
package structured

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Format asks for one JSON object, which is all that providers accept.
type Format struct {
	// Schema is the schema of that object.
	Schema string

	meta string // The schema that the meta must fit.
	key  string // The property that holds the meta, or "" for the whole object.
}

const (
	metaKey  = "meta"
	valueKey = "value"
)

// ForValue returns the format of a script's call, which needs only a value.
func ForValue(schema string) *Format {
	root := gjson.Parse(schema)
	plain := root.Get("type").Str == "object" &&
		!slices.ContainsFunc([]string{"anyOf", "oneOf", "allOf", "$ref"}, func(k string) bool { return root.Get(k).Exists() })
	if plain {
		return &Format{Schema: rebase(root, "", "$schema", "$id"), meta: schema}
	}
	return wrap(schema, valueKey, nil)
}

// ForResult returns the format of a role that gives both content and meta.
func ForResult(schema string) *Format {
	return wrap(schema, metaKey, object{{"content", `{"type":"string","description":"Your whole answer, for the others to read."}`}})
}

func wrap(schema, key string, properties object) *Format {
	root, base := gjson.Parse(schema), "/properties/"+key
	properties = append(properties, member{key, rebase(root, base, "$schema", "$id", "$defs", "definitions")})
	outer := object{
		{"type", `"object"`},
		{"properties", properties.String()},
		{"required", marshal(properties.keys())},
		{"additionalProperties", "false"},
	}
	// Providers resolve references only to definitions at the top.
	for _, m := range members(gjson.Parse(rebase(root, base))) {
		if m.key == "$defs" || m.key == "definitions" {
			outer = append(outer, m)
		}
	}
	return &Format{Schema: outer.String(), meta: schema, key: key}
}

// rebase returns schema as it must read once it is moved to the pointer base,
// without the keywords in drop.
func rebase(schema gjson.Result, base string, drop ...string) string {
	switch {
	case schema.IsArray():
		var items []string
		for _, item := range schema.Array() {
			items = append(items, rebase(item, base))
		}
		return list(items)
	case !schema.IsObject():
		return schema.Raw
	}
	var out object
	for _, m := range members(schema) {
		value := gjson.Parse(m.raw)
		switch {
		case slices.Contains(drop, m.key):
			continue
		case m.key == "$ref" && value.Type == gjson.String:
			pointer, local := strings.CutPrefix(value.Str, "#")
			if local && (pointer == "" || pointer[0] == '/') && !isDefinition(value.Str) {
				m.raw = marshal("#" + base + pointer)
			}
		default:
			m.raw = rebase(value, base)
		}
		out = append(out, m)
	}
	return out.String()
}

func isDefinition(ref string) bool {
	return strings.HasPrefix(ref, "#/$defs/") || strings.HasPrefix(ref, "#/definitions/")
}

// Instructions ask for the format in words, for a model that is not held to it.
func (f *Format) Instructions() string {
	return "Give your final answer as one JSON object that fits this JSON Schema, with no other text:\n" + f.Schema
}

// An object is a JSON object that keeps its order.
type object []member

type member struct{ key, raw string }

func members(value gjson.Result) (o object) {
	if value.IsObject() {
		value.ForEach(func(key, value gjson.Result) bool {
			o = append(o, member{key.Str, value.Raw})
			return true
		})
	}
	return o
}

func (o object) keys() []string {
	keys := []string{}
	for _, m := range o {
		keys = append(keys, m.key)
	}
	return keys
}

func (o object) String() string {
	var parts []string
	for _, m := range o {
		parts = append(parts, marshal(m.key)+":"+m.raw)
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func list(items []string) string { return "[" + strings.Join(items, ",") + "]" }

func marshal[T string | []string](value T) string {
	data, _ := json.Marshal(value) // Strings always encode.
	return string(data)
}

func requires(schema gjson.Result, property string) bool {
	return slices.ContainsFunc(schema.Get("required").Array(), func(r gjson.Result) bool { return r.Str == property })
}
