//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
	"github.com/rondo/rondo/internal/testkit/testenv"
)

// readmeWorkflow returns the first workflow file that the README shows.
func readmeWorkflow(t *testing.T) string {
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	_, block, _ := strings.Cut(strings.ReplaceAll(string(readme), "\r", ""), "```yaml\n")
	block, _, _ = strings.Cut(block, "```")
	return block
}

var taskName = regexp.MustCompile(`task-\d`)

// reviewingModel has Claude Code write a file for its task, and Codex approve only if the
// folder that it lists has that file and no other task's.
func reviewingModel(req mock.Request) mock.Reply {
	task := taskName.FindString(req.Body)
	if req.API == mock.Messages {
		if req.Get(`messages.#.content.#(type=="tool_result")#|@flatten|#`).Int() > 0 {
			return mock.Reply{Text: "I wrote it."}
		}
		return mock.Reply{Tool: "Write", Args: fmt.Sprintf(`{"file_path": "%s.txt", "content": "%[1]s\n"}`, task)}
	}
	listing := req.Get(`input.#(type=="function_call_output").output`)
	if !listing.Exists() {
		return mock.Reply{Tool: "exec_command", Args: `{"cmd": "git status --short"}`}
	}
	seen := taskName.FindAllString(listing.Raw, -1)
	return mock.Reply{Text: fmt.Sprintf(`{"content": "I saw %s.", "meta": {"approved": %t}}`, seen, len(seen) == 1 && seen[0] == task)}
}

func TestTheReadmesReviewGivesFiveRightBranches(t *testing.T) {
	if !mock.Inside() {
		t.Parallel()
	}
	if !mock.Isolate(t, "codex") {
		return
	}
	testenv.Need(t, "make")
	source, model := readmeWorkflow(t), mock.Start(t, reviewingModel)
	model.Configure(t, "claude")
	model.Configure(t, "codex")
	// Codex will not work in the system's temporary folder.
	s := &sandbox{T: t, dir: filepath.Join(os.Getenv("HOME"), "site")}
	s.env = append(os.Environ(), "RONDO_DATA="+s.path("data"), "GORACE="+noExitSleep)
	origin := s.in("origin")
	origin.write("review.yaml", source)
	origin.write("Makefile", "test:\n\ttest `ls task-*.txt | wc -l` = 1\n")
	s.inCheckout("origin")
	s.sh("for clone in mine x y; do git clone -q origin $clone; done")

	s.serve()
	// Each thread must go from one worker to the other and back.
	s.machine("x").spawn("worker", "review.yaml", "--role", "coder", "--role", "tests", "--concurrency", "2")
	s.machine("y").spawn("worker", "review.yaml", "--role", "reviewer", "--concurrency", "2")
	mine := s.in("mine")
	var threads []string
	for n := range 5 {
		threads = append(threads, mine.text("start", "review.yaml", fmt.Sprintf("Do task-%d", n), "--max-rounds", "3"))
	}
	for n, id := range threads {
		s.equal(chain(mine.thread(0, "watch", id)), "coder reviewer tests")
		branch := mine.text("checkout", id)
		s.equal(mine.sh("git diff --name-only main "+branch), fmt.Sprintf("task-%d.txt", n))
		s.equal(mine.sh(fmt.Sprintf("git show %s:task-%d.txt", branch, n)), fmt.Sprint("task-", n))
	}
	s.equal(s.sh("for clone in mine x y; do git -C $clone status --porcelain; done"), "")
}
