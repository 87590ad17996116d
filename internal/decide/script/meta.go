package script

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tdewolff/parse/v2/js"

	"github.com/rondo/rondo/schemas"
)

// A metaReader checks that meta is a pure literal, and collects its strings.
type metaReader struct {
	// The tree has no positions, so the reader follows it through the text.
	rest    string
	line    int
	strings map[string]string // by path, such as meta.name
}

// readMeta takes the name from a script whose first statement declares meta.
func (s *Script) readMeta(body string, tree *js.AST) (mistakes []mistake) {
	r := &metaReader{rest: body, line: 1, strings: map[string]string{}}
	r.skipTo(metaStart.FindString(body))
	first := slices.IndexFunc(tree.List, func(s js.IStmt) bool { _, ok := s.(*js.VarDecl); return ok })
	decl, line := tree.List[first].(*js.VarDecl), r.line
	if len(decl.List) > 1 {
		return []mistake{{line, "meta must be a pure literal, alone in its statement; end that with a semicolon"}}
	}
	if problem := r.impurity("meta", decl.List[0].Default, 1); problem != "" {
		return []mistake{{r.line, "meta must be a pure literal, but " + problem}}
	}
	// The other fields only describe the script, and Claude Code takes any value for them.
	for _, path := range []string{"meta.name", "meta.description"} {
		if strings.TrimSpace(r.strings[path]) == "" {
			mistakes = append(mistakes, mistake{line, path + " must be a non-empty string"})
		}
	}
	s.Name, s.Description = r.strings["meta.name"], r.strings["meta.description"]
	return mistakes
}

func (r *metaReader) skipTo(text string) {
	if before, after, found := strings.Cut(r.rest, text); found {
		r.rest, r.line = after, r.line+strings.Count(before+text, "\n")
	}
}

// impurity names the first part of a value that is no literal, if there is one.
func (r *metaReader) impurity(path string, value js.IExpr, depth int) (problem string) {
	if depth > schemas.MaxDepth {
		return fmt.Sprintf("its nesting is %v of %d levels", schemas.ErrLimit, schemas.MaxDepth)
	}
	switch v := unparen(value).(type) {
	case *js.ObjectExpr:
		for i := 0; i < len(v.List) && problem == ""; i++ {
			problem = r.propertyImpurity(path, v.List[i], depth)
		}
		return problem
	case *js.ArrayExpr:
		for i := 0; i < len(v.List) && problem == ""; i++ {
			if v.List[i].Spread {
				return path + " has a spread"
			}
			problem = r.impurity(fmt.Sprintf("%s[%d]", path, i), v.List[i].Value, depth+1)
		}
		return problem
	case *js.LiteralExpr:
		if v.TokenType != js.RegExpToken && v.TokenType != js.ThisToken {
			r.skipTo(string(v.Data))
			r.strings[path] = constant(v)
			return ""
		}
	case *js.TemplateExpr:
		if v.Tag != nil || len(v.List) > 0 {
			return path + " has template interpolation"
		}
		r.strings[path] = constant(v)
		return ""
	case *js.UnaryExpr:
		if number, ok := v.X.(*js.LiteralExpr); ok && v.Op == js.NegToken && js.IsNumeric(number.TokenType) {
			return ""
		}
	case nil:
		return path + " has a hole (a sparse array)"
	case *js.Var:
		return path + " has the identifier " + string(v.Data)
	case *js.CallExpr:
		return path + " has a call of " + v.X.String()
	}
	return path + " has an expression"
}

func (r *metaReader) propertyImpurity(path string, p js.Property, depth int) string {
	switch {
	case p.Spread:
		r.skipTo("...")
		return path + " has a spread"
	case p.Name == nil:
		return path + " has a method or accessor"
	case p.Name.IsComputed():
		return path + " has a computed key"
	}
	r.skipTo(string(p.Name.Literal.Data))
	key := keyOf(p.Name)
	if key == "__proto__" || key == "constructor" || key == "prototype" {
		return path + " has the reserved key " + key
	}
	return r.impurity(path+"."+key, p.Value, depth+1)
}

// keyOf returns a key that is not computed. A name may have escapes, as a string may.
func keyOf(name *js.PropertyName) string {
	return unquote("'" + strings.Trim(string(name.Literal.Data), `'"`) + "'")
}

var (
	escapes       = regexp.MustCompile(`(\\u[[:xdigit:]]{4})+|\\u\{[[:xdigit:]]+\}|\\x[[:xdigit:]]{2}|(?s:\\.)`)
	hexDigits     = regexp.MustCompile(`[[:xdigit:]]+`)
	letterEscapes = map[string]string{`\n`: "\n", `\t`: "\t", `\r`: "\r", `\b`: "\b", `\f`: "\f", `\v`: "\v", `\0`: "\x00", "\\\n": ""}
)

// unquote returns the value of a string literal, or of a template with no
// interpolation.
func unquote(literal string) string {
	return escapes.ReplaceAllStringFunc(literal[1:len(literal)-1], func(escape string) string {
		if value, ok := letterEscapes[escape]; ok {
			return value
		}
		if len(escape) < 4 || escape[1] != 'u' && escape[1] != 'x' {
			return escape[1:]
		}
		var units []uint16
		for _, digits := range hexDigits.FindAllString(escape, -1) {
			code, _ := strconv.ParseInt(digits, 16, 32) // The engine refuses one that is too large.
			if code > 0xffff {
				return string(rune(code))
			}
			units = append(units, uint16(code))
		}
		return string(utf16.Decode(units))
	})
}
