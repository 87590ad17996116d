package file

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// Graph returns every route, in the order of the file, and then the links to members and
// to the finally role.
func (f *File) Graph() []schemas.Edge {
	edges := slices.Clone(f.edges)
	for _, role := range f.Roles {
		for _, member := range role.Members {
			edges = append(edges, schemas.Edge{From: role.Name, To: member, Link: schemas.LinkMember})
		}
	}
	if f.finally != "" {
		edges = append(edges, schemas.Edge{From: schemas.END, To: f.finally, Link: schemas.LinkFinally})
	}
	for i, edge := range edges {
		if role, ok := f.Role(edge.To); ok {
			call, _ := f.Call(role.Name)
			call.Workflow = call.Workflow[strings.LastIndexByte(call.Workflow, '/')+1:]
			edges[i].Does = call.Does(text.Head(role.Each, 200))
		}
	}
	return edges
}

// Mermaid draws edges as a Mermaid flowchart. Names and conditions appear only
// as escaped labels, so they may hold any text. If there are counts, one for each edge, they
// give the routes their widths.
func Mermaid(edges []schemas.Edge, counts ...int) string {
	var nodes, arrows, widths strings.Builder
	ids, does := map[string]string{}, map[string]string{}
	for _, edge := range edges {
		does[edge.To] = cmp.Or(does[edge.To], edge.Does)
	}
	id := func(name string) string {
		if _, ok := ids[name]; !ok {
			ids[name] = fmt.Sprint("n", len(ids))
			switch {
			case name == schemas.START, name == schemas.END:
				fmt.Fprintf(&nodes, "    %s([%q])\n", ids[name], fileName(name))
			case does[name] != "":
				fmt.Fprintf(&nodes, "    %s[[%s]]\n", ids[name], label(name+" ("+does[name]+")"))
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
		var words string
		switch {
		case edge.Link != "":
			arrow, words = "-.-", string(edge.Link)
		case edge.Catch != "" && edge.Condition != "":
			arrow, words = "-.->", fmt.Sprintf("catch %s if %s", edge.Catch, edge.Condition)
		case edge.Catch != "":
			arrow, words = "-.->", "catch "+string(edge.Catch)
		case edge.Condition != "":
			words, branches[from] = edge.Condition, true
		case branches[from]:
			words = "else"
		}
		if len(counts) > 0 && edge.Link == "" {
			words = fmt.Sprintf("%d× %s", counts[i], words)
			fmt.Fprintf(&widths, "    linkStyle %d stroke-width:%dpx\n", i, 1+min(counts[i], 1)+6*counts[i]/max(slices.Max(counts), 1))
		}
		if words != "" {
			arrow += "|" + label(words) + "|"
		}
		fmt.Fprintf(&arrows, "    %s %s %s\n", from, arrow, to)
	}
	return "flowchart TD\n" + nodes.String() + arrows.String() + widths.String()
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
