package script

import (
	"fmt"
	"strings"

	"github.com/tdewolff/parse/v2/js"

	"github.com/rondo/rondo/schemas"
)

// A metaReader reads a pure literal, and stops at the first thing that is not.
type metaReader struct {
	*tokens
	mistakes []mistake
	strings  map[string]string // by path, such as meta.name
}

func (s *Script) readMeta(body string, exported bool) []mistake {
	r := &metaReader{tokens: newTokens(body), strings: map[string]string{}}
	if line := r.line; !exported || !r.take("const") || !r.take("meta") || !r.take("=") {
		return []mistake{{line, "the first statement must be: export const meta = { name: '...', description: '...' }"}}
	}
	line := r.line
	if r.value("meta", 1); len(r.mistakes) > 0 {
		return r.mistakes
	}
	// The other fields only describe the script, and Claude Code takes any value for them.
	for _, path := range []string{"meta.name", "meta.description"} {
		if strings.TrimSpace(r.strings[path]) == "" {
			r.note(line, "%s must be a non-empty string", path)
		}
	}
	s.Name = r.strings["meta.name"]
	return r.mistakes
}

func (r *metaReader) note(line int, format string, args ...any) {
	r.mistakes = append(r.mistakes, mistake{line, fmt.Sprintf(format, args...)})
}

func (r *metaReader) impure(path, what string) {
	if len(r.mistakes) == 0 {
		r.note(r.line, "meta must be a pure literal, but %s has %s", path, what)
	}
}

func (r *metaReader) value(path string, depth int) {
	switch {
	case depth > schemas.MaxDepth:
		r.note(r.line, "the nesting of meta is %v of %d levels", schemas.ErrLimit, schemas.MaxDepth)
	case r.take("{"):
		r.list(path, "}", func(int) {
			if key, ok := r.key(path); ok {
				r.value(path+"."+key, depth+1)
			}
		})
	case r.take("["):
		r.list(path, "]", func(i int) { r.value(fmt.Sprintf("%s[%d]", path, i), depth+1) })
	case r.take("("):
		if r.value(path, depth+1); !r.take(")") {
			r.impure(path, "an expression")
		}
	case r.kind == js.StringToken, r.kind == js.TemplateToken:
		r.strings[path] = unquote(r.text)
		r.next()
	case r.take("true"), r.take("false"), r.take("null"):
	case r.take("-") && !js.IsNumeric(r.kind):
		r.impure(path, "an expression")
	case js.IsNumeric(r.kind):
		r.next()
	case r.kind == js.TemplateStartToken:
		r.impure(path, "template interpolation")
	case r.text == ",":
		r.impure(path, "a hole (a sparse array)")
	case js.IsIdentifier(r.kind):
		name, line, what := r.text, r.line, "the identifier "
		if r.next(); r.text == "(" {
			what = "a call of "
		}
		r.line = line
		r.impure(path, what+name)
	default:
		r.impure(path, "an expression")
	}
}

func (r *metaReader) list(path, end string, item func(i int)) {
	for i := 0; len(r.mistakes) == 0 && !r.take(end); i++ {
		if r.text == "..." {
			r.impure(path, "a spread")
			return
		}
		if item(i); r.text != end && !r.take(",") {
			r.impure(path, fmt.Sprintf("an expression or a missing comma at %.20q", r.text))
		}
	}
}

func (r *metaReader) key(path string) (string, bool) {
	key := r.text
	switch {
	case key == "[":
		r.impure(path, "a computed key")
	case r.kind == js.StringToken:
		key = unquote(key)
	case js.IsIdentifierName(r.kind), js.IsNumeric(r.kind):
		key = unquote("'" + key + "'") // A name may have escapes too.
	case key == "*":
		r.impure(path, "a method")
	default:
		r.impure(path, "an expression in place of a key")
	}
	if key == "__proto__" || key == "constructor" || key == "prototype" {
		r.impure(path, "the reserved key "+key)
	}
	switch r.next(); {
	case r.take(":"):
	case r.text == "," || r.text == "}":
		r.impure(path, "the identifier "+key)
	default:
		r.impure(path, "a method or accessor")
	}
	return key, len(r.mistakes) == 0
}
