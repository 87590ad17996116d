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
	"github.com/tidwall/gjson"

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
	size    int // encoded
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
			encoded, _ := json.Marshal(res)
			r.size = len(encoded)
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
			a.contains(tool.Description[:2000], "deterministic", "The user sets the limits", taught) // Some clients cut it there.
		}
		schema, _ := json.Marshal(tool.InputSchema)
		for name, parameter := range gjson.GetBytes(schema, "properties").Map() {
			a.equal([]any{name, parameter.Get("type").Exists()}, []any{name, true})
		}
	}
	a.equal(names, "[answer_thread cancel_thread fork_thread list_threads send_event show_thread tell_thread workflow]")

	r := a.ok("workflow", input{"script": taught, "args": input{"areas": []string{"api", "ui"}}, "name": ""})
	a.contains(r.said, "thread "+r.ID+" completed", "Result:\n"+a.thread(0, "show", r.ID).Result.Text)
	a.equal(a.calls()[2].Prompt, "Rank these bugs:\nb\nb")
	a.until("progress", func() bool { return strings.Contains(a.progress.String(), "(rank) done") })
	a.contains(a.progress.String(), "1 thread "+r.ID, "2 phase Review", "(ui) done", "phase Sum up")
	a.equal(a.ok("list_threads", input{"status": "completed"}, r.ID).Threads, fmt.Sprintf("[{%s %s}]", r.ID, a.dir))
	a.equal(a.ok("list_threads", input{"status": "failed"}).Threads, "[]")
	a.ok("show_thread", input{"id": r.ID}, "rank")
	a.ok("show_thread", input{"id": r.ID, "step": 3}, "Rank these bugs")
	a.ok("show_thread", input{"id": r.ID, "step": 3, "transcript": true}, "said\n  agent 2")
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

func TestTheDialectFlag(t *testing.T) {
	s := newSandbox(t)
	const body = "return (await pipeline([1], () => null, () => 'went on'))[0] ?? 'stopped'"
	file := s.script(body)
	s.equal(s.text("run", file, "--agent", testAgent), "stopped")
	s.equal(s.text("run", file, "--agent", testAgent, "--dialect", "pi"), "went on")
	s.assistant("--agent", testAgent, "--dialect", "pi").ok("workflow", input{"script": source(body)}, "Result:\nwent on")
	s.rondo(2, "start", file, "--dialect", "klingon").says("claude or pi")
}

func TestMCPRefusals(t *testing.T) {
	s := newSandbox(t)
	s.rondo(2, "mcp", "--agent", "nobody").says("unknown agent")
	a := s.assistant()
	a.fails("workflow", nil, "exactly one of")
	a.fails("workflow", input{"script": holding, "name": "audit"}, "exactly one of")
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
	second := a.begin(t.Context(), "workflow", input{"script": holding, "args": 2})
	s.awaitCalls(4)
	third := a.begin(t.Context(), "workflow", input{"script": holding, "args": 3})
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

func TestMCPTheSameCallJoinsItsThread(t *testing.T) {
	s := newSandbox(t)
	s.write("hold", "")
	a := s.assistant("--agent", testAgent)
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	script := source("return await agent('hold=hold')")
	first := a.begin(ctx, "workflow", input{"script": script, "args": json.RawMessage(`{"a": 1, "b": 2}`)})
	s.awaitCalls(1)
	retry := a.begin(t.Context(), "workflow", input{"script": script, "args": `{"b":2,"a":1}`, "name": ""})
	s.until("the retry to join", func() bool { return strings.Contains(a.progress.String(), "joined") })
	giveUp() // Only the newest call cancels the thread.
	<-first
	s.remove("hold")
	r := <-retry
	s.equal([]any{r.Status, r.ID, s.called()}, []any{schemas.Completed, s.onlyThread(), "hold=hold"})

	again := a.ok("workflow", input{"script": script, "args": input{"a": 1, "b": 2}})
	s.equal(again.ID != r.ID, true)
}

func TestMCPGivesACancelledCallNoResponse(t *testing.T) {
	s := newSandbox(t)
	s.write("hold", "")
	cmd := s.command("mcp", "--agent", testAgent)
	in, err := cmd.StdinPipe()
	s.must(err)
	server := s.start(cmd)
	send := func(id any, method string, params input) {
		s.must(json.NewEncoder(in).Encode(input{"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
	}
	send("hello", "initialize", input{"protocolVersion": "2025-06-18", "capabilities": input{}, "clientInfo": input{"name": "test", "version": "1"}})
	send(nil, "notifications/initialized", input{})
	send(7, "tools/call", input{"name": "workflow", "arguments": input{"script": holding}})
	s.awaitCalls(2)
	send(nil, "notifications/cancelled", input{"requestId": 7})
	s.must(in.Close()) // This must not overtake the cancellation.
	s.equal(gjson.Get(server.finish(0).stdout.String(), "..#.id"), `["hello"]`)
	s.equal(s.list()[0].Status, schemas.Cancelled)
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

func TestMCPGivesItsThreadsTheWorkspaceOfItsFlag(t *testing.T) {
	s := newSandbox(t).inCheckout("project")
	s.assistant("--agent", "exec:sh -c 'echo new > made; echo done'", "--workspace", "git").
		ok("workflow", input{"script": source("return await agent('x')")}, "changed made", "rondo checkout")
	s.equal(s.sh("git status --short"), "")
}

func TestMCPMendsAFailedScript(t *testing.T) {
	a := newSandbox(t).assistant("--agent", testAgent)
	failed := a.fails("workflow", input{"script": source("const a = await agent('a')\nreturn a.b.c")}, "script.js:3", "corrected script")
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
	a.ok("tell_thread", input{"id": r.ID, "text": "Be brief."})
	a.ok("show_thread", input{"id": r.ID}, "Be brief.")
	a.fails("answer_thread", input{"id": r.ID, "meta": input{}}, "goes on waiting")
	a.ok("answer_thread", input{"id": r.ID, "meta": `{"n": 3}`}, "Result:\nre: n3")
	a.fails("answer_thread", input{"id": r.ID}, "no step waits")
}

func TestMCPReadsAStringAsJSONWhereTheSchemaWantsThat(t *testing.T) {
	a := newSandbox(t).assistant("--agent", testAgent)
	for _, c := range []struct{ schema, meta, want string }{
		{`{type: 'boolean'}`, `"false"`, `[false]`},
		{`{type: 'boolean'}`, `true`, `[true]`},
		{`{type: 'integer'}`, `"3"`, `[3]`},
		{`{type: 'string'}`, `"3"`, `["3"]`},
		{`{type: 'string'}`, `"[1]"`, `["[1]"]`},
		{`{properties: {ok: {type: 'boolean'}, n: {type: 'string'}}}`, `"{\"ok\": \"true\", \"n\": \"1\"}"`, `[{"ok":true,"n":"1"}]`},
	} {
		id := a.ok("workflow", input{"script": source("return [await ask('Well?', {schema: " + c.schema + "})]")}).ID
		r := a.ok("answer_thread", input{"id": id, "step": "1", "meta": json.RawMessage(c.meta)})
		a.contains(r.said, "Result:\n"+c.want)
	}
}

func TestMCPHandsAStartedThreadToTheServices(t *testing.T) {
	s := newSandbox(t)
	s.serve()
	file := s.line("run: [role]")
	id := s.text("start", file)
	a := s.assistant()
	a.ok("cancel_thread", input{"id": id})
	s.assistant("--access", "read").fails("workflow", input{"resume": id}, "--access read")
	s.rondo(2, "resume", id, "--access", "read").says("rondo worker")
	s.spawn("worker", file).awaitReady()
	a.ok("workflow", input{"resume": id}, "Result:\na 0")
}

func TestMCPKeepsEachResultWithinOneBudget(t *testing.T) {
	a := newSandbox(t).assistant("--agent", testAgent)
	within := func(limit int, r toolResult) toolResult {
		t.Helper()
		if r.size > limit {
			t.Fatalf("a result has %d bytes: %.300s", r.size, r.said)
		}
		return r
	}
	const budget = 32 << 10
	r := within(budget, a.ok("workflow", input{"script": source(
		`await agent('a'); for (let i = 0; i < 500; i++) log('<'.repeat(500)); return '€"\x01'.repeat(20000)`)}, "show_thread"))
	a.equal(r.Truncated, true)
	within(budget, a.ok("show_thread", input{"id": r.ID}))
	within(2000, a.ok("show_thread", input{"id": r.ID, "step": 1}, "re: a"))
	whole := ""
	for page := (toolResult{}); whole == "" || page.NextOffset > 0; whole += page.Text {
		page = within(budget, a.ok("show_thread", input{"id": r.ID, "offset": page.NextOffset}))
	}
	a.equal(whole, strings.Repeat("€\"\x01", 20000))
	a.fails("show_thread", input{"id": r.ID, "offset": -1}, "100000 bytes")
	asking := source("await parallel([...'abcdefg'].map((c) => () => ask((c + '<').repeat(9000))))")
	a.equal(len(within(budget, a.ok("workflow", input{"script": asking})).Waiting), 5)
}
