package typegen

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/metatype"
)

var (
	// A class body would mangle a name that begins with two underscores.
	pythonName = regexp.MustCompile(`^_?[A-Za-z][A-Za-z0-9_]*$`)
	// Besides keywords, these are the names that a field would hide from the
	// annotations after it.
	pythonReserved = strings.Fields(`False None True and as assert async await break class continue def del elif else
		except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield
		bool int float str list dict Any Literal NotRequired`)
	pythonSyntax = syntax{
		metatype.Any: "Any", metatype.Null: "None", metatype.Array: "list[%s]", metatype.Map: "dict[str, %s]",
		metatype.Boolean: "bool", metatype.Integer: "int", metatype.Number: "float", metatype.String: "str",
	}
)

// python prints TypedDicts, which unlike dataclasses can have any key, and can
// leave one out.
func (p *plan) python(header string) string {
	var b strings.Builder
	imports := map[string]bool{}
	for _, r := range p.records {
		imports["TypedDict"] = true
		class := !slices.ContainsFunc(r.fields, func(f metatype.Field) bool {
			return !pythonName.MatchString(f.Name) || slices.Contains(pythonReserved, f.Name) || p.taken[f.Name]
		})
		fmt.Fprintf(&b, "\n\n# %s is %s.\n", r.name, r.about)
		if class {
			fmt.Fprintf(&b, "class %s(TypedDict):\n", r.name)
		} else {
			fmt.Fprintf(&b, "%s = TypedDict(\n    %[1]q,\n    {\n", r.name)
		}
		for _, field := range r.fields {
			annotation := p.pythonType(field.Type, imports)
			if !field.Required {
				annotation, imports["NotRequired"] = "NotRequired["+annotation+"]", true
			}
			// The colon keeps a description from being read as a type comment.
			if class {
				comment(&b, "    #: ", field.Description, "")
				fmt.Fprintf(&b, "    %s: %s\n", field.Name, annotation)
			} else {
				comment(&b, "        #: ", field.Description, "")
				fmt.Fprintf(&b, "        %s: %s,\n", quote(field.Name), annotation)
			}
		}
		if !class {
			b.WriteString("    },\n)\n")
		} else if len(r.fields) == 0 {
			b.WriteString("    pass\n")
		}
	}
	// On the first two lines, a name with "coding:" in it would set the encoding.
	header = "\"\"\"Meta types.\"\"\"\n\n# " + header + "\n"
	if len(imports) == 0 {
		return header
	}
	return header + "\nfrom typing import " + strings.Join(slices.Sorted(maps.Keys(imports)), ", ") + "\n" + b.String()
}

func (p *plan) pythonType(t *metatype.Type, imports map[string]bool) string {
	name := p.spell(t, pythonSyntax, func(item *metatype.Type) string { return p.pythonType(item, imports) })
	if len(t.Enum) > 0 {
		name, imports["Literal"] = "Literal["+quoteAll(t.Enum, ", ")+"]", true
	} else if t.Kind == metatype.Any {
		imports["Any"] = true
	}
	if t.Nullable {
		return name + " | None"
	}
	return name
}
