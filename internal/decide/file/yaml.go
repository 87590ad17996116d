package file

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/rondo/rondo/schemas"
)

// maxAliased bounds, in about bytes, what aliases add to a file.
const maxAliased = 4 * schemas.MaxSource

// The library reads 1e3 as text, and 1_000 as a number; YAML 1.2 does neither.
var yamlNumber = regexp.MustCompile(`^([-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|0o[0-7]+|0x[0-9a-fA-F]+)$`)

type yamlReader struct {
	*reader
	anchors map[string]anchor
	// size and deepest measure what has been read, with aliases expanded.
	size, deepest int
	aliased       int
	broken        bool
}

type anchor struct {
	value       *node // nil while it is being read
	size, depth int
}

func (r *reader) readYAML() (root *node) {
	defer func() {
		// The library panics on some broken input, and a moderator must outlive it.
		if p := recover(); p != nil {
			r.refuse(top, "not valid YAML: the parser gave up (%v)", p)
			root = nil
		}
	}()
	tokens, ok := r.tokenize()
	if !ok {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		r.syntax(err)
		return nil
	}
	y := yamlReader{reader: r, anchors: map[string]anchor{}}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root != nil {
			r.refuse(positionOf(doc.Body), secondDocument)
			break
		}
		root = y.value(doc.Body, 1)
	}
	if root == nil {
		r.empty()
	}
	if y.broken {
		return nil
	}
	return root
}

func (r *reader) syntax(err error) {
	at, message := top, err.Error()
	if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
		at, message = positionOfToken(e.GetToken()), e.GetMessage()
	}
	lines := strings.Split(r.file.Source, "\n")
	at.line = min(max(at.line, 1), len(lines))
	line := lines[at.line-1]
	fix := "check the indentation, brackets and quotes here and on the line before"
	switch {
	case tabIndented(line), strings.Contains(message, "tab character"):
		fix = "indent with spaces, not tabs"
	case strings.Contains(line, "\u00a0"):
		fix = "replace the no-break spaces on this line with ordinary ones"
	case strings.HasPrefix(line, "```"):
		fix = "remove the Markdown fence"
	case strings.Contains(line, "${") && strings.ContainsAny(strings.Split(line, "${")[0], "[{"):
		fix = `inside [ ] and { }, put text that has ${...} in quotes`
	case strings.Contains(message, "escape"):
		fix = "put text with backslashes in single quotes"
	case strings.Contains(line, "if:"):
		fix = "put the whole condition in quotes"
	case strings.Count(line, ": ") > 1 && !strings.Contains(line, "{"):
		fix = `put text that has ": " in quotes`
	}
	r.refuse(at, "not valid YAML: %s; %s", message, fix)
}

func tabIndented(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " "), "\t") }

func positionOfToken(t *token.Token) position { return position{t.Position.Line, t.Position.Column} }

func positionOf(n ast.Node) position {
	if m, ok := n.(*ast.MappingNode); ok && !m.IsFlowStyle && len(m.Values) > 0 {
		n = m.Values[0].Key
	}
	return positionOfToken(n.GetToken())
}

// value converts n, which would be the depth'th level if it is a collection.
func (y *yamlReader) value(n ast.Node, depth int) *node {
	out := &node{at: positionOf(n)}
	if y.broken {
		return out
	}
	switch n := n.(type) {
	case *ast.AnchorNode:
		return y.anchor(n, depth)
	case *ast.AliasNode:
		return y.alias(n, depth)
	case *ast.MappingKeyNode:
		return y.value(n.Value, depth)
	case *ast.TagNode:
		*out = *y.value(n.Value, depth)
		if n.Start.Value == "!!str" && out.kind < list {
			out.kind = str
		}
	case *ast.MappingNode:
		out.kind, out.pairs = mapping, y.pairs(n.Values, depth)
	case *ast.MappingValueNode:
		out.kind, out.pairs = mapping, y.pairs([]*ast.MappingValueNode{n}, depth)
	case *ast.SequenceNode:
		out.kind = list
		for _, item := range n.Values {
			out.items = append(out.items, y.value(item, depth+1))
		}
	case *ast.LiteralNode:
		out.kind, out.text = str, n.Value.Value
	default:
		out.kind, out.text = scalarOf(n.GetToken())
	}
	out.text = unhide(out.text)
	y.size += len(out.text) + 16
	if out.kind >= list {
		y.reach(out.at, depth)
	}
	return out
}

func scalarOf(t *token.Token) (kind, string) {
	switch {
	case t.Type == token.SingleQuoteType, t.Type == token.DoubleQuoteType:
		return str, t.Value
	case t.Type == token.ImplicitNullType:
		return null, ""
	case t.Type == token.NullType:
		return null, t.Value
	case t.Type == token.BoolType:
		return boolean, t.Value
	case yamlNumber.MatchString(t.Value):
		return number, t.Value
	}
	return str, t.Value
}

func (y *yamlReader) reach(at position, depth int) {
	if y.deepest = max(y.deepest, depth); depth > schemas.MaxDepth && !y.broken {
		y.tooDeep(at)
		y.broken = true
	}
}

func (y *yamlReader) anchor(n *ast.AnchorNode, depth int) *node {
	name, size, deepest := n.Name.GetToken().Value, y.size, y.deepest
	y.anchors[name], y.deepest = anchor{}, depth-1
	value := y.value(n.Value, depth)
	y.anchors[name] = anchor{value, y.size - size, y.deepest - (depth - 1)}
	y.deepest = max(y.deepest, deepest)
	return value
}

func (y *yamlReader) alias(n *ast.AliasNode, depth int) *node {
	name, at := n.Value.GetToken().Value, positionOf(n)
	a, ok := y.anchors[name]
	switch y.aliased += a.size; {
	case !ok:
		y.refuse(at, "alias %s has no anchor before it; if you meant text, put it in quotes", quote("*"+name))
	case a.value == nil:
		y.refuse(at, "alias %s is inside its own anchor, so its nesting is %w of %d levels", quote("*"+name), schemas.ErrLimit, schemas.MaxDepth)
	case y.aliased > maxAliased:
		y.refuse(at, "what the aliases expand to is %w of %d MiB", schemas.ErrLimit, maxAliased>>20)
	default:
		y.size += a.size
		y.reach(at, depth-1+a.depth)
		return a.value
	}
	y.broken = true
	return &node{at: at}
}

// pairs applies merge keys: a mapping's own keys win, then the earlier source.
func (y *yamlReader) pairs(values []*ast.MappingValueNode, depth int) []pair {
	var own, merged []pair
	for _, v := range values {
		if v.Key.IsMergeKey() {
			source := y.value(v.Value, depth)
			sources := []*node{source}
			if source.kind == list {
				sources = source.items
			}
			for _, s := range sources {
				if s.kind != mapping && !y.broken {
					y.refuse(positionOf(v.Key), "<< merges mappings, but this is %s", s.describe())
				}
				merged = append(merged, s.pairs...)
			}
			continue
		}
		key, value := y.value(v.Key, depth+1), y.value(v.Value, depth+1)
		if value.kind == null && value.text == "" {
			value = &node{at: key.at}
		}
		if key.kind >= list {
			y.refuse(positionOf(v.Key), "a key must be text, but this is %s", key.describe())
			continue
		}
		own = append(own, pair{key.text, positionOf(v.Key), value})
	}
	if y.broken {
		return nil
	}
	own = y.unique(own)
	if len(merged) == 0 {
		return own
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(own, merged...), func(p pair) bool {
		defer func() { seen[p.key] = true }()
		return seen[p.key]
	})
}
