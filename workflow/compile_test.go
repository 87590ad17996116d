package workflow_test

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

func TestWrongProgramsDoNotCompile(t *testing.T) {
	source, err := os.ReadFile("testdata/wrong/flows.go")
	if err != nil {
		t.Fatal(err)
	}
	// With -e the compiler does not stop at ten errors.
	out, err := exec.CommandContext(t.Context(), testenv.Need(t, "go"), "build", "-gcflags=-e", "./testdata/wrong").CombinedOutput()
	said := map[string]string{} // by line
	for _, m := range regexp.MustCompile(`flows\.go:(\d+):\d+: (.*)`).FindAllStringSubmatch(string(out), -1) {
		said[m[1]] += m[2]
	}
	if err == nil || len(said) == 0 {
		t.Fatalf("the compiler found no mistakes: %v\n%s", err, out)
	}
	for i, line := range strings.Split(string(source), "\n") {
		got := said[strconv.Itoa(i+1)]
		_, want, wrong := strings.Cut(strings.TrimSpace(line), "// want ")
		if !wrong && got != "" || !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("flows.go:%d: the compiler said %q, want %q", i+1, got, want)
		}
	}
}
