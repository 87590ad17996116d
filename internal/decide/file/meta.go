package file

import (
	"encoding/json"
	"math/big"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/validate"
)

const (
	startSchema = `{"type":"object","properties":{"maxRounds":{"type":"integer"}},"required":["maxRounds"]}`
	checkSchema = `{"type":"object","properties":{"ok":{"type":"boolean"},"exitCode":{"type":"integer"}},"required":["ok","exitCode"]}`
)

var (
	typeNames = []string{"string", "number", "integer", "boolean", "array", "object", "null"}
	// otherTypeNames are what other languages call the same types.
	otherTypeNames = map[string]string{
		"str": "string", "text": "string", "float": "number", "double": "number", "int": "integer",
		"bool": "boolean", "list": "array", "map": "object", "dict": "object",
	}

	// Keywords whose value is a schema or a list of them; a mapping to them; neither.
	schemaKeywords = strings.Fields(`items prefixItems additionalItems unevaluatedItems contains additionalProperties
		unevaluatedProperties propertyNames allOf anyOf oneOf not if then else contentSchema`)
	mappingKeywords = strings.Fields(`properties patternProperties dependentSchemas $defs definitions`)
	keywords        = slices.Concat(strings.Fields(`type enum const required description title default example examples
		format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems
		uniqueItems minContains maxContains minProperties maxProperties dependentRequired dependencies deprecated readOnly
		writeOnly contentEncoding contentMediaType $ref $id $schema $anchor $dynamicRef $dynamicAnchor $comment`),
		schemaKeywords, mappingKeywords)
)

// fields returns the JSON Schema of an object that has the fields declared under key. If
// required is not nil, it says of each field with no mistake whether it must be there, given
// its own schema.
func (r *reader) fields(key string, n *node, required func(field pair, alone string) bool) string {
	if n.kind != mapping && n.kind != null {
		r.refuse(n.at, "%s must map each field to its type, as in approved: boolean, but is %s", key, n.describe())
	}
	if len(n.pairs) == 0 {
		return ""
	}
	if t, p := n.get("type"), n.get("properties"); t != nil && t.text == "object" && p != nil && p.kind == mapping && !isSchema(p) {
		r.refuse(n.at, "%s lists fields, and is not itself a JSON Schema; move what is under properties up to %[1]s", key)
		return ""
	}
	before := len(r.mistakes)
	var properties, needed []string
	for _, field := range n.pairs {
		name, earlier := text.JSON(field.key), len(r.mistakes)
		alone, nested := r.field(key, field)
		if properties = append(properties, name+":"+nested); required == nil || len(r.mistakes) > earlier || required(field, alone) {
			needed = append(needed, name)
		}
	}
	schema := `{"type":"object","properties":{` + strings.Join(properties, ",") + `},"required":[` + strings.Join(needed, ",") + `]}`
	if len(r.mistakes) == before {
		if err := validate.Check(schema); err != nil {
			r.refuse(n.at, "%s: %w", key, err)
		}
	}
	return schema
}

func (n *node) get(key string) *node {
	if i := slices.IndexFunc(n.pairs, func(p pair) bool { return p.key == key }); i >= 0 {
		return n.pairs[i].value
	}
	return nil
}

// isSchema tells a schema from a mapping of fields.
func isSchema(n *node) bool {
	return len(n.pairs) == 0 || slices.ContainsFunc(n.pairs, func(p pair) bool {
		return slices.Contains(keywords, p.key) || strings.HasPrefix(p.key, "x-")
	})
}

// field returns a field's schema as it stands alone, and as it stands among the others.
func (r *reader) field(key string, p pair) (alone, nested string) {
	n, what := p.value, "meta field "+quote(p.key)
	if key == "inputs" {
		what = "input " + quote(p.key)
	}
	switch {
	case n.kind == str:
		r.typeName(n)
		alone = `{"type":` + text.JSON(n.text) + `}`
		return alone, alone
	case n.isTrue():
	case n.kind == list:
		r.refuse(n.at, "%s cannot be a list; write {type: array, items: {type: string}}, or {enum: [a, b]} for a choice", what)
	case n.kind != mapping:
		r.refuse(n.at, "%s needs a type's name (%s) or a JSON Schema, but is %s", what, strings.Join(typeNames, ", "), n.describe())
	case key == "inputs" && n.get("required") != nil && n.get("required").kind == boolean:
		r.refuse(n.get("required").at, `%s is required unless it has a default; remove "required"`, what)
	default:
		before := len(r.mistakes)
		refs := r.vetSchema(n)
		if len(r.mistakes) > before {
			break
		}
		alone = n.json()
		if err := validate.Check(alone); err != nil {
			r.refuse(n.at, "%s: %w", what, err)
			break
		}
		// The field's schema is no longer the root that its $refs start from.
		for _, ref := range refs {
			ref.text = "#/properties/" + url.PathEscape(strings.NewReplacer("~", "~0", "/", "~1").Replace(p.key)) + ref.text[1:]
		}
		return alone, n.json()
	}
	return "{}", "{}"
}

func (r *reader) typeName(n *node) {
	if meant, ok := otherTypeNames[strings.ToLower(n.text)]; ok {
		r.refuse(n.at, "unknown type %s (did you mean %q?)", quote(n.text), meant)
	} else if item, isList := strings.CutSuffix(n.text, "[]"); isList && slices.Contains(typeNames, item) {
		r.refuse(n.at, "unknown type %s; write {type: array, items: {type: %s}}", quote(n.text), item)
	} else if !slices.Contains(typeNames, n.text) {
		r.refuse(n.at, "unknown type %s%s", quote(n.text), r.hint(n.text, typeNames))
	}
}

// vetSchema finds the slips that JSON Schema would ignore, and so accept any
// value, or that a validator would report without a position. It returns the $refs
// that start from the root.
func (r *reader) vetSchema(n *node) (refs []*node) {
	if n.kind == str {
		r.refuse(n.at, "inside a JSON Schema a type's name does not stand alone; write {type: %s}", text.Head(n.text, 40))
	}
	known := isSchema(n)
	for _, p := range n.pairs {
		switch {
		case r.full():
			return nil
		case p.key == "$ref" && strings.HasPrefix(p.value.text+"/", "#/"):
			refs = append(refs, p.value)
		case p.key == "type":
			for _, name := range append([]*node{p.value}, p.value.items...) {
				switch name.kind {
				case str:
					r.typeName(name)
				case null: // As in type: [string, null].
					name.kind, name.text = str, "null"
				}
			}
		case slices.Contains(mappingKeywords, p.key):
			for _, sub := range p.value.pairs {
				refs = append(refs, r.vetSchema(sub.value)...)
			}
		case slices.Contains(schemaKeywords, p.key):
			for _, sub := range append([]*node{p.value}, p.value.items...) {
				refs = append(refs, r.vetSchema(sub)...)
			}
		case slices.Contains(keywords, p.key), strings.HasPrefix(p.key, "x-"):
		case text.Suggest(p.key, keywords) != "" && (known || len(p.key) > 4 || p.key[0] == 't'):
			r.refuse(p.at, "unknown key %s in a JSON Schema%s", quote(p.key), r.hint(p.key, keywords))
		case !known:
			r.refuse(p.at, "unknown key %s in a JSON Schema; fields of an object go under {type: object, properties: {...}}", quote(p.key))
		}
	}
	if n.get("$id") != nil {
		return nil // It is the root of its own.
	}
	return refs
}

func (n *node) json() string {
	var parts []string
	switch n.kind {
	case boolean:
		return strconv.FormatBool(n.isTrue())
	case number:
		return jsonNumber(n.text)
	case str:
		return text.JSON(n.text)
	case list:
		for _, item := range n.items {
			parts = append(parts, item.json())
		}
		return "[" + strings.Join(parts, ",") + "]"
	case mapping:
		for _, p := range n.pairs {
			parts = append(parts, text.JSON(p.key)+":"+p.value.json())
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	return "null"
}

// jsonNumber respells the numbers that only YAML has, such as +1, .5 and 0x1F.
func jsonNumber(s string) string {
	if json.Valid([]byte(s)) {
		return s
	}
	base := 10
	if strings.ContainsAny(s, "xo") {
		base = 0
	}
	if len(s) < 100 {
		if i, ok := new(big.Int).SetString(s, base); ok {
			return i.String()
		}
	}
	f, _ := strconv.ParseFloat(s, 64) // Out of range it is ±Inf, which is refused as JSON.
	return strconv.FormatFloat(f, 'g', -1, 64)
}
