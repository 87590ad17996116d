package main

import (
	"os"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

// noteFile adds its inputs to the file "notes".
const noteFile = `name: note
inputs: {text: string, times: {type: integer, default: 2}}
roles:
  note: {check: [sh, -c, 'echo "$TEXT" >> notes; test "$TEXT" != "fail 2"'], env: {TEXT: "{{ inputs.text }} {{ inputs.times }}"}}
routes: {START: note, note: [{if: meta.ok, to: END}, {fail: It was told to.}]}
output: {times: inputs.times}
`

func TestAScriptWaitsForEventsAndTimesOut(t *testing.T) {
	s := newSandbox(t)
	file := s.script(`const wrong = await ask('Now?', {timeout: 'soon'}).catch((e) => e.message)
const [late, , early] = await parallel([
  () => ask('Anybody?', {timeout: 1}), () => new Promise((done) => setTimeout(done, 5)), () => event('early', {timeout: '2h'})])
const ci = await event('ci', {schema: {type: 'object', required: ['green']}})
event('never')
return [late, early, ci, await event('ci'), wrong]`)
	id := s.thread(3, "run", file, "--agent", testAgent).ID
	s.thread(3, "send", id, "ci", "--meta", `{"green": true}`)
	s.thread(3, "send", id, "ci", "again")
	s.contains(s.text("send", id, "early", "hello"), `"hello"`)
	result := strings.Join(strings.Fields(s.text("resume", id)), "")
	s.contains(result, `[null,"hello",{"green":true},"again","ask():timeoutmustbe`)
	s.rondo(0, "replay", id)
	s.equal(strings.Join(strings.Fields(s.text("fork", id)), ""), result)
}

func TestAScriptCallsAWorkflowFile(t *testing.T) {
	s := newSandbox(t)
	s.write("lib/note.yaml", noteFile)
	s.write("other.yaml", noteFile)
	file := s.script(`const why = (e) => e.message, name = './other.yaml'
const first = await workflow('./lib/note.yaml', {text: 'one'})
await ask('Go on?')
return [first, await workflow('./lib/note.yaml', {text: 'fail'}),
  await workflow('./lib/note.yaml', {txet: 'x'}).catch(why), await workflow(name).catch(why)]`)
	id := s.thread(3, "run", file, "--agent", testAgent).ID
	s.write("lib/note.yaml", strings.Replace(noteFile, ">> notes", ">> notes; true", 1)) // A resume takes a mended command.
	result := strings.Join(strings.Fields(s.in("elsewhere").text("answer", id, "Yes")), "")
	s.contains(result, `[{"times":2},null,`, `hasnoinput\"txet\"`, "asaliteral")
	s.rondo(0, "replay", id)
	s.rondo(1, "replay", id, "--with", file)
	s.rondo(0, "fork", id)
	notes, err := os.ReadFile(s.path("notes"))
	s.must(err)
	s.equal(string(notes), "one 2\nfail 2\nfail 2\n")

	s.write("lib/note.yaml", strings.Replace(noteFile, "meta.ok", "meta.okay", 1))
	s.rondo(2, "check", file).says("s.js", "note.yaml:5")
	s.remove("lib/note.yaml")
	s.rondo(2, "check", file).says("there is no file")
}

func TestARegisteredScriptsFileChangesItsWorkspace(t *testing.T) {
	testenv.Need(t, "git")
	s := newSandbox(t)
	repo := s.in("project")
	repo.write(".rondo/workflows/note.yaml", noteFile)
	file := repo.script(`await workflow('note', {text: 'one'}); return await workflow('note', {text: 'two', times: 3})`)
	repo.sh("git init -q; git add .; git -c user.name=Test -c user.email=test@example.com commit -qm First")
	s.serve()
	repo.spawn("worker", file, "--workspace", "git").awaitReady()
	repo.rondo(0, "register", file)
	repo.remove(".rondo/workflows/note.yaml")
	id := repo.text("start", "test", "--workspace", "git")
	s.contains(repo.text("watch", id), `"times"`, "3")
	s.contains(repo.text("changes", id), "+one 2\n+two 3")
}

func TestAScriptThatCallsNoAgentNeedsNone(t *testing.T) {
	s := newSandbox(t)
	s.write("inner.js", "export const meta = {name: 'inner', description: 'd'}\nreturn agent('hello')")
	s.rondo(2, "run", s.script("return workflow('./inner.js')")).says("--agent SPEC")
	file := s.script("const agent = await ask('Who?') // not agent()\nreturn agent === 'nobody' ? agent : workflow(agent)")
	s.equal(s.text("answer", s.thread(3, "run", file).ID, "nobody"), "nobody")

	id := s.thread(3, "run", file).ID
	s.rondo(1, "answer", id, "./inner.js").says("--agent SPEC")
	s.thread(0, "resume", id, "--agent", "exec:role")
}
