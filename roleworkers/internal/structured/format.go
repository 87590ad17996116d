// Package structured turns the schema of a role's meta into one that a model can
// fill in, and the model's reply back into content and meta.
//
// JSON is handled as text throughout. A model writes properties in the order of
// the schema, and a script sees them in the order of the reply.
package structured

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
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
	return wrap(schema, valueKey, `{"type":"object","properties":{"value":%s},"required":["value"],"additionalProperties":false%s}`)
}

// ForResult returns the format of a role that gives both content and meta.
func ForResult(schema string) *Format {
	return wrap(schema, metaKey, `{"type":"object","properties":{"content":{"type":"string","description":"Your whole answer, for the others to read."},`+
		`"meta":%s},"required":["content","meta"],"additionalProperties":false%s}`)
}

// wrap puts schema and its definitions in outer, as the property key.
func wrap(schema, key, outer string) *Format {
	root, base, definitions := gjson.Parse(schema), "/properties/"+key, ""
	// Providers resolve references only to definitions at the top.
	for _, keyword := range []string{"$defs", "definitions"} {
		if found := root.Get(keyword); found.Exists() {
			definitions += fmt.Sprintf(",%q:%s", keyword, rebase(found, base))
		}
	}
	inner := rebase(root, base, "$schema", "$id", "$defs", "definitions")
	return &Format{Schema: fmt.Sprintf(outer, inner, definitions), meta: schema, key: key}
}

// rebase returns schema as it must read once it is moved to the pointer base,
// without the keywords in drop.
func rebase(schema gjson.Result, base string, drop ...string) string {
	return rewrite(schema, func(key string, value gjson.Result) string {
		switch pointer, local := strings.CutPrefix(value.Str, "#"); {
		case slices.Contains(drop, key):
			return ""
		case key == "$ref" && local && (pointer == "" || pointer[0] == '/') && !isDefinition(value.Str):
			return text.JSON("#" + base + pointer)
		}
		return rebase(value, base)
	})
}

func isDefinition(ref string) bool {
	return strings.HasPrefix(ref, "#/$defs/") || strings.HasPrefix(ref, "#/definitions/")
}

// Instructions ask for the format in words, for a model that is not held to it.
func (f *Format) Instructions() string {
	return "Give your final answer as one JSON object that fits this JSON Schema, with no other text:\n" + f.Schema
}

// rewrite returns an object or an array with each value replaced by what edit makes
// of it, or left out if that is "". An item has no key. Other values stay as they are.
func rewrite(whole gjson.Result, edit func(key string, value gjson.Result) string) string {
	if whole.Type != gjson.JSON {
		return whole.Raw
	}
	var parts []string
	for key, value := range whole.ForEach {
		if edited := edit(key.Str, value); edited != "" && whole.IsArray() {
			parts = append(parts, edited)
		} else if edited != "" {
			parts = append(parts, key.Raw+":"+edited)
		}
	}
	if whole.IsArray() {
		return "[" + strings.Join(parts, ",") + "]"
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func requires(schema gjson.Result, property string) bool {
	return slices.ContainsFunc(schema.Get("required").Array(), func(r gjson.Result) bool { return r.Str == property })
}
