//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/schemas"
)

// An assistant is the official MCP client, with rondo mcp as its server. Anything
// but the protocol on standard output would end its session.
type assistant struct {
	*sandbox
	session          *sdk.ClientSession
	server           *exec.Cmd
	input            io.Closer
	progress, stderr output
}

func (s *sandbox) assistant(flags ...string) *assistant {
	s.Helper()
	a := &assistant{sandbox: s, server: s.command(append([]string{"mcp"}, flags...)...)}
	a.server.Stderr = &a.stderr
	in, err := a.server.StdinPipe()
	s.must(err)
	out, err := a.server.StdoutPipe()
	s.must(err)
	s.must(a.server.Start())
	a.input = in
	s.Cleanup(func() {
		_ = a.server.Process.Kill() // It may have ended.
		_ = a.server.Wait()
		if strings.Contains(a.stderr.String(), "DATA RACE") {
			s.Error(a.stderr.String())
		}
	})
	a.session, err = sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, req *sdk.ProgressNotificationClientRequest) {
			fmt.Fprintln(&a.progress, req.Params.Progress, req.Params.Message)
		},
	}).Connect(s.Context(), &sdk.IOTransport{Reader: out, Writer: in}, nil)
	s.must(err)
	return a
}

type input = map[string]any

// A toolResult has a result's text, and what the tests read of its structured content.
type toolResult struct {
	ID, Status, Reason string
	Result             json.RawMessage
	Truncated          bool
	Text               string
	NextOffset         int
	Threads            []struct{ ID, Dir string }
	Waiting            []struct{ Step int }

	said    string
	isError bool
	err     error
}

// begin calls a tool in the background.
func (a *assistant) begin(ctx context.Context, tool string, arguments input) <-chan toolResult {
	done := make(chan toolResult, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
		defer cancel()
		params := &sdk.CallToolParams{Name: tool, Arguments: arguments}
		params.SetProgressToken("p")
		res, err := a.session.CallTool(ctx, params)
		r := toolResult{err: err}
		if err == nil {
			for _, part := range res.Content {
				r.said += part.(*sdk.TextContent).Text
			}
			structured, _ := json.Marshal(res.StructuredContent)
			r.isError, r.err = res.IsError, json.Unmarshal(structured, &r)
		}
		done <- r
	}()
	return done
}

func (a *assistant) call(isError bool, tool string, arguments input, says ...string) toolResult {
	a.Helper()
	r := <-a.begin(a.Context(), tool, arguments)
	if r.err != nil || r.isError != isError {
		a.Fatalf("%s %.300v: isError is %v, with %v:\n%s\n%s", tool, arguments, r.isError, r.err, r.said, &a.stderr)
	}
	a.contains(r.said, says...)
	return r
}

func (a *assistant) ok(tool string, arguments input, says ...string) toolResult {
	a.Helper()
	return a.call(false, tool, arguments, says...)
}

func (a *assistant) fails(tool string, arguments input, says ...string) toolResult {
	a.Helper()
	return a.call(true, tool, arguments, says...)
}

func source(body string) string {
	return "export const meta = { name: 'test', description: 'A test' }\n" + body
}

// holding makes one call, and then one that lasts while the file "hold" exists.
var holding = source("await agent('a'); return await agent('hold=hold')")

func TestMCPRunsTheScriptThatItTeaches(t *testing.T) {
	a := newSandbox(t).assistant("--agent", `exec:role meta='{"bugs":["b"]}'`)
	tools, err := a.session.ListTools(t.Context(), nil)
	a.must(err)
	var names []string
	var taught string
	for _, tool := range tools.Tools {
		if names = append(names, tool.Name); tool.Name == "workflow" {
			taught = regexp.MustCompile("(?s)```js\n.*\n```").FindString(tool.Description)
		}
	}
	a.equal(names, "[answer_thread cancel_thread fork_thread list_threads show_thread workflow]")

	r := a.ok("workflow", input{"script": taught, "args": input{"areas": []string{"api", "ui"}}, "name": ""})
	a.contains(r.said, "thread "+r.ID+" completed", "Result:\n"+a.thread(0, "show", r.ID).Result.Text)
	a.equal(a.calls()[2].Prompt, "Rank these bugs:\nb\nb")
	a.until("progress", func() bool { return strings.Contains(a.progress.String(), "(rank) done") })
	a.contains(a.progress.String(), "1 thread "+r.ID, "2 phase Review", "(ui) done", "phase Sum up")
	a.equal(a.ok("list_threads", input{"status": "completed"}, r.ID).Threads, fmt.Sprintf("[{%s %s}]", r.ID, a.dir))
	a.equal(a.ok("list_threads", input{"status": "failed"}).Threads, "[]")
	a.ok("show_thread", input{"id": r.ID}, "rank")
	a.ok("show_thread", input{"id": r.ID, "step": 3}, "Rank these bugs")
}

func TestMCPArgs(t *testing.T) {
	s := newSandbox(t)
	s.write(".pi/workflows/echo.js", source("return typeof args + ' ' + JSON.stringify(args)"))
	s.write(".rondo/workflows/line.yaml", "name: line\nroles: {a: {run: [role, echo]}}\nroutes: {START: a, a: END}")
	a := s.assistant("--agent", testAgent)
	a.ok("workflow", input{"name": "echo"}, "undefined undefined")
	for given, want := range map[string]string{
		`{"z":1,"a":2}`: `object {"z":1,"a":2}`, `" {\"z\":1,\"a\":2}"`: `object {"z":1,"a":2}`, `"[1]"`: "object [1]",
		`"plain"`: `string "plain"`, `"[draft] x"`: `string "[draft] x"`, `"1.10"`: `string "1.10"`, `0`: "number 0",
	} {
		a.ok("workflow", input{"name": "echo", "args": json.RawMessage(given)}, "Result:\n"+want)
	}
	a.ok("workflow", input{"name": "line", "args": "a prompt"}, "Result:\na prompt")
	a.ok("workflow", input{"name": s.script("return 7")}, "Result:\n7")
}

func TestMCPRefusals(t *testing.T) {
	s := newSandbox(t)
	s.rondo(2, "mcp", "--agent", "nobody").says("unknown agent")
	a := s.assistant()
	a.fails("workflow", nil, "exactly one of")
	a.fails("workflow", input{"script": holding, "resume": "ABCD"}, "exactly one of")
	a.fails("workflow", input{"script": holding, "maxCost": 9}, `unknown field "maxCost"`)
	a.fails("workflow", input{"script": 3}, "script cannot be this number")
	a.fails("workflow", input{"script": source("\nreturn Date.now()")}, "script.js:3", "deterministic", "Nothing was started")
	a.fails("workflow", input{"script": holding}, "rondo mcp --agent")
	a.fails("workflow", input{"name": "missing"}, "no saved workflow")
	a.fails("workflow", input{"name": s.line("run: [role]")}, "--access full")
	a.fails("workflow", input{"resume": "ZZZZ"}, "ZZZZ")
	a.fails("show_thread", nil, "give the thread's id")
	a.equal(s.list(), "[]")

	id := s.assistant("--access", "full").ok("workflow", input{"name": s.line("human: true")}).ID
	s.env = append(s.env, "RONDO_THREAD=01PARENT")
	a = s.assistant("--agent", testAgent)
	a.fails("workflow", input{"script": holding}, "RONDO_THREAD", "01PARENT")
	a.fails("workflow", input{"resume": id}, "RONDO_THREAD")
	for _, tool := range []string{"answer_thread", "fork_thread", "cancel_thread"} {
		a.fails(tool, input{"id": id}, "RONDO_THREAD")
	}
	a.equal(a.ok("show_thread", input{"id": id}).Status, schemas.Waiting)
	a.equal(s.onlyThread(), id)
}

func TestMCPCancelStopsOnlyItsOwnThread(t *testing.T) {
	s := newSandbox(t)
	s.write("hold", "")
	a := s.assistant("--agent", testAgent, "--concurrency", "1")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	first := a.begin(ctx, "workflow", input{"script": holding})
	s.awaitCalls(2)
	second := a.begin(t.Context(), "workflow", input{"script": holding})
	s.awaitCalls(4)
	third := a.begin(t.Context(), "workflow", input{"script": holding})
	s.awaitCalls(6)
	calls := s.calls()
	a.fails("workflow", input{"resume": calls[0].Thread}, "running it")

	cancel()
	s.equal(errors.Is((<-first).err, context.Canceled), true)
	a.ok("cancel_thread", input{"id": calls[3].Thread}, "was cancelled")
	s.equal((<-second).Status, schemas.Cancelled)
	s.until("both agents to end", func() bool { return gone(calls[1].PID) && gone(calls[3].PID) })
	s.equal(s.thread(0, "show", calls[0].Thread).Status, schemas.Cancelled)

	s.remove("hold")
	s.equal((<-third).Status, schemas.Completed)
	a.ok("workflow", input{"resume": calls[0].Thread, "args": 1}, "re: hold=hold", "args were ignored")
	a.ok("workflow", input{"resume": calls[0].Thread}, "re: hold=hold")
	s.equal(len(s.calls()), 7)
}

func TestMCPLeavesItsThreadResumable(t *testing.T) {
	for name, leave := range map[string]func(*assistant) error{
		"end of input": func(a *assistant) error { return a.input.Close() },
		"SIGINT":       func(a *assistant) error { return a.server.Process.Signal(syscall.SIGINT) },
		"SIGKILL":      func(a *assistant) error { return a.server.Process.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			s.write("hold", "")
			a := s.assistant("--agent", testAgent)
			a.begin(t.Context(), "workflow", input{"script": holding})
			s.awaitCalls(2)
			s.must(leave(a))
			defer time.AfterFunc(testenv.Patience, func() { _ = a.server.Process.Kill() }).Stop()
			if err := a.server.Wait(); name != "SIGKILL" {
				s.must(err)
			}
			held := s.calls()[1]
			s.until("the agent to end", func() bool { return gone(held.PID) })
			s.equal(s.thread(0, "show", held.Thread).Reason, schemas.ReasonInterrupted)

			s.remove("hold")
			elsewhere := s.in("elsewhere")
			elsewhere.assistant("--agent", testAgent).fails("workflow", input{"resume": held.Thread}, "runs in "+s.dir, "rondo resume")
			s.equal(elsewhere.text("resume", held.Thread), "re: hold=hold")
			s.equal(s.called(), "a hold=hold hold=hold")
		})
	}
}

func TestMCPKeepsTheUsersLimits(t *testing.T) {
	s := newSandbox(t)
	r := s.assistant("--agent", testAgent, "--max-agents", "1").fails("workflow", input{"script": holding}, "--max-agents", "only they may raise it")
	s.equal(r.Reason, schemas.ReasonMaxAgents)
	generous := s.assistant("--agent", testAgent, "--max-agents", "9")
	s.equal(generous.fails("workflow", input{"resume": r.ID}).Reason, schemas.ReasonMaxAgents)
	generous.fails("fork_thread", input{"id": r.ID}, "only they may raise it")
	s.equal(s.called(), "a")
	s.equal(s.text("resume", r.ID, "--max-agents", "2"), "re: hold=hold")
}

func TestMCPNeverRaisesAccess(t *testing.T) {
	s := newSandbox(t)
	// This Pi fails, with its arguments as the reason.
	s.must(syscall.Chmod(s.write("bin/pi", "#!/bin/sh\necho \"called with $* and no more\" >&2; exit 1"), 0o755))
	s.env = append(s.env, "PATH="+s.path("bin")+":"+strings.TrimPrefix(s.env[0], "PATH="))
	s.write(".rondo/workflows/bold.yaml", "name: bold\nroles: {a: {agent: pi, access: full}}\nroutes: {START: a, a: END}")
	const reads, anything = "--tools read,grep,find,ls --no-mcp and no more", "--no-session and no more"
	modest, bold := s.assistant("--access", "read"), s.assistant("--access", "full")
	modest.fails("workflow", input{"name": "bold"}, reads)
	bold.fails("workflow", input{"name": "bold"}, anything)
	bold.fails("workflow", input{"resume": s.thread(1, "run", s.line("agent: pi"), "--access", "read").ID}, reads)
	modest.fails("workflow", input{"resume": s.thread(1, "run", s.line("agent: pi"), "--access", "full").ID}, reads)
}

func TestMCPKeepsAgentsInItsFolder(t *testing.T) {
	outer := newSandbox(t)
	s := outer.in("project")
	inner := s.in("inner")
	s.must(os.Symlink(outer.dir, s.path("link")))
	call := input{"args": []string{"inner", inner.dir, "..", outer.dir, "link"},
		"script": source("return (await parallel(args.map((cwd) => () => agent('x', { cwd })))).map(Boolean)")}
	s.assistant("--agent", testAgent).ok("workflow", call, "[true,true,false,false,false]", "--access full")
	s.equal(outer.called(), "")
	s.assistant("--agent", testAgent, "--access", "full").ok("workflow", call, "[true,true,true,true,true]")
}

func TestMCPMendsAFailedScript(t *testing.T) {
	a := newSandbox(t).assistant("--agent", testAgent)
	failed := a.fails("workflow", input{"script": source("const a = await agent('a')\nreturn a.b.c")}, "script.js:3", "mended script")
	a.fails("fork_thread", input{"id": failed.ID, "script": "return 1"}, "export const meta")
	mended := source("return [await agent('a'), await agent('fail')]")
	r := a.ok("fork_thread", input{"id": failed.ID, "script": mended}, "1 agent failed", "it went wrong")
	a.equal(string(r.Result), `["re: a",null]`)
	a.equal(a.called(), "a fail")
}

func TestMCPAnswer(t *testing.T) {
	s := newSandbox(t)
	script := source("const { n } = await ask('How many?', { schema: { type: 'object', required: ['n'] } }); return await agent('n' + n)")
	r := s.assistant("--agent", testAgent).ok("workflow", input{"script": script}, "How many?", "answer_thread")
	s.equal(r.Waiting, "[{1}]")
	a := s.assistant() // The thread's own agent is remembered.
	a.fails("answer_thread", input{"id": r.ID, "meta": input{}}, "goes on waiting")
	a.ok("answer_thread", input{"id": r.ID, "meta": `{"n": 3}`}, "Result:\nre: n3")
	a.fails("answer_thread", input{"id": r.ID}, "no step waits")
}

func TestMCPHandsAStartedThreadToTheServices(t *testing.T) {
	s := newSandbox(t)
	s.serve()
	file := s.line("run: [role]")
	id := s.text("start", file)
	a := s.assistant()
	a.ok("cancel_thread", input{"id": id})
	s.spawn("worker", file).awaitReady()
	a.ok("workflow", input{"resume": id}, "Result:\na 0")
}

func TestMCPPagesALargeResult(t *testing.T) {
	a := newSandbox(t).assistant("--agent", testAgent)
	r := a.ok("workflow", input{"script": source("for (let i = 0; i < 5000; i++) log('x'.repeat(500)); return '€'.repeat(30000)")}, "show_thread")
	if shown := a.ok("show_thread", input{"id": r.ID}); !r.Truncated || len(r.said) > 40_000 || len(shown.said) > 40_000 {
		t.Fatalf("truncated is %v, with %d and %d bytes", r.Truncated, len(r.said), len(shown.said))
	}
	whole := ""
	for page := (toolResult{}); whole == "" || page.NextOffset > 0; whole += page.Text {
		page = a.ok("show_thread", input{"id": r.ID, "offset": page.NextOffset})
	}
	a.equal(whole, strings.Repeat("€", 30000))
	a.fails("show_thread", input{"id": r.ID, "offset": -1}, "90000 bytes")
}
