package file

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rondo/rondo/internal/text"
)

// maxMistakes keeps the answer to a file that is no workflow at all quick.
const maxMistakes = 500

// A mistake is one thing that is wrong with a workflow file.
type mistake struct {
	at      position
	message string
	cause   error
}

func (m mistake) Error() string { return m.message }
func (m mistake) Unwrap() error { return m.cause }

// mistakes are those of a file, and then those of the files that it names.
type mistakes struct{ all []error }

func (m *mistakes) Error() string   { return errors.Join(m.all...).Error() }
func (m *mistakes) Unwrap() []error { return m.all }

// A position counts lines and characters from 1.
type position struct {
	line, column int
	// placeholder, if it is not 0, says which {{ from there on is meant.
	placeholder int
}

var top = position{line: 1, column: 1}

// textFrom returns what source has from a line and a column on.
func textFrom(source string, at position) string {
	for range at.line - 1 {
		_, source, _ = strings.Cut(source, "\n")
	}
	for range at.column - 1 {
		_, size := utf8.DecodeRuneInString(source)
		source = source[size:]
	}
	return source
}

// exact finds a placeholder in the source, which is put off until a message needs it.
func (f *File) exact(at position) position {
	at.line, at.column = max(at.line, 1), max(at.column, 1)
	if at.placeholder == 0 {
		return at
	}
	rest := textFrom(f.Source, at)
	for range at.placeholder {
		var found bool
		if _, rest, found = strings.Cut(rest, "{{"); !found { // It was written with an escape.
			return at
		}
	}
	return f.positionAt(len(f.Source) - len(rest) - len("{{"))
}

func (f *File) positionAt(offset int) position {
	before := f.Source[:max(offset, 0)]
	return position{line: strings.Count(before, "\n") + 1, column: utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1}
}

// place returns PATH:LINE:COLUMN.
func (f *File) place(at position) string {
	at = f.exact(at)
	return fmt.Sprintf("%s:%d:%d", f.Path, at.line, at.column)
}

func (r *reader) full() bool { return len(r.mistakes) >= maxMistakes }

func (r *reader) refuse(at position, format string, args ...any) {
	if r.full() {
		return
	}
	err := fmt.Errorf(format, args...)
	what := strings.ReplaceAll(text.Ends(err.Error(), 1000), "\n", `\n`)
	r.mistakes = append(r.mistakes, mistake{r.file.exact(at), r.file.place(at) + ": " + what, err})
}

func (r *reader) joinMistakes() error {
	slices.SortStableFunc(r.mistakes, func(a, b mistake) int { return cmp.Or(a.at.line-b.at.line, a.at.column-b.at.column) })
	joined, seen := &mistakes{}, map[string]bool{}
	add := func(err error) {
		// A mistake under an anchor is met again at each alias, and one in a child at each of its callers.
		if !seen[err.Error()] && len(joined.all) <= 2*maxMistakes {
			joined.all, seen[err.Error()] = append(joined.all, err), true
		}
	}
	for _, m := range r.mistakes {
		add(m)
	}
	if r.full() {
		add(fmt.Errorf("%s: stopped after %d mistakes; fix these and check again", r.file.Path, maxMistakes))
	}
	for _, child := range r.inChildren {
		for _, err := range child.all {
			add(err)
		}
	}
	return joined
}

// hint ends a message about an unknown word with the likely fix.
func (r *reader) hint(word string, choices []string) string {
	if r.full() || len(choices) == 0 {
		return ""
	}
	// Comparing is slow, so a file with very many names and mistakes gets fewer guesses.
	if len(choices)*(len(r.mistakes)+1) <= 5000 {
		if meant := text.Suggest(word, choices); meant != "" {
			return fmt.Sprintf(" (did you mean %s?)", quote(meant))
		}
	}
	const most = 12
	shown := make([]string, 0, most+1)
	for _, choice := range choices[:min(len(choices), most)] {
		shown = append(shown, text.Head(choice, 40))
	}
	if len(choices) > most {
		shown = append(shown, "…")
	}
	return " (use one of: " + strings.Join(shown, ", ") + ")"
}

func quote(s string) string { return strconv.Quote(text.Head(s, 80)) }
