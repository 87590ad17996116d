package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testenv"
)

const issueToBranch = "../../examples/issue-to-branch"

func TestTheTutorialsCommands(t *testing.T) {
	testenv.Need(t, "git")
	testenv.Need(t, "python3")
	bash, s := testenv.Need(t, "bash"), newSandbox(t)
	page, err := os.ReadFile("../../docs/tutorial.md")
	s.must(err)
	for _, name := range []string{"issue-to-branch.yaml", "fix.yaml", "stand-in.py"} {
		example, err := os.ReadFile(filepath.Join(issueToBranch, name))
		if s.must(err); !strings.Contains(string(page), name+" <<'EOF'\n"+string(example)+"EOF\n") {
			t.Errorf("the tutorial's %s is not the example's", name)
		}
	}
	script := "trap 'kill $(jobs -p) 2> /dev/null || true; wait' EXIT\n"
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		script += block[1]
	}
	script = regexp.MustCompile(` # exits with (\d+)`).ReplaceAllString(script, ` && exit 99 || test $$? = $1`)
	cmd := exec.Command(bash, "-exc", strings.Replace(script, "rondo serve", "rondo serve --http 127.0.0.1:0", 1))
	cmd.Dir, cmd.Env = s.dir, s.env
	p := s.start(cmd)
	defer func() { _ = p.Process.Signal(syscall.SIGTERM) }() // If it hangs, this lets it stop what it started.
	p.finish(0).says("The review or the tests still fail.")
	s.contains(p.stdout.String(), "meta.tests.ok", "+Done: Add a greeting")

	failed := s.list("--status", "failed")
	s.equal(len(failed), 1)
	s.contains(s.text("show", failed[0].ID, "--step", "7"), "tests", "tset.sh")
	s.equal(len(s.list("--workflow", "fix")), 2) // The fork called none.
	s.equal(s.in("project").sh("git status --porcelain; git ls-tree --name-only greetings"), "add-a-farewell.txt\nadd-a-greeting.txt\ntest.sh")

	w, err := client.Load(s.path("flow/issue-to-branch.yaml"))
	s.must(err)
	var agents []string
	for _, one := range append(w.Descendants(), w) {
		for _, role := range one.File.Roles {
			agents = append(agents, role.Agents()...)
		}
	}
	s.equal(strings.Join(agents, " "), "claude claude claude")
}

func TestIssueToBranchRunsAsItIs(t *testing.T) {
	testenv.Need(t, "git")
	testenv.Need(t, "python3")
	repo := newSandbox(t).in("project")
	repo.sh("git init -q; git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m First")
	file, err := filepath.Abs(filepath.Join(issueToBranch, "issue-to-branch.yaml"))
	repo.must(err)
	id := repo.thread(3, "run", file, "Add a greeting. Add a farewell.").ID
	repo.equal(chain(repo.thread(0, "answer", id, "Ship it", "--meta", `{"approved": true}`)), "plan fix checks owner")
	repo.equal(repo.sh("git ls-tree --name-only $(rondo checkout "+id+")"), "add-a-farewell.txt\nadd-a-greeting.txt")
}
