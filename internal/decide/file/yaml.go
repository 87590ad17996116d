package file

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/rondo/rondo/schemas"
)

// maxAliased bounds, in about bytes, what aliases add to a file.
const maxAliased = 4 * schemas.MaxSource

var (
	standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}
	// The library reads 1_000 and 0b1 as numbers, which YAML 1.2 does not.
	yamlNumber = regexp.MustCompile(`^([-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|0o[0-7]+|0x[0-9a-fA-F]+)$`)
)

// document returns the file's one value, or nil after a mistake that hides the
// rest. JSON is read as the YAML that it also is.
func (r *reader) document() *node {
	source := r.file.Source
	if i := strings.IndexFunc(source, func(c rune) bool { return c < ' ' && c != '\t' && c != '\n' }); i >= 0 {
		r.refuse(r.file.positionAt(i), `control character %U; save the file as UTF-8, or write "\u%04[1]x" in double quotes`, source[i])
		return nil
	}
	if strings.EqualFold(filepath.Ext(r.file.Path), ".json") && strings.TrimSpace(source) != "" {
		if err, bad := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(source), new(json.RawMessage))); bad && !strings.Contains(err.Error(), "max depth") {
			r.refuse(r.file.positionAt(int(err.Offset)-1), "not valid JSON: %v; JSON needs double quotes, and allows no comment and no comma before } or ]", err)
			return nil
		}
	}
	docs, err := documents(source)
	docs = slices.DeleteFunc(docs, func(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Value == "" })
	switch {
	case err != nil:
		r.syntax(err)
		return nil
	case len(docs) == 0:
		return &node{at: top}
	case len(docs) > 1:
		r.refuse(positionOf(docs[1]), "a second YAML document begins here; put each workflow in a file of its own")
		return nil
	}
	c := converter{reader: r}
	if n := c.value(docs[0], 1); !c.stopped {
		return n
	}
	return nil
}

func positionOf(n *yaml.Node) position { return position{line: n.Line, column: n.Column} }

func (r *reader) syntax(err error) {
	at, message := top, err.Error()
	if e, ok := errors.AsType[*yaml.LoadError](err); ok {
		at, message = position{line: e.Mark.Line, column: e.Mark.Column}, e.Message
		// What was left open says more than the place where that came to light.
		if e.ContextMark.Line > 0 && (strings.Contains(message, "could not find") || strings.Contains(message, "end of stream")) {
			at = position{line: e.ContextMark.Line, column: e.ContextMark.Column}
		}
	}
	lines := strings.Split(r.file.Source, "\n")
	at.line = min(max(at.line, 1), len(lines))
	line := lines[at.line-1]
	fix := "check the indentation, brackets and quotes here and on the line before"
	switch {
	case strings.Contains(message, "max depth"):
		r.tooDeep(at)
		return
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		fix = "indent with spaces, not tabs"
	case strings.Contains(strings.Join(lines[max(at.line-2, 0):at.line], ""), "\u00a0"):
		fix = "replace the no-break spaces here and on the line before with ordinary ones"
	case strings.HasPrefix(line, "```"):
		fix = "remove the Markdown fence"
	case strings.Contains(message, "anchor"):
		fix = "put text that begins with * or & in quotes"
	case strings.Contains(line, "${") && strings.ContainsAny(strings.Split(line, "${")[0], "[{"):
		fix = `inside [ ] and { }, put text that has ${...} in quotes`
	case strings.Contains(line, "{{"):
		fix = "put text that has {{ }} in quotes"
	case strings.Contains(message, "escape"), strings.Contains(message, "hex"):
		fix = "put text with backslashes in single quotes"
	case strings.Contains(line, "if:"):
		fix = "put the whole condition in quotes"
	case strings.Count(line, ": ") > 1 && !strings.Contains(line, "{"):
		fix = `put text that has ": " in quotes`
	}
	r.refuse(at, "not valid YAML: %s; %s", message, fix)
}

func (r *reader) tooDeep(at position) {
	r.refuse(at, "the nesting is %w of %d levels", schemas.ErrLimit, schemas.MaxDepth)
}

// A converter makes nodes of the library's, with aliases and merge keys expanded.
type converter struct {
	*reader
	alias   *yaml.Node // the outermost one that is being expanded
	aliased int
	stopped bool
}

// value converts n, which is the depth'th level if it is a collection.
func (c *converter) value(n *yaml.Node, depth int) *node {
	out := &node{at: positionOf(n)}
	if c.alias != nil {
		c.aliased += len(n.Value) + 16
	}
	switch {
	case c.stopped:
	case c.aliased > maxAliased:
		c.refuse(positionOf(c.alias), "what the aliases expand to is %w of %d MiB", schemas.ErrLimit, maxAliased>>20)
		c.stopped = true
	case n.Kind == yaml.AliasNode:
		if c.alias == nil {
			c.alias = n
			defer func() { c.alias = nil }()
		}
		return c.value(n.Alias, depth)
	case n.Style&yaml.TaggedStyle != 0 && !slices.Contains(standardTags, n.Tag): // As in if: !meta.ok.
		c.refuse(out.at, "YAML takes %s for a tag; put text that begins with ! in quotes", quote(n.Tag))
		c.stopped = true
	case n.Kind == yaml.ScalarNode:
		out.kind, out.text = kindOf(n), scalarText(n)
	case n.Kind == yaml.MappingNode && n.Style == yaml.FlowStyle && len(n.Content) == 2 && positionOf(n.Content[0]) == out.at &&
		n.Content[1].Kind == yaml.ScalarNode && n.Content[1].Value == "": // As in [echo, Error:].
		out.kind, out.text = str, scalarText(n.Content[0])+":"
	case depth > schemas.MaxDepth:
		c.tooDeep(out.at)
		c.stopped = true
	case n.Kind == yaml.MappingNode:
		out.kind, out.pairs = mapping, c.pairs(n.Content, depth+1)
	default:
		out.kind = list
		for _, item := range n.Content {
			out.items = append(out.items, c.value(item, depth+1))
		}
	}
	return out
}

func kindOf(n *yaml.Node) kind {
	switch {
	case n.Style&^yaml.TaggedStyle != 0, n.Style != 0 && n.Tag == "!!str":
		return str
	case yamlNumber.MatchString(n.Value):
		return number
	case slices.Contains([]string{"true", "True", "TRUE", "false", "False", "FALSE"}, n.Value):
		return boolean
	case slices.Contains([]string{"", "~", "null", "Null", "NULL"}, n.Value):
		return null
	}
	return str
}

// pairs refuses a repeated key, and applies merge keys: a mapping's own keys win,
// then those of the earlier source.
func (c *converter) pairs(content []*yaml.Node, depth int) []pair {
	var pairs, merged []pair
	lines := map[string]int{}
	for entry := range slices.Chunk(content, 2) {
		at, key, value := positionOf(entry[0]), c.value(entry[0], depth), c.value(entry[1], depth)
		if value.kind == null && value.text == "" {
			value.at = at
		}
		switch {
		case c.stopped:
			return nil
		case entry[0].Tag == "!!merge":
			sources := []*node{value}
			if value.kind == list {
				sources = value.items
			}
			for _, source := range sources {
				if merged = append(merged, source.pairs...); source.kind != mapping {
					c.refuse(at, "<< merges mappings, but this is %s", source.describe())
				}
			}
		case key.kind == mapping && len(content) == 2 && value.kind == null:
			c.refuse(at, "YAML takes {{ for a mapping; put text that begins with {{ in quotes")
			c.stopped = true
		case key.kind >= list:
			c.refuse(at, "a key must be text, but this is %s", key.describe())
		case lines[key.text] != 0:
			c.refuse(at, "duplicate key %s, first given on line %d; remove or rename one", quote(key.text), lines[key.text])
		default:
			pairs, lines[key.text] = append(pairs, pair{key.text, at, value}), at.line
		}
	}
	for _, p := range merged {
		if lines[p.key] == 0 {
			pairs, lines[p.key] = append(pairs, p), p.at.line
		}
	}
	return pairs
}
