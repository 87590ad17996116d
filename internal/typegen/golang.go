package typegen

import (
	"fmt"
	"go/format"
	"strings"

	"github.com/rondo/rondo/internal/metatype"
)

var goSyntax = syntax{
	metatype.Any: "any", metatype.Null: "any", metatype.Array: "[]%s", metatype.Map: "map[string]%s",
	metatype.Boolean: "bool", metatype.Integer: "int64", metatype.Number: "float64", metatype.String: "string",
}

func (p *plan) golang(header string) (string, error) {
	var b strings.Builder
	fmt.Fprintf(&b, "// %s\n\npackage meta\n", header)
	for _, r := range p.records {
		fmt.Fprintf(&b, "\n// %s is %s.\ntype %[1]s struct {\n", r.name, r.about)
		taken := names{}
		for _, field := range r.fields {
			if !metatype.Taggable(field.Name) {
				return "", fmt.Errorf("no Go struct tag can name field %q in %s; rename it with letters, digits, _ and -", field.Name, r.about)
			}
			tag := field.Name
			if !field.Required {
				tag += ",omitzero"
			} else if tag == "-" {
				tag += ","
			}
			comment(&b, "// ", field.Description, "")
			fmt.Fprintf(&b, "%s %s `json:\"%s\"`", taken.claim(exported(field.Name, "Field")), p.goType(field.Type, !field.Required), tag)
			if len(field.Type.Enum) > 0 {
				b.WriteString(" // one of " + quoteAll(field.Type.Enum, ", "))
			}
			b.WriteString("\n")
		}
		b.WriteString("}\n")
	}
	source, err := format.Source([]byte(b.String()))
	return string(source), err
}

func (p *plan) goType(t *metatype.Type, optional bool) string {
	name := p.spell(t, goSyntax, func(item *metatype.Type) string { return p.goType(item, false) })
	if canBeNil := name == "any" || t.Kind == metatype.Array || t.Kind == metatype.Map; !canBeNil && (optional || t.Nullable) {
		return "*" + name
	}
	return name
}
