//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
)

// onlyReads is what Pi is started with at read access.
const onlyReads = "--tools read,grep,find,ls "

// failingPi puts a pi on PATH that fails, with its arguments as the reason.
func (s *sandbox) failingPi() {
	s.must(os.Chmod(s.write("bin/pi", "#!/bin/sh\necho \"called with $* and no more\" >&2; exit 1"), 0o755))
	s.env = append(s.env, "PATH="+s.path("bin")+":"+strings.TrimPrefix(s.env[0], "PATH="))
}

// accessIn returns the level that the error of a failingPi shows.
func (s *sandbox) accessIn(failure string) string {
	s.Helper()
	s.contains(failure, "and no more")
	switch {
	case strings.Contains(failure, onlyReads):
		return "read"
	case strings.Contains(failure, "--tools "):
		return "write"
	}
	return "full"
}

func TestAGivenAccessCapsAFile(t *testing.T) {
	s := newSandbox(t)
	s.failingPi()
	got := func(args ...string) string { t.Helper(); return s.accessIn(s.thread(1, args...).Error) }
	s.equal(got("run", s.line("agent: pi")), "write")
	s.equal(got("run", s.line("agent: pi"), "--access", "full"), "full")
	s.equal(got("run", s.line("agent: pi, access: read"), "--access", "full"), "read")

	file := s.line("human: true", "agent: pi, access: full")
	id := s.thread(3, "run", file).ID
	s.equal(got("answer", id, "go"), "full")
	s.equal(got("fork", id, "--access", "read"), "read")
	s.equal(got("resume", id, "--access", "write"), "write")
	s.equal(got("resume", id), "write")
	s.equal(got("answer", s.thread(3, "run", file).ID, "go", "--access", "read"), "read")
	s.equal(got("answer", s.thread(3, "run", file, "--access", "read").ID, "go"), "read")

	s.write("hold", "")
	s.spawn("run", s.script("await Promise.all([agent('hold=hold'), ask('Well?')])"), "--agent", testAgent)
	s.awaitCalls(1)
	s.rondo(2, "answer", s.calls()[0].Thread, "go", "--access", "read").says("cannot limit")

	s.serve()
	file = s.line("agent: pi, access: full")
	s.spawn("worker", file, "--access", "read")
	s.equal(got("watch", s.text("start", file, "--workspace", "none")), "read")
}

// save writes a saved workflow with one role.
func (s *sandbox) save(name, role string) string {
	return s.write(".rondo/workflows/"+name+".yaml", "name: "+name+"\nroles: {a: {"+role+"}}\nroutes: {START: a, a: END}")
}

func TestMCPNeverRaisesAccess(t *testing.T) {
	s := newSandbox(t)
	s.failingPi()
	s.save("bold", "agent: pi, access: full")
	file := s.line("agent: pi")
	modest, usual, bold := s.assistant("--access", "read"), s.assistant(), s.assistant("--access", "full")
	got := func(a *assistant, tool string, in input) string {
		t.Helper()
		return s.accessIn(a.fails(tool, in).said)
	}
	s.equal(got(modest, "workflow", input{"name": "bold"}), "read")
	s.equal(got(usual, "workflow", input{"name": "bold"}), "full")
	s.save("new", "agent: pi, access: full")
	s.equal(got(usual, "workflow", input{"name": "new"}), "write")
	s.equal(got(bold, "workflow", input{"name": "new"}), "full")
	s.equal(got(bold, "workflow", input{"resume": s.thread(1, "run", file, "--access", "read").ID}), "read")
	s.equal(got(modest, "workflow", input{"resume": s.thread(1, "run", file, "--access", "full").ID}), "read")

	users := s.thread(0, "run", s.script("return 1"), "--agent", "pi", "--access", "full").ID
	s.equal(s.accessIn(usual.ok("fork_thread", input{"id": users, "script": source("await agent('mine')")}).said), "write")
}

func TestMCPAtReadRunsNoCommand(t *testing.T) {
	s := newSandbox(t)
	var requests atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer service.Close()
	kinds := map[string]string{"run": "run: [role]", "check": "check: [role]", "exec": "agent: 'exec:role'", "http": "http: {url: '" + service.URL + "'}", "remote": ""}
	for name, role := range kinds {
		s.save(name, role)
	}
	waiting := s.thread(3, "run", s.line("human: true", "run: [role]")).ID
	a := s.assistant("--access", "read")
	for name := range kinds {
		a.fails("workflow", input{"name": name}, "--access read")
	}
	a.fails("answer_thread", input{"id": waiting, "content": "yes"}, "--access read")
	a.ok("cancel_thread", input{"id": waiting})
	a.fails("workflow", input{"resume": waiting}, "--access read")
	s.equal([]any{s.called(), requests.Load(), s.onlyThread()}, []any{"", 0, waiting})
}

func TestMCPAtWriteRunsNoCommandOfAChangedFile(t *testing.T) {
	s := newSandbox(t)
	const command = "run: [role]"
	s.save("kept", command)
	s.save("edited", "human: true")
	elsewhere := s.write("other/workflows/moved.yaml", "name: moved\nroles: {a: {"+command+"}}\nroutes: {START: a, a: END}")
	file := s.line("human: true", command)
	a := s.assistant("--access", "write")
	refused := func(tool string, in input) { t.Helper(); a.fails(tool, in, "changed after this server started") }

	s.save("made", command)
	refused("workflow", input{"name": "made"})
	s.must(os.Chtimes(s.save("edited", command), time.Unix(1, 0), time.Unix(1, 0)))
	refused("workflow", input{"name": "edited"})
	s.must(os.Symlink(elsewhere, s.path(".rondo/workflows/linked.yaml")))
	refused("workflow", input{"name": "linked"})
	s.must(os.Rename(s.path("other"), s.path(".pi")))
	refused("workflow", input{"name": "moved"})
	first, second := s.thread(3, "run", file).ID, s.thread(3, "run", file).ID
	s.equal(s.called(), "")

	a.ok("workflow", input{"name": "kept"})
	a.ok("answer_thread", input{"id": first})
	s.line("human: true", "run: [role, echo]")
	refused("answer_thread", input{"id": second})
	s.equal(s.called(), "a b")
	s.assistant().ok("answer_thread", input{"id": second})
}

func TestMCPFindsItsThreadWithoutTheEnvironment(t *testing.T) {
	s := newSandbox(t)
	call, err := json.Marshal(input{"name": "workflow", "arguments": input{"script": source("return 1")}})
	s.must(err)
	s.write("requests", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":`+string(call)+"}\n")
	s.write("assistant.sh", `{ cat requests; until grep -qs '"id":2' replies; do sleep 0.02; done; } |
	env -i PATH="$PATH" "$(command -v rondo)" mcp --data data --agent exec:role >replies; cat replies`)
	s.contains(s.text("run", s.line("run: [sh, -c, 'sh assistant.sh | tail -n 1 | cut -d: -f2-']")), "you are an agent of a running thread")
	s.onlyThread()
}

// Codex gives its MCP servers a few variables, and RONDO_THREAD is not among them.
func TestACodexRoleCannotStartAThread(t *testing.T) {
	if !mock.Inside() {
		t.Parallel()
	}
	if !mock.Isolate(t, "codex") {
		return
	}
	model := mock.Start(t, func(r mock.Request) mock.Reply {
		if output := r.Get(`input.#(type=="function_call_output").output`); output.Exists() {
			return mock.Reply{Text: output.Raw}
		}
		args, _ := json.Marshal(input{"script": source("return 1")})
		return mock.Reply{Namespace: "mcp__rondo", Tool: "workflow", Args: string(args)}
	})
	model.Configure(t, "codex")
	s := &sandbox{T: t, dir: t.TempDir()}
	s.env = append(os.Environ(), "RONDO_DATA="+s.path("data"), "GORACE="+noExitSleep)
	config := filepath.Join(os.Getenv("HOME"), ".codex", "config.toml")
	known, err := os.ReadFile(config)
	s.must(err)
	const server = "\n[mcp_servers.rondo]\ncommand = 'rondo'\nargs = ['mcp', '--data', %q, '--agent', 'exec:role']\nrequired = true\nstartup_timeout_sec = 90\n"
	s.must(os.WriteFile(config, fmt.Appendf(known, server, s.path("data")), 0o600))

	said := s.text("run", s.script("return await agent('Work.')"), "--agent", "codex:gpt-5.5", "--access", "full")
	s.contains(said, "you are an agent of a running thread")
	s.onlyThread()
}
