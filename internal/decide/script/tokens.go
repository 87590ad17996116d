package script

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

// tokens stands on one token of a script at a time, and skips what is not code.
type tokens struct {
	lexer        *js.Lexer
	kind         js.TokenType
	text         string
	offset, line int
}

func newTokens(source string) *tokens {
	t := &tokens{lexer: js.NewLexer(parse.NewInputString(source)), line: 1}
	t.next()
	return t
}

func (t *tokens) next() {
	for {
		t.offset += len(t.text)
		t.line += strings.Count(t.text, "\n")
		kind, data := t.lexer.Next()
		t.kind, t.text = kind, string(data)
		switch kind {
		case js.WhitespaceToken, js.LineTerminatorToken, js.CommentToken, js.CommentLineTerminatorToken:
		default:
			return
		}
	}
}

// take steps over the token if it is text.
func (t *tokens) take(text string) bool {
	if t.text != text {
		return false
	}
	t.next()
	return true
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
