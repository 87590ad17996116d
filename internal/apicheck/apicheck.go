// Package apicheck holds what users' programs rely on to a recorded list, of which no
// line may ever change or go. To record additions, run the failing test with -add.
package apicheck

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var add = flag.Bool("add", false, "record what was added to the API")

// Compare fails the test unless the lines of the file are the current ones.
func Compare(t *testing.T, file string, current []string) {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	current = slices.Compact(slices.Sorted(slices.Values(current)))
	for _, line := range promised {
		if !slices.Contains(current, line) {
			t.Errorf("changed or removed, which breaks programs: %s", line)
		}
	}
	if *add && !t.Failed() {
		if err := os.WriteFile(file, []byte(strings.Join(current, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range current {
		if !slices.Contains(promised, line) {
			t.Errorf("new, and must be kept for ever; if that is meant, run this test with -add: %s", line)
		}
	}
}
