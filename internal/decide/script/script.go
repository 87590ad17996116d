package script

import (
	_ "embed" // for the type declarations
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"

	"github.com/rondo/rondo/internal/decide/script/internal/vm"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/textfile"
	"github.com/rondo/rondo/schemas"
)

const maxMistakes = 20

//go:embed workflow-globals.d.ts
var globals string

// A Script is a workflow script in which no mistake can be found without
// running it.
type Script struct {
	// Name and Description come from its meta.
	Name, Description string
	// Path says where Source was read, for positions in errors.
	Path, Source string
	// CallsAgent says that its own text names the global agent.
	CallsAgent bool

	references []string // of its workflow() calls, as far as they are literal
}

// Engine names the JavaScript engine and its version.
func Engine() string { return vm.Version() }

// Globals returns the TypeScript declarations of a script's globals.
func Globals() string { return globals }

// Load reads a file and checks it as Parse does.
func Load(path string) (*Script, error) {
	source, err := textfile.Read(path, schemas.MaxSource)
	if err != nil {
		return nil, err
	}
	return Parse(path, source)
}

// Parse checks a script and runs none of it. Its error has one line for each
// mistake, which begins with path and the line number.
func Parse(path, source string) (*Script, error) {
	if len(source) > schemas.MaxSource {
		return nil, fmt.Errorf("%s: the script is %w of %d MiB", path, schemas.ErrLimit, schemas.MaxSource>>20)
	}
	source, err := text.Decode(path, []byte(source))
	if err != nil {
		return nil, err
	}
	s := &Script{Path: path, Source: source}
	mistakes := s.check(bodyOf(source))
	if len(mistakes) == 0 {
		return s, nil
	}
	slices.SortStableFunc(mistakes, func(a, b mistake) int { return a.line - b.line })
	var errs []error
	for _, m := range slices.Compact(mistakes[:min(len(mistakes), maxMistakes)]) {
		errs = append(errs, fmt.Errorf("%s:%d: %s", path, m.line, text.Head(m.what, 500)))
	}
	return nil, errors.Join(errs...)
}

type mistake struct {
	line int
	what string
}

var moduleSyntax = regexp.MustCompile(`(?:^|[;}])\s*(import|export)\b`)

func (s *Script) check(body string, exported bool) []mistake {
	if !exported || !metaStart.MatchString(body) {
		line := 1 + strings.Count(leadingBlank.FindString(body), "\n")
		return []mistake{{line, "the first statement must be: export const meta = { name: '...', description: '...' }"}}
	}
	// The engine goes first. It has a bound on nesting, where the parser would
	// overflow the stack and end the process.
	var tree *js.AST
	err := vm.Check(body)
	if err == nil {
		tree, err = parseBody(body)
	}
	if err == nil {
		return append(s.readMeta(body, tree), s.inspect(body, tree)...)
	}
	m := mistake{vm.Line(err, body), err.Error()}
	if e, ok := errors.AsType[*parse.Error](err); ok {
		m = mistake{e.Line, "SyntaxError: " + e.Message}
	}
	lines := strings.Split(strings.TrimRight(body, "\n"), "\n")
	m.line = min(m.line, len(lines))
	if found := moduleSyntax.FindStringSubmatch(lines[m.line-1]); found != nil {
		m.what = map[string]string{"import": noImport, "export": "only meta may be exported; give the script's result with return"}[found[1]]
	}
	return []mistake{m}
}

func parseBody(body string) (*js.AST, error) {
	return js.Parse(parse.NewInputString(body), js.Options{Inline: true})
}

// blank matches white space and comments.
const blank = `(?:[\s\v\pZ\x{feff}]|//[^\n\p{Zl}\p{Zp}]*[\n\p{Zl}\p{Zp}]|/\*(?:[^*]|\*+[^*/])*\*+/)`

var (
	leadingBlank = regexp.MustCompile(`^` + blank + `*`)
	metaStart    = regexp.MustCompile(`^` + blank + `*const` + blank + `+meta` + blank + `*=`)
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	openingFence = regexp.MustCompile("^\\s*(```+|~~~+)[^\\n`]*\\n")
	shebang      = regexp.MustCompile(`^\s*#![^\n]*`)
)

// bodyOf returns a script as the body of an async function, with every line in
// its place. It reports whether the script began with export.
func bodyOf(source string) (string, bool) {
	body := lineEnds.Replace(strings.TrimLeft(source, "\ufeff"))
	emptyLines := func(head string) string { return strings.Repeat("\n", strings.Count(head, "\n")) }
	if fence := openingFence.FindStringSubmatch(body); fence != nil {
		if inner := strings.TrimRight(body[len(fence[0]):], " \t\n"); strings.HasSuffix(inner, fence[1]) {
			body = emptyLines(fence[0]) + strings.TrimSuffix(inner, fence[1])
		}
	}
	head := shebang.FindString(body)
	body = emptyLines(head) + body[len(head):]

	head = leadingBlank.FindString(body)
	rest, exported := strings.CutPrefix(body[len(head):], "export")
	if !exported || leadingBlank.FindString(rest) == "" {
		return body, false
	}
	return head + strings.Repeat(" ", len("export")) + rest, true
}
