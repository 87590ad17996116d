// Package docstest compiles and runs the Go that the docs show.
package docstest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// oneLine makes text compare equal however it is indented and aligned.
func oneLine(code string) string { return " " + strings.Join(strings.Fields(code), " ") + " " }

func TestEverySnippetIsCompiled(t *testing.T) {
	var compiled []byte
	for _, name := range []string{"snippets_test.go", "groups_test.go"} {
		text, err := os.ReadFile(name)
		must(t, err)
		compiled = append(compiled, text...)
	}
	pages := []string{"../../README.md"}
	must(t, filepath.WalkDir("../../docs", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return err
	}))
	found := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, block := range strings.Split(strings.ReplaceAll(string(text), "\r", ""), "```go\n")[1:] {
			snippet, _, _ := strings.Cut(block, "```")
			for paragraph := range strings.SplitSeq(snippet, "\n\n") {
				if found++; !strings.Contains(oneLine(string(compiled)), oneLine(paragraph)) {
					t.Errorf("%s shows Go that snippets_test.go lacks; add it there:\n%s", page, paragraph)
				}
			}
		}
	}
	if found == 0 {
		t.Error("the docs show no Go")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
