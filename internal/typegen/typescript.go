package typegen

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rondo/rondo/internal/metatype"
)

var typescriptName = regexp.MustCompile(`^[A-Za-z_$][A-Za-z0-9_$]*$`)

var typescriptSyntax = syntax{
	metatype.Any: "unknown", metatype.Null: "null", metatype.Array: "%s[]", metatype.Map: "Record<string, %s>",
	metatype.Boolean: "boolean", metatype.Integer: "number", metatype.Number: "number", metatype.String: "string",
}

// typescript prints aliases, which unlike interfaces can be given where any JSON
// object is asked for.
func (p *plan) typescript(header string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "// %s\n", header)
	for _, r := range p.records {
		comment(&b, "\n/** ", r.name+" is "+r.about+".", " */")
		if len(r.fields) == 0 {
			fmt.Fprintf(&b, "export type %s = Record<string, unknown>\n", r.name)
			continue
		}
		fmt.Fprintf(&b, "export type %s = {\n", r.name)
		for _, field := range r.fields {
			key := field.Name
			if !typescriptName.MatchString(key) {
				key = quote(key)
			}
			if !field.Required {
				key += "?"
			}
			comment(&b, "  /** ", field.Description, " */")
			fmt.Fprintf(&b, "  %s: %s\n", key, p.typescriptType(field.Type))
		}
		b.WriteString("}\n")
	}
	return b.String()
}

func (p *plan) typescriptType(t *metatype.Type) string {
	name := p.spell(t, typescriptSyntax, p.typescriptType)
	if t.Kind == metatype.Array && (t.Elem.Nullable || len(t.Elem.Enum) > 1) {
		name = "(" + strings.TrimSuffix(name, "[]") + ")[]"
	} else if len(t.Enum) > 0 {
		name = quoteAll(t.Enum, " | ")
	}
	if t.Nullable {
		return name + " | null"
	}
	return name
}
