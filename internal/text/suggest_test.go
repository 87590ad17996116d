package text

import (
	"strings"
	"testing"
)

func TestSuggest(t *testing.T) {
	choices := []string{"approved", "reviewer", "coder", "END", "ok", "x", "größe"}
	for word, want := range map[string]string{
		"aproved": "approved", "reveiwer": "reviewer", "codre": "coder", "coders": "coder", "end": "END",
		"OK": "ok", "grösse": "größe", "coder": "", "tester": "", "y": "", "": "", strings.Repeat("a", 1<<20): "",
	} {
		if got := Suggest(word, choices); got != want {
			t.Errorf("Suggest(%.20q) = %q, want %q", word, got, want)
		}
	}
}
