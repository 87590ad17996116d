package structured

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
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
	// failed is set on meeting what the dialect cannot express.
	failed bool
}

func (d dialect) of(schema string) string {
	if out := d.convert("", gjson.Parse(schema)); !d.failed {
		return out
	}
	return ""
}

func (d *dialect) failIf(inexpressible bool) { d.failed = d.failed || inexpressible }

func (d *dialect) convert(_ string, schema gjson.Result) string {
	has := func(keyword string) bool { return schema.Get(keyword).Exists() }
	is := func(name string) bool {
		return slices.ContainsFunc(schema.Get("type").Array(), func(t gjson.Result) bool { return t.Str == name })
	}
	if ref := schema.Get("$ref"); ref.Exists() {
		d.failIf(has("properties") || ref.Str != "#" && !isDefinition(ref.Str))
		return `{"$ref":` + ref.Raw + "}"
	}
	var members, notes, names, required []string
	union := has("anyOf") || has("oneOf")
	d.failIf(union && has("properties") || has("anyOf") && has("oneOf") || is("array") && !has("items"))
	if !has("type") && !union {
		d.failIf(!allStrings(schema.Get("enum")) && schema.Get("const").Type != gjson.String)
		members = []string{`"type":"string"`}
	}
	for key, value := range schema.ForEach {
		switch keyword := key.Str; keyword {
		case "description", "title", "required", "$comment":
		case "additionalProperties":
			d.failIf(value.Type != gjson.False)
		case "allOf", "patternProperties", "prefixItems", "if", "dependentSchemas", "dependencies", "$dynamicRef":
			d.failed = true
		case "items":
			members = append(members, `"items":`+d.convert("", value))
		case "anyOf", "oneOf":
			members = append(members, `"anyOf":`+rewrite(value, d.convert))
		case "$defs", "definitions":
			members = append(members, key.Raw+":"+rewrite(value, d.convert))
		case "properties":
			members = append(members, `"properties":`+rewrite(value, func(name string, property gjson.Result) string {
				if names = append(names, text.JSON(name)); requires(schema, name) {
					required = append(required, text.JSON(name))
				} else if d.allRequired {
					return `{"anyOf":[` + d.convert("", property) + `,{"type":"null"}]}`
				}
				return d.convert("", property)
			}))
		default:
			if keyword == "type" || keyword == "enum" || keyword == "const" || slices.Contains(d.bounds, keyword) {
				members = append(members, key.Raw+":"+value.Raw)
			} else {
				notes = append(notes, keyword+": "+value.Raw)
			}
		}
	}
	if is("object") {
		if d.failIf(len(names) == 0 || len(required) < len(schema.Get("required").Array())); d.allRequired {
			required = names
		}
		members = append(members, `"required":[`+strings.Join(required, ",")+"]", `"additionalProperties":false`)
	}
	description := schema.Get("description").Str
	if len(notes) > 0 {
		description = strings.TrimSpace(description + " (" + strings.Join(notes, ", ") + ")")
	}
	if description != "" {
		members = append(members, `"description":`+text.JSON(description))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func allStrings(values gjson.Result) bool {
	return values.IsArray() && !slices.ContainsFunc(values.Array(), func(v gjson.Result) bool { return v.Type != gjson.String })
}
