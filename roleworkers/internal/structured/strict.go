package structured

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Strict returns the schema for OpenAI's strict mode, in which an optional
// property is a required one that may be null. It returns "" if the mode cannot
// express the schema, as with a map or a value of any type.
func (f *Format) Strict() string {
	return dialect{allRequired: true, bounds: []string{"minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"}}.of(f.Schema)
}

// Closed is Strict for Anthropic's structured outputs, which have optional
// properties but no bounds.
func (f *Format) Closed() string { return dialect{}.of(f.Schema) }

// A dialect is the part of JSON Schema that a provider holds a model to. Other
// constraints become part of the description, and are checked afterwards.
type dialect struct {
	allRequired bool
	bounds      []string
}

func (d dialect) of(schema string) string {
	out, ok := d.convert(gjson.Parse(schema))
	if !ok {
		return ""
	}
	return out
}

func (d dialect) convert(schema gjson.Result) (string, bool) {
	has := func(keyword string) bool { return schema.Get(keyword).Exists() }
	is := func(name string) bool {
		return slices.ContainsFunc(schema.Get("type").Array(), func(t gjson.Result) bool { return t.Str == name })
	}
	if ref := schema.Get("$ref"); ref.Exists() {
		return object{{"$ref", ref.Raw}}.String(), !has("properties") && (ref.Str == "#" || isDefinition(ref.Str))
	}
	var out object
	union := has("anyOf") || has("oneOf")
	switch {
	case union && (has("properties") || has("anyOf") && has("oneOf")), is("array") && !has("items"):
		return "", false
	case has("type") || union:
	case allStrings(schema.Get("enum")) || schema.Get("const").Type == gjson.String:
		out = object{{"type", `"string"`}}
	default:
		return "", false
	}

	var notes []string
	for _, m := range members(schema) {
		value, ok := gjson.Parse(m.raw), true
		switch m.key {
		case "type", "enum", "const":
		case "description", "title", "required", "$comment":
			continue
		case "additionalProperties":
			if value.Type != gjson.False {
				return "", false
			}
			continue
		case "allOf", "patternProperties", "prefixItems", "if", "dependentSchemas", "dependencies", "$dynamicRef":
			return "", false
		case "items":
			m.raw, ok = d.convert(value)
		case "anyOf", "oneOf":
			m.key = "anyOf"
			m.raw, ok = d.convertList(value)
		case "$defs", "definitions":
			m.raw, ok = d.convertNamed(value, func(string) bool { return false })
		case "properties":
			m.raw, ok = d.convertNamed(value, func(name string) bool { return d.allRequired && !requires(schema, name) })
		default:
			if !slices.Contains(d.bounds, m.key) {
				notes = append(notes, m.key+": "+m.raw)
				continue
			}
		}
		if !ok {
			return "", false
		}
		out = append(out, m)
	}
	if is("object") {
		names := members(schema.Get("properties")).keys()
		required := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !requires(schema, name) })
		if len(names) == 0 || len(required) < len(schema.Get("required").Array()) {
			return "", false
		}
		if d.allRequired {
			required = names
		}
		out = append(out, member{"required", marshal(required)}, member{"additionalProperties", "false"})
	}
	description := schema.Get("description").Str
	if len(notes) > 0 {
		description = strings.TrimSpace(description + " (" + strings.Join(notes, ", ") + ")")
	}
	if description != "" {
		out = append(out, member{"description", marshal(description)})
	}
	return out.String(), true
}

func (d dialect) convertList(schemas gjson.Result) (string, bool) {
	var out []string
	for _, schema := range schemas.Array() {
		converted, ok := d.convert(schema)
		if !ok {
			return "", false
		}
		out = append(out, converted)
	}
	return list(out), true
}

func (d dialect) convertNamed(schemas gjson.Result, nullable func(name string) bool) (string, bool) {
	out := members(schemas)
	for i, m := range out {
		converted, ok := d.convert(gjson.Parse(m.raw))
		if !ok {
			return "", false
		}
		if nullable(m.key) {
			converted = `{"anyOf":[` + converted + `,{"type":"null"}]}`
		}
		out[i].raw = converted
	}
	return out.String(), true
}

func allStrings(values gjson.Result) bool {
	return values.IsArray() && !slices.ContainsFunc(values.Array(), func(v gjson.Result) bool { return v.Type != gjson.String })
}
