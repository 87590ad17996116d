package routes

import (
	"slices"
	"strings"

	"github.com/goccy/go-yaml/token"

	"github.com/rondo/rondo/schemas"
)

// The YAML parser has no limits of its own. It recurses once per level, copies
// a mapping once per key, and gives every value a copy of all the keys above
// it. So these checks come first, and bound that work to about a second.
const (
	maxCopies    = 100 << 20
	maxPathBytes = 128 << 20
)

var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}

// vetText refuses characters that YAML forbids and the parser would let pass.
func (r *reader) vetText() bool {
	at := top
	for _, c := range r.file.Source {
		switch {
		case c == '\n':
			at = position{at.line + 1, 0}
		case c < ' ' && c != '\t':
			r.refuse(at, `not valid YAML: control character %U; remove it, or write it as "\x%02x" in double quotes`, c, c)
			return false
		}
		at.column++
	}
	return true
}

// A level is a collection that is open at some token.
type level struct {
	column   int // 0 inside brackets
	sequence bool
	entries  int
	// above and path are the lengths of the keys that lead to the collection and
	// to its current entry.
	above, path int
}

func (r *reader) vetTokens(tokens token.Tokens) bool {
	var (
		open              = []level{{column: -1}}
		copies, pathBytes int
		before            = len(r.mistakes)
		key               *token.Token
		start             position // of the anchors, tags and text that may be a key
	)
	push := func(l level) {
		l.above = open[len(open)-1].path
		l.path = l.above + 4
		open = append(open, l)
	}
	// entry notes a key or a dash outside brackets.
	entry := func(column int, sequence bool) {
		for l := open[len(open)-1]; l.column > column || l.column == column && l.sequence && !sequence; l = open[len(open)-1] {
			open = open[:len(open)-1]
		}
		if l := open[len(open)-1]; l.column != column || l.sequence != sequence {
			push(level{column: column, sequence: sequence})
		}
	}
	for _, t := range tokens {
		at, inBrackets := positionOfToken(t), open[len(open)-1].column == 0
		switch t.Type {
		case token.CommentType:
			continue
		case token.MappingStartType, token.SequenceStartType:
			push(level{})
		case token.MappingEndType, token.SequenceEndType:
			if inBrackets {
				open = open[:len(open)-1]
			}
		case token.SequenceEntryType, token.MappingKeyType:
			if !inBrackets {
				entry(max(at.column, 1), t.Type == token.SequenceEntryType)
			}
			start = position{}
		case token.MappingValueType:
			if start.line != at.line {
				start = at
			}
			if !inBrackets {
				entry(max(start.column, 1), false)
			}
			l := &open[len(open)-1]
			if l.entries++; key != nil {
				l.path = l.above + len(key.Value) + 4
			}
			copies += l.entries
			start = position{}
		case token.TagType:
			if !slices.Contains(standardTags, t.Value) {
				r.refuse(at, "YAML takes %s for a tag; put text that begins with ! in quotes", quote(strings.TrimSpace(t.Value)))
			}
			fallthrough
		default:
			if key = t; start.line != at.line {
				start = at
			}
		}
		pathBytes += open[len(open)-1].path
		switch {
		case len(open)-1 > schemas.MaxDepth:
			r.tooDeep(at)
			return false
		case copies > maxCopies || pathBytes > maxPathBytes:
			r.refuse(at, "the number or length of keys is %w for YAML; write the file as JSON, which has none", schemas.ErrLimit)
			return false
		}
	}
	return len(r.mistakes) == before
}
