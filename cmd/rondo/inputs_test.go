//go:build unix

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// family writes a file that runs a child for each word, one at a time. The child's command
// begins with prefix.
func (s *sandbox) family(folder, prefix string) string {
	s.write(folder+"/child.yaml", fmt.Sprintf(`
name: child
inputs: {word: string}
roles:
  say:
    run: [sh, -c, '%s echo "$W"']
    env: {W: "{{ inputs.word }}"}
routes: {START: say, say: END}
output: {length: size(inputs.word)}`, prefix))
	s.write(folder+"/parent.yaml", `
name: parent
inputs: {words: {type: array, items: {type: string}}, scale: {type: integer, default: 1}}
roles:
  all: {each: inputs.words, concurrency: 1, workflow: child.yaml, with: {word: item}}
  sum: {run: [cat], template: "{{ last.all.results.map(r, r.length * inputs.scale) }}"}
routes: {START: all, all: sum, sum: END}`)
	return folder + "/parent.yaml"
}

func TestWrongInputsStartNothing(t *testing.T) {
	s := newSandbox(t)
	path := s.family("flows", "")
	for flags, says := range map[string]string{
		"":                                 `needs the input "words"`,
		"--input wrods=[]":                 `did you mean "words"`,
		"--input words":                    "NAME=VALUE",
		"--input words=a,b":                "write JSON",
		"--input words=[1]":                "at words.0",
		"--input words=[] --input words=1": "twice",
		"--args []":                        "JSON object",
	} {
		s.rondo(2, append([]string{"start", path}, strings.Fields(flags)...)...).says(says)
	}
	s.equal(len(s.list()), 0)
	s.contains(s.text("run", path, "--args", `{"words": ["ab"], "scale": 2}`, "--input", "scale=3"),
		`"inputs":{"words":["ab"],"scale":3}`, `"item":null`, `"index":null`, `"prompt":"[6]"`)
}

func TestResumeMendsTheChildrenOfARun(t *testing.T) {
	s := newSandbox(t)
	path := s.family("flows", `test "$W" != b &&`)
	id := s.thread(1, "run", path, "--input", `words=["a", "b"]`).ID
	s.family("flows", "echo mended;")
	s.rondo(2, "fork", id, "--at", "0").says("child.yaml differs in run")
	content := s.thread(0, "resume", id).Messages[1].Content
	s.equal(strings.Count(content, "mended"), 1)
	s.rondo(0, "replay", id)
	// The children that start after the mend have the new file too.
	s.equal(strings.Count(s.thread(0, "fork", id, "--at", "0").Messages[1].Content, "mended"), 2)
}

func TestAWorkerServesAFilesChildrenAndRepinMovesThem(t *testing.T) {
	s := newSandbox(t)
	s.serve()
	id := s.text("start", s.family("old", "echo old;"), "--input", `words=["a", "b"]`)
	s.until("a child", func() bool { return len(s.list("--workflow", "child")) == 1 })
	s.spawn("worker", s.family("new", "echo new;"))
	s.write("needy.yaml", "{name: parent, inputs: {more: string}, roles: {all: {}}, routes: {START: all, all: END}}")
	s.rondo(2, "repin", "needy.yaml", id).says(`needs the input "more"`)
	source, err := os.ReadFile(s.path("new/parent.yaml"))
	s.must(err)
	s.write("new/parent.yaml", strings.Replace(string(source), "inputs: {", "inputs: {added: {default: 7}, ", 1))
	s.equal(s.text("repin", "new/parent.yaml", id), id)
	thread := s.thread(0, "watch", id)
	s.equal(strings.Count(thread.Messages[1].Content, "new"), 2)
	s.contains(thread.Result.Text, `"inputs":{"added":7,`)
	s.contains(string(thread.Inputs), `"added"`)
	s.contains(s.text("watch", s.text("fork", id, "--at", "1", "--with", "new/parent.yaml")), `"inputs":{"added":7,`)
	s.rondo(0, "replay", id)
}

func TestAnAssistantGivesInputs(t *testing.T) {
	s := newSandbox(t)
	s.family(".rondo/workflows", "")
	a := s.assistant("--access", "full")
	a.fails("workflow", input{"name": "parent", "args": "a prompt"}, `needs the input "words"`)
	a.ok("workflow", input{"name": "parent", "prompt": "the-prompt", "args": `{"words": ["ab"], "scale": "2"}`}, "the-prompt", "[4]")
	// A child's commands are held to the server's access as its caller's are.
	s.write(".rondo/workflows/outer.yaml", `{name: outer, roles: {a: {workflow: child, with: {word: "'a'"}}}, routes: {START: a, a: END}}`)
	s.assistant("--access", "read").fails("workflow", input{"name": "outer"}, "--access read")
	// A file that the assistant may have written runs no command, nor reaches one by a path.
	s.family("unsaved", "")
	a = s.assistant("--access", "write", "--since", time.Now().Add(time.Hour).Format(time.RFC3339))
	s.write(".rondo/workflows/outer.yaml", `{name: outer, roles: {a: {workflow: ../../unsaved/child.yaml, with: {word: "'a'"}}}, routes: {START: a, a: END}}`)
	a.ok("workflow", input{"name": "outer"})
	a = s.assistant("--access", "write", "--since", "2001-01-01T00:00:00Z")
	a.fails("workflow", input{"name": "outer"}, "not a saved workflow")
	s.write(".rondo/workflows/outer.yaml", `{name: outer, workspace: {setup: [touch, ran]}, roles: {a: {sleep: 1ms}}, routes: {START: a, a: END}}`)
	a.fails("workflow", input{"name": "outer"}, "the workspace's setup")
	s.equal(len(s.list("--workflow", "outer")), 1)
}
