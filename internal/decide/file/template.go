package file

import (
	"fmt"
	"regexp"
	"strings"

	"cel.dev/cel-go/common/types"

	"github.com/rondo/rondo/schemas"
)

const maxPlaceholders = 1000

// celToken matches a CEL string of any form, or else a brace.
var celToken = regexp.MustCompile(`(?s)\b[bB]?[rR](?:""".*?"""|'''.*?'''|"[^"\n]*"|'[^'\n]*')` +
	`|"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'|[{}]`)

// A template is text with {{ CEL }} in it. Each of values stands between two of written.
type template struct {
	at      position
	written []string
	values  []*expression
}

// Parts is a template that was filled in. The even parts are as the file has them, and the
// odd ones are values, which must be escaped for their place and never expanded.
type Parts []string

func (p Parts) String() string { return strings.Join(p, "") }

func (r *reader) template(key, source string, at position, in scope) *template {
	t := &template{at: at}
	for opened := 0; ; {
		before, rest, found := strings.Cut(source, "{{")
		if t.written = append(t.written, before); !found {
			return t
		}
		opened++
		at := position{line: at.line, column: at.column, placeholder: opened}
		switch end := placeholderEnd(rest); {
		case end < 0:
			r.refuse(at, `%s has a {{ that no }} closes; for the braces themselves write {{ '{{' }}`, key)
		case strings.TrimSpace(rest[:end]) == "":
			r.refuse(at, "%s has nothing between {{ and }}; put a CEL expression there, such as inputs.name", key)
		case len(t.values) == maxPlaceholders:
			r.refuse(at, "%s is %w of %d placeholders", key, schemas.ErrLimit, maxPlaceholders)
		default:
			t.values = append(t.values, r.expression(key, rest[:end], at, in))
			opened, source = opened+strings.Count(rest[:end], "{{"), rest[end+len("}}"):]
			continue
		}
		return t
	}
}

// placeholderEnd returns the index of the first }} that is in no string and closes no map, or -1.
func placeholderEnd(s string) int {
	s = s[:min(len(s), 4*maxExpression)]
	for at, depth := 0, 0; ; {
		token := celToken.FindStringIndex(s[at:])
		if token == nil {
			return -1
		}
		switch start := at + token[0]; {
		case s[start] == '{':
			depth++
		case s[start] == '}' && depth > 0:
			depth--
		case strings.HasPrefix(s[start:], "}}"):
			return start
		}
		at += token[1]
	}
}

// expressions returns those of a template, which may be nil.
func (t *template) expressions() []*expression {
	if t == nil {
		return nil
	}
	return t.values
}

// fill puts in each string as it is, and any other value as JSON.
func (v *evaluation) fill(t *template) (Parts, error) {
	parts, size := Parts{t.written[0]}, len(t.written[0])
	for i, e := range t.values {
		value, err := v.eval(e)
		if err != nil {
			return nil, err
		}
		switch value.(type) {
		case types.Timestamp, types.Duration:
			value = value.ConvertToType(types.StringType)
		}
		filled, ok := value.(types.String)
		if !ok {
			encoded, err := appendJSON(nil, value)
			if err != nil {
				return nil, v.fault(e, err)
			}
			filled = types.String(encoded)
		}
		parts, size = append(parts, string(filled), t.written[i+1]), size+len(filled)+len(t.written[i+1])
		if err := schemas.CheckSize(e.key, size); err != nil {
			return nil, fmt.Errorf("%s: %w", v.file.place(t.at), err)
		}
	}
	return parts, nil
}
