package file

import (
	"slices"
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"

	"github.com/rondo/rondo/schemas"
)

// The YAML library has no limits of its own. It takes some 400 bytes a token,
// recurses once per level, tag and document, copies a mapping once per key and
// the rest of the file once per missing value, and gives every value a copy of
// the keys above it. These bound all that to about a second.
const (
	maxTokens    = 600_000
	maxCopies    = 100 << 20
	maxPathBytes = 128 << 20
	// maxMarkers bounds the document markers in a file, and the anchors and tags
	// in a row. The parser refuses fewer in better words.
	maxMarkers = 100

	secondDocument = "a second YAML document begins here; put each workflow in a file of its own"
)

var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}

// tokenize returns tokens that are safe to parse.
func (r *reader) tokenize() (token.Tokens, bool) {
	at := top
	for _, c := range r.file.Source {
		switch {
		case c == '\n':
			at = position{at.line + 1, 0}
		case c < ' ' && c != '\t':
			r.refuse(at, `not valid YAML: control character %U; remove it, or write it as "\x%02x" in double quotes`, c, c)
			return nil, false
		}
		at.column++
	}
	source, ok := r.hide()
	if !ok {
		return nil, false
	}
	// The lexer cannot be stopped, so it gets ever longer beginnings of the file.
	for size := 128 << 10; ; size *= 2 {
		tokens := lexer.Tokenize(source[:min(size, len(source))])
		if !r.withinLimits(tokens) {
			return nil, false
		}
		if size >= len(source) {
			return tokens, r.plainTags(tokens)
		}
	}
}

// plainTags catches if: !meta.ok, which the parser would misread.
func (r *reader) plainTags(tokens token.Tokens) bool {
	ok := true
	for _, t := range tokens {
		if t.Type == token.TagType && !slices.Contains(standardTags, t.Value) {
			r.refuse(positionOfToken(t), "YAML takes %s for a tag; put text that begins with ! in quotes", quote(strings.TrimSpace(t.Value)))
			ok = false
		}
	}
	return ok
}

func (r *reader) withinLimits(tokens token.Tokens) bool {
	g := gauge{open: []level{{column: -1}}, last: &token.Token{}}
	for i, t := range tokens {
		if t.Type == token.CommentType {
			continue
		}
		g.take(t, len(tokens)-i)
		switch at := positionOfToken(t); {
		case len(g.open)-1 > schemas.MaxDepth:
			r.tooDeep(at)
		case g.documents > maxMarkers:
			r.refuse(at, secondDocument)
		case g.properties > maxMarkers:
			r.refuse(at, "not valid YAML: a value has one anchor and one tag at most")
		case g.tokens > maxTokens || g.copies > maxCopies || g.pathBytes > maxPathBytes:
			r.refuse(at, "the number of keys and values, or the length of keys, is %w for YAML; write the file as JSON", schemas.ErrLimit)
		default:
			continue
		}
		return false
	}
	return true
}

// A gauge estimates, from tokens alone, what parsing them would cost.
type gauge struct {
	open []level
	last *token.Token
	// start is where the anchors, tags and text begin that may turn out a key.
	start position

	tokens, copies, pathBytes, documents, properties int
}

// A level is a collection that is open at some token.
type level struct {
	column   int // 0 inside brackets
	sequence bool
	keys     int
	// above and path are the lengths of the keys that lead to the collection and
	// to its current entry.
	above, path int
	// pending is set from the start of an entry until its value is seen.
	pending bool
}

func (g *gauge) top() *level { return &g.open[len(g.open)-1] }

func (g *gauge) push(l level) {
	g.top().pending = false
	l.above = g.top().path
	l.path = l.above + 4
	g.open = append(g.open, l)
}

// endEntry charges for the null that the parser inserts for a missing value.
func (g *gauge) endEntry(remaining int) {
	if g.top().pending {
		g.copies += remaining / 4
	}
}

// blockEntry notes a key or a dash outside brackets.
func (g *gauge) blockEntry(column int, sequence bool, remaining int) {
	if g.top().column >= column {
		g.endEntry(remaining)
	}
	for l := g.top(); l.column > column || l.column == column && l.sequence && !sequence; l = g.top() {
		g.open = g.open[:len(g.open)-1]
	}
	if l := g.top(); l.column != column || l.sequence != sequence {
		g.push(level{column: column, sequence: sequence})
	}
}

func (g *gauge) take(t *token.Token, remaining int) {
	at, inBrackets := positionOfToken(t), g.top().column == 0
	start := g.start
	if start.line != at.line {
		start = at
	}
	g.start = position{}
	switch t.Type {
	case token.DocumentHeaderType, token.DocumentEndType:
		g.documents++
	case token.MappingStartType:
		g.push(level{pending: true})
	case token.SequenceStartType:
		g.push(level{sequence: true})
	case token.MappingEndType, token.SequenceEndType:
		if g.endEntry(remaining); inBrackets {
			g.open = g.open[:len(g.open)-1]
		}
	case token.CollectEntryType:
		g.endEntry(remaining)
		g.top().pending = !g.top().sequence
	case token.SequenceEntryType, token.MappingKeyType:
		if !inBrackets {
			g.blockEntry(max(at.column, 1), t.Type == token.SequenceEntryType, remaining)
		}
		g.top().pending = true
	case token.MappingValueType:
		if !inBrackets {
			g.blockEntry(max(start.column, 1), false, remaining)
		}
		l := g.top()
		l.keys, l.path, l.pending = l.keys+1, l.above+len(g.last.Value)+4, true
		g.copies += l.keys
	case token.AnchorType, token.TagType:
		g.start = start
		g.copies += remaining / 4
	default:
		g.start = start
		if g.last.Type == token.SequenceEntryType || g.last.Type == token.MappingValueType {
			// On a later line, at no deeper a column, this is the next key instead.
			g.top().pending = at.column <= g.top().column
		}
	}
	if t.Type == token.AnchorType || t.Type == token.TagType {
		g.properties++
	} else if g.last.Type != token.AnchorType {
		g.properties = 0
	}
	g.tokens++
	g.pathBytes += g.top().path
	g.last = t
}
