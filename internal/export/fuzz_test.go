package export

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/thread"
)

// withRightSums lets a changed line get past its checksum, to the checks behind that.
func withRightSums(export string) string {
	var out strings.Builder
	sum := ""
	for line := range strings.Lines(export) {
		body, _, _ := strings.Cut(strings.TrimSpace(line), sumOpening)
		sum = checksum(sum, body)
		out.WriteString(body + sumOpening + sum + sumClosing + "\n")
	}
	return out.String()
}

// FuzzRead checks that any text is refused with its line, or else gives a log that can be exported and read again.
func FuzzRead(f *testing.F) {
	f.Add(written(f, sample("text")))
	f.Add(written(f, sample("\x80")))
	recorded, _ := filepath.Glob("../formattest/testdata/v*/*.jsonl") // The pattern is valid.
	if len(recorded) == 0 {
		f.Fatal("the recorded exports have moved")
	}
	for _, path := range recorded {
		if export, err := os.ReadFile(path); err != nil {
			f.Fatal(err)
		} else if len(export) < 32<<10 {
			f.Add(string(export))
		}
	}
	f.Fuzz(func(t *testing.T, given string) {
		for _, export := range []string{given, withRightSums(given)} {
			log, err := Read(strings.NewReader(export))
			if err != nil {
				if !errors.Is(err, thread.ErrRefused) || !strings.HasPrefix(err.Error(), "line ") {
					t.Fatalf("the error is no refusal of a line: %v", err)
				}
				continue
			}
			for _, one := range append(log.Children, log) {
				if one.Start() == nil {
					t.Fatalf("thread %s has no start", one.ID)
				}
			}
			first := written(t, log)
			if log, err = Read(strings.NewReader(first)); err != nil {
				t.Fatalf("it cannot read what it wrote: %v", err)
			} else if second := written(t, log); second != first {
				t.Fatalf("the export changed from\n%s\nto\n%s", first, second)
			}
		}
	})
}
