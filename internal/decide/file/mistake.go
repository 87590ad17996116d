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

// A Mistake is one thing that is wrong with a workflow file.
type Mistake struct {
	File string `json:"file"`
	// Line and Column count from 1; Column counts characters.
	Line   int `json:"line"`
	Column int `json:"column"`
	// Message says what is wrong and what to do.
	Message string `json:"message"`

	cause error
}

func (m Mistake) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", m.File, m.Line, m.Column, m.Message)
}

// Unwrap returns schemas.ErrLimit if the file is past a limit.
func (m Mistake) Unwrap() error { return m.cause }

// Mistakes is all that is wrong with a file, in the order of the file.
type Mistakes []Mistake

// Error gives each mistake a line.
func (ms Mistakes) Error() string { return errors.Join(ms.Unwrap()...).Error() }

// Unwrap returns each Mistake.
func (ms Mistakes) Unwrap() []error {
	errs := make([]error, len(ms))
	for i, m := range ms {
		errs[i] = m
	}
	return errs
}

type position struct{ line, column int }

var top = position{1, 1}

func (r *reader) full() bool { return len(r.mistakes) >= maxMistakes }

func (r *reader) refuse(at position, format string, args ...any) {
	if r.full() {
		return
	}
	err := fmt.Errorf(format, args...)
	message := strings.ReplaceAll(text.Ends(err.Error(), 1000), "\n", `\n`)
	r.mistakes = append(r.mistakes, Mistake{r.file.Path, max(at.line, 1), max(at.column, 1), message, errors.Unwrap(err)})
}

func (r *reader) sorted() Mistakes {
	full, ms := r.full(), r.mistakes
	slices.SortStableFunc(ms, func(a, b Mistake) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	// A mistake under an anchor is met again at each alias.
	ms = slices.CompactFunc(ms, func(a, b Mistake) bool { return a.Error() == b.Error() })
	if full {
		last := ms[len(ms)-1]
		last.Message = fmt.Sprintf("stopped after %d mistakes; mend these and check again", maxMistakes)
		ms = append(ms, last)
	}
	return ms
}

// hint ends a message about an unknown word with the likely fix.
func (r *reader) hint(word string, choices []string) string {
	if r.full() || len(choices) == 0 {
		return ""
	}
	if meant := text.Suggest(word, choices); meant != "" {
		return fmt.Sprintf(" (did you mean %s?)", quote(meant))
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
