package text

import (
	"fmt"
	"strings"
)

// longestWord, in bytes, bounds the quadratic work of comparing two words.
const longestWord = 128

// Suggest returns the choice that word is most likely a slip for, or "" if none
// is close. Case is ignored, and the first of equally close choices wins.
func Suggest(word string, choices []string) string {
	if len(word) > longestWord {
		return ""
	}
	typed := []rune(strings.ToLower(word))
	best, least := "", min((len(typed)+2)/3, 3)+1
	for _, choice := range choices {
		if choice == word || len(choice) > longestWord {
			continue
		}
		meant := []rune(strings.ToLower(choice))
		if gap := len(typed) - len(meant); gap >= least || -gap >= least {
			continue
		}
		// Words with nothing in common are not close, however short they are.
		if d := distance(typed, meant); d < least && d < max(len(typed), len(meant)) {
			best, least = choice, d
		}
	}
	return best
}

// DidYouMean ends a sentence about an unknown word with what Suggest finds, if anything.
func DidYouMean(word string, choices []string) string {
	if meant := Suggest(word, choices); meant != "" {
		return fmt.Sprintf(" (did you mean %q?)", meant)
	}
	return ""
}

// distance counts the insertions, deletions, changes and swaps of neighbours
// that turn a into b.
func distance(a, b []rune) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := last[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, last[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], before[j-2]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(b)]
}
