package typegen

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rondo/rondo/internal/metatype"
)

var typescriptName = regexp.MustCompile(`^[A-Za-z_$][A-Za-z0-9_$]*$`)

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
	name := "unknown"
	switch t.Kind {
	case metatype.Array:
		if name = p.typescriptType(t.Elem); t.Elem.Nullable || len(t.Elem.Enum) > 1 {
			name = "(" + name + ")"
		}
		name += "[]"
	case metatype.Map:
		name = "Record<string, " + p.typescriptType(t.Elem) + ">"
	case metatype.Object:
		name = p.names[t]
	case metatype.Null:
		name = "null"
	case metatype.Boolean:
		name = "boolean"
	case metatype.Integer, metatype.Number:
		name = "number"
	case metatype.String:
		if name = "string"; len(t.Enum) > 0 {
			name = quoteAll(t.Enum, " | ")
		}
	}
	if t.Nullable {
		return name + " | null"
	}
	return name
}
