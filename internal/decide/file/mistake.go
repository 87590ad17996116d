package file

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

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

// A position counts lines and characters from 1.
type position struct{ line, column int }

var top = position{1, 1}

func (r *reader) full() bool { return len(r.mistakes) >= maxMistakes }

func (r *reader) refuse(at position, format string, args ...any) {
	if r.full() {
		return
	}
	at, err := position{max(at.line, 1), max(at.column, 1)}, fmt.Errorf(format, args...)
	what := strings.ReplaceAll(text.Ends(err.Error(), 1000), "\n", `\n`)
	r.mistakes = append(r.mistakes, mistake{at, fmt.Sprintf("%s:%d:%d: %s", r.file.Path, at.line, at.column, what), err})
}

func (r *reader) joinMistakes() error {
	slices.SortStableFunc(r.mistakes, func(a, b mistake) int { return cmp.Or(a.at.line-b.at.line, a.at.column-b.at.column) })
	var errs []error
	for i, m := range r.mistakes {
		if i == 0 || m.Error() != r.mistakes[i-1].Error() { // A mistake under an anchor is met again at each alias.
			errs = append(errs, m)
		}
	}
	if r.full() {
		errs = append(errs, fmt.Errorf("%s: stopped after %d mistakes; fix these and check again", r.file.Path, maxMistakes))
	}
	return errors.Join(errs...)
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
