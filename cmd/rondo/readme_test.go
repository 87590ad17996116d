package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

// withGo returns a sandbox in which the go command works, and the repository's folder.
func withGo(t *testing.T) (*sandbox, string) {
	testenv.Need(t, "go")
	s := newSandbox(t)
	s.env = append(os.Environ(), "RONDO_NATS=", "RONDO_DATA="+s.path("data"), "GORACE="+noExitSleep, "TMPDIR="+s.dir, "GOWORK=off")
	root, err := filepath.Abs("../..")
	s.must(err)
	return s, root
}

func TestTheFirstExampleMendsItsSample(t *testing.T) {
	s, root := withGo(t)
	thread := s.thread(0, "run", filepath.Join(root, "examples", "tidy", "tidy.yaml"))
	s.equal(chain(thread), "copy inspect format inspect mend inspect")
	mended, err := os.ReadFile(filepath.Join(thread.Messages[1].Content, "invoice.go"))
	s.must(err)
	s.contains(string(mended), `"2006-01-02"`, "due := ")
}

func TestEveryExampleChecks(t *testing.T) {
	s, root := withGo(t)
	files, _ := filepath.Glob(filepath.Join(root, "examples", "*", "*.yaml"))
	scripts, _ := filepath.Glob(filepath.Join(root, "examples", "scripts", "*.js"))
	s.equal(strings.Count(s.text(append([]string{"check"}, append(files, scripts...)...)...), ": ok"), len(files)+len(scripts))
}

func TestAModuleOutsideTheRepositoryRunsAWorkflow(t *testing.T) {
	s, root := withGo(t)
	s = s.in("module") // The go command ignores a go.mod in TMPDIR itself.
	s.must(os.CopyFS(s.dir, os.DirFS(filepath.Join(root, "examples", "review"))))
	const module = "github.com/rondo/rondo"
	mod, err := os.ReadFile(filepath.Join(root, "go.mod"))
	s.must(err)
	sum, err := os.ReadFile(filepath.Join(root, "go.sum"))
	s.must(err)
	s.write("go.sum", string(sum))
	s.write("go.mod", strings.Replace(string(mod), module, "example.com/outside", 1)+
		"\nrequire "+module+" v0.0.0\nreplace "+module+" => "+root+"\n")
	cmd := exec.Command("go", "run", ".")
	cmd.Dir, cmd.Env = s.dir, s.env
	out, err := cmd.CombinedOutput() // With no deadline: a first build takes minutes.
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	s.contains(string(out), "approved after 4 rounds")
	s.contains(s.text("show", s.onlyThread()), "Remove the unused imports: os")
}
