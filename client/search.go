package client

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

const (
	maxSearch = 1 << 10
	// An excerpt has so many bytes before and after the start of a word.
	excerptBefore, excerptAfter = 40, 120
)

// folded gives texts one form that differ only in letter case, in how accents are encoded, or in white space.
func folded(s string) string {
	s = strings.Join(strings.Fields(s), " ")
	if utf8.RuneCountInString(s) == len(s) {
		return strings.ToLower(s)
	}
	return norm.NFC.String(cases.Fold().String(s))
}

// searchWords splits a search into its words and quoted phrases, folded.
func searchWords(query string) (words []string, err error) {
	if len(query) > maxSearch {
		return nil, thread.Refuse("the text to search for is over the limit of %d bytes; give a few of its words", maxSearch)
	}
	for i, part := range strings.Split(strings.NewReplacer("“", `"`, "”", `"`).Replace(query), `"`) {
		if part = folded(part); i%2 == 0 {
			words = append(words, strings.Fields(part)...)
		} else if part != "" {
			words = append(words, part)
		}
	}
	if words == nil && query != "" {
		return nil, thread.Refuse("the text to search for has no word")
	}
	return words, nil
}

// search reports whether a thread has all the words, with the text around the first that it meets.
func search(ctx context.Context, log *export.Log, words []string) (excerpt string, found bool, err error) {
	missing := slices.Clone(words)
	look := func(s string) {
		in := folded(s)
		missing = slices.DeleteFunc(missing, func(word string) bool {
			at := strings.Index(in, word)
			if at >= 0 && excerpt == "" {
				excerpt = excerptAt(s, in, at)
			}
			return at >= 0
		})
	}
	for e := range log.Events {
		plain, structured := wordsOf(e, log.Start().Kind)
		for i, blob := range slices.Concat(plain, structured) {
			whole, err := log.Fetch(ctx, blob)
			switch {
			case err != nil:
				return "", false, err
			case whole == "":
			case i < len(plain):
				look(whole)
			default:
				eachValue(gjson.Parse(whole), look)
			}
			if len(missing) == 0 {
				return excerpt, true, nil
			}
		}
	}
	return "", false, nil
}

// wordsOf returns the texts and the JSON values in an event that are the thread's own. The
// workflow's are the same in all of its threads.
func wordsOf(e *schemas.Event, kind schemas.Kind) (plain, structured []schemas.Blob) {
	if m := cmp.Or(e.Message, e.Result); m != nil {
		plain = append(plain, m.Content)
		if e.Start == nil {
			structured = append(structured, m.Meta)
		}
	}
	switch {
	case e.Start != nil:
		structured = append(structured, e.Start.Args)
	case e.Type == schemas.NoteAdded, e.Type == schemas.Logged:
		plain = append(plain, schemas.Inline(e.Text))
	case e.Call != nil && !kind.Moderated():
		plain = append(plain, e.Call.Prompt)
	case e.Attempt != nil:
		plain = append(plain, schemas.Inline(e.Attempt.Error))
	case e.Stop != nil:
		plain, structured = append(plain, schemas.Inline(e.Stop.Error)), append(structured, e.Stop.Result, e.Stop.Output)
	}
	return plain, structured
}

// eachValue passes on the strings and numbers in a JSON value, without their escapes.
func eachValue(value gjson.Result, each func(string)) {
	switch value.Type {
	case gjson.String, gjson.Number:
		each(value.String())
	case gjson.JSON:
		for _, inner := range value.ForEach {
			eachValue(inner, each)
		}
	default:
	}
}

// excerptAt returns the part of s around a place in its folded form. Folding keeps the words apart.
func excerptAt(s, folded string, at int) string {
	words := strings.Fields(s)
	n := min(strings.Count(folded[:at], " "), len(words)-1)
	before := text.End(strings.Join(words[max(n-excerptBefore, 0):n], " "), excerptBefore)
	return strings.TrimSpace(before + " " + text.Head(strings.Join(words[n:min(n+excerptAfter, len(words))], " "), excerptAfter))
}
