package decide_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/schemas"
)

// calling returns a file whose roles run these children, one after another.
func calling(name string, children ...string) string {
	roles, routes := "  r0: {check: [make, "+name+"]}\n", "START: r0"
	for i, child := range children {
		roles += fmt.Sprintf("  r%d: {workflow: %s}\n", i+1, child)
		routes += fmt.Sprintf(", r%d: r%d", i, i+1)
	}
	return fmt.Sprintf("name: %s\nroles:\n%sroutes: {%s, r%d: END}\n", name, roles, routes, len(children))
}

// inFolder moves to a new folder that has these files.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, source := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(source), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAFileIsPinnedWithAllThatItNames(t *testing.T) {
	inFolder(t, map[string]string{
		"flows/a.yaml": calling("a", "sub/b.yaml", "./c.yaml", "saved"), "flows/sub/b.yaml": calling("b", "../c.yaml"), "flows/c.yaml": calling("c"),
		".rondo/workflows/saved.yaml": calling("saved"),
	})
	w, err := decide.Load("flows/a.yaml")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	again, err := decide.FromPins(w.Pin().Source, w.Pins())
	var keys []string
	for _, pin := range again.Pins() {
		keys = append(keys, pin.Key+" "+pin.Start.Workflow)
	}
	if want := []string{"flows/c.yaml c", "flows/sub/b.yaml b", "saved saved"}; err != nil || !slices.Equal(keys, want) {
		t.Errorf("got %q, %v", keys, err)
	}
}

func TestChildrenThatAreRefused(t *testing.T) {
	files := map[string]string{
		"missing.yaml": calling("a", "gone.yaml"), "self.yaml": calling("a", "./self.yaml"),
		"one.yaml": calling("one", "two.yaml"), "two.yaml": calling("two", "one.yaml"),
		"caller.yaml": calling("a", "wrong.yaml", "wrong.yaml"), "wrong.yaml": calling("b") + "outpt: {}",
		"twin.yaml": strings.Replace(calling("d33", "d33.yaml"), "make", "other", 1), "d33.yaml": calling("d33"),
		// The long way to d2 is found after the short one.
		"late.yaml": calling("late", "d2.yaml", "d1.yaml"),
	}
	for i := range 33 {
		next := fmt.Sprintf("d%d.yaml", i+1)
		files[fmt.Sprintf("d%d.yaml", i)] = calling(fmt.Sprint("d", i), next, next)
	}
	inFolder(t, files)
	for path, want := range map[string]string{
		"missing.yaml": `missing.yaml:4:18: workflow "gone.yaml": there is no file`,
		"self.yaml":    "in a circle: self.yaml → self.yaml",
		"one.yaml":     `two.yaml:4:18: workflow "one.yaml": these call one another in a circle: one.yaml → two.yaml → one.yaml`,
		"caller.yaml":  `wrong.yaml:5:1: unknown key "outpt"`,
		"twin.yaml":    `both named "d33"`,
		"d0.yaml":      "over the limit of 32",
		"late.yaml":    "over the limit of 32",
	} {
		_, err := decide.Load(path)
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, schemas.ErrLimit) != strings.Contains(want, "limit") {
			t.Errorf("%s: got %.500v, want %s", path, err, want)
		}
	}
	if w, err := decide.Load("d1.yaml"); err != nil || len(w.Descendants()) != 32 {
		t.Errorf("32 deep: %.500v", err)
	}
}

func TestPostedTextNamesOnlySavedAndRegisteredWorkflows(t *testing.T) {
	inFolder(t, map[string]string{
		".rondo/workflows/saved.yaml": calling("saved", "../../own.yaml"), "own.yaml": calling("own"), "kept.yaml": calling("kept", "part.yaml"), "part.yaml": calling("part"),
	})
	kept, err := decide.Load("kept.yaml")
	if err = errors.Join(err, os.Remove("part.yaml")); err != nil {
		t.Fatal(err)
	}
	registered := func(name string) (decide.Workflow, error) {
		if name != "kept" {
			return decide.Workflow{}, errors.New("none is registered")
		}
		return kept, nil
	}
	if w, err := decide.ParseSaved("workflow.yaml", calling("w", "saved", "kept"), registered); err != nil || len(w.Descendants()) != 4 {
		t.Errorf("got %d descendants, %v", len(w.Descendants()), err)
	}
	own, _ := filepath.Abs("own.yaml")
	for _, path := range []string{"own.yaml", "./own", "part.yaml", own} {
		if _, err := decide.ParseSaved("workflow.yaml", calling("w", "saved", "kept", path), registered); err == nil || !strings.Contains(err.Error(), "only saved or registered") {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestARoleMayHaveTheAgentOfAnotherFile(t *testing.T) {
	with := func(name, role string) string {
		return fmt.Sprintf("name: %s\nroles: {r: %s}\nroutes: {START: r, r: END}", name, role)
	}
	load := func(agent, theirs string) (decide.Workflow, error) {
		inFolder(t, map[string]string{
			"a.yaml": with("a", "{agent: "+agent+"}"), "sub/b.yaml": with("b", theirs), "s.js": "export const meta = {name: 's', description: 'd'}",
		})
		return decide.Load("a.yaml")
	}
	const taken = "{file: sub/b.yaml, role: r}"
	w, err := load(taken, "{agent: [claude, codex], access: full}")
	if err == nil {
		w, err = decide.FromPins(w.Pin().Source, w.Pins())
	}
	if err != nil {
		t.Fatal(err)
	}
	if role := w.File.Roles[0]; !slices.Equal(role.Agents(), []string{"claude", "codex"}) || role.Access != "" {
		t.Errorf("got %+v", role)
	}
	if other, err := load(taken, "{agent: codex}"); err != nil || !slices.Equal(other.Call("r").Runs.Differences(w.Call("r").Runs), []string{"agent"}) {
		t.Errorf("a worker with another agent must not take its steps: %v", err)
	}
	for agent, want := range map[string]string{
		taken:                          `role "r" of sub/b.yaml has no agent`,
		"{file: sub/b.yaml, role: rr}": `sub/b.yaml has no role "rr"`,
		"{file: sub/b.yaml}":           "as in {file: ./fix.yaml, role: coder}",
		"{file: gone.yaml, role: r}":   "there is no file",
		"{file: a.yaml, role: r}":      "in a circle",
		"{file: s.js, role: r}":        "is a script",
	} {
		if _, err := load(agent, "{check: [make]}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", agent, err, want)
		}
	}
}
