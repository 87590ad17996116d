package decide_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/decide"
)

func TestWhichFilesAScriptMayCall(t *testing.T) {
	const meta = "export const meta = { name: 's', description: 'd' }\n"
	file := func(name, role string) string {
		return "name: " + name + "\nroles: {a: {" + role + "}}\nroutes: {START: a, a: END}\n"
	}
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	if err := os.MkdirAll(".rondo/workflows", 0o700); err != nil {
		t.Fatal(err)
	}
	for path, source := range map[string]string{
		".rondo/workflows/saved.yaml": file("saved", "human: true"),
		".rondo/workflows/helper.js":  meta + "await workflow('saved')",
		"local.yaml":                  file("local", "human: true"),
		"back.yaml":                   file("back", "workflow: ./circle.js"),
		"circle.js":                   meta + "await workflow('./back.yaml')",
	} {
		if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	registered := func(name string) (decide.Workflow, error) {
		if name != "registered" {
			return decide.Workflow{}, fs.ErrNotExist
		}
		return decide.Parse("r.yaml", file(name, "human: true"))
	}
	for call, want := range map[string]string{
		"'saved'": "saved", "'helper'": "saved", "'registered'": "registered", "'unknown'": "", "args": "",
		"'./local.yaml'": "sent over HTTP", "{scriptPath: 'local.yaml'}": "sent over HTTP",
	} {
		w, err := decide.ParseSaved("s.js", meta+"await workflow("+call+")", registered)
		got := ""
		for _, child := range w.Descendants() {
			got += child.Name
		}
		if err == nil && got != want || err != nil && (want != "sent over HTTP" || !strings.Contains(err.Error(), want)) {
			t.Errorf("workflow(%s): got %q, %v, want %q", call, got, err, want)
		}
	}
	if _, err := decide.Load("circle.js"); err == nil || !strings.Contains(err.Error(), "in a circle") {
		t.Errorf("a circle through a script gave %v", err)
	}
}
