package file

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// Graph returns every route, in the order of the file.
func (f *File) Graph() []schemas.Edge { return slices.Clone(f.edges) }

// Mermaid draws edges as a Mermaid flowchart. Names and conditions appear only
// as escaped labels, so they may hold any text.
func Mermaid(edges []schemas.Edge) string {
	var nodes, arrows strings.Builder
	ids := map[string]string{}
	id := func(name string) string {
		if _, ok := ids[name]; !ok {
			ids[name] = fmt.Sprint("n", len(ids))
			switch name {
			case schemas.START:
				fmt.Fprintf(&nodes, "    %s([\"START\"])\n", ids[name])
			case schemas.END:
				fmt.Fprintf(&nodes, "    %s([\"END\"])\n", ids[name])
			default:
				fmt.Fprintf(&nodes, "    %s[%s]\n", ids[name], label(name))
			}
		}
		return ids[name]
	}
	branches := map[string]bool{}
	for i, edge := range edges {
		from, to, arrow := id(edge.From), fmt.Sprint("f", i), "-->"
		if edge.To == "" {
			fmt.Fprintf(&nodes, "    %s{{%s}}\n", to, label("fail: "+edge.Fail))
		} else {
			to = id(edge.To)
		}
		if edge.Condition != "" {
			arrow += "|" + label(edge.Condition) + "|"
			branches[from] = true
		} else if branches[from] {
			arrow += `|"else"|`
		}
		fmt.Fprintf(&arrows, "    %s %s %s\n", from, arrow, to)
	}
	return "flowchart TD\n" + nodes.String() + arrows.String()
}

// label writes as an entity whatever Mermaid could take for its own syntax, for
// HTML or for Markdown.
func label(s string) string {
	var b strings.Builder
	for _, c := range text.Head(strings.Join(strings.Fields(s), " "), 200) {
		switch {
		case unicode.IsControl(c):
			b.WriteRune(unicode.ReplacementChar)
		case strings.ContainsRune("\"#%&<>`\\|;:*$[]{}~", c):
			fmt.Fprintf(&b, "#%d;", c)
		default:
			b.WriteRune(c)
		}
	}
	if b.Len() == 0 {
		return `" "`
	}
	return `"` + b.String() + `"`
}
