//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/schemas"
)

// A piUser has installed the extension in the real Pi, which is not on their PATH.
type piUser struct {
	*sandbox
	program string
	model   *mock.Server
	// script is what the model passes to the workflow tool.
	script atomic.Value
	// hang makes the agent whose prompt is AGENT-SLOW wait for ever.
	hang, hanging atomic.Bool
}

func newPiUser(t *testing.T) *piUser {
	u := &piUser{program: testenv.Need(t, "pi")}
	u.model = mock.Start(t, u.reply)
	u.model.Configure(t, "pi")
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return dir == filepath.Dir(u.program) })
	u.sandbox = &sandbox{T: t, dir: t.TempDir()}
	u.env = append(os.Environ(), "PATH="+strings.Join(path, ":"), "RONDO_DATA="+u.path("data"), "GORACE="+noExitSleep)

	// A second model shows that agents get the current one, and not the default.
	models := filepath.Join(os.Getenv("HOME"), ".pi/agent/models.json")
	known, err := os.ReadFile(models)
	u.must(err)
	u.must(os.WriteFile(models, []byte(strings.Replace(string(known), `"models": [`, `"models": [{"id": "current"}, `, 1)), 0o600))
	extension, err := filepath.Abs("pi")
	u.must(err)
	u.start(u.pi("install", extension)).finish(0)
	return u
}

func (u *piUser) pi(args ...string) *exec.Cmd {
	cmd := exec.Command(u.program, args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

func (u *piUser) reply(r mock.Request) mock.Reply {
	last := r.Get("messages|@reverse|0")
	switch said := last.Get("content").String(); {
	case last.Get("role").Str == "tool":
		return mock.Reply{Text: "the tool said: " + said}
	case strings.Contains(said, "USE-WORKFLOW"):
		args, _ := json.Marshal(input{"script": u.script.Load(), "args": `{"who": "AGENT-TWO"}`})
		return mock.Reply{Tool: "workflow", Args: string(args)}
	case strings.Contains(said, "USE-SAVED"):
		return mock.Reply{Tool: "workflow", Args: fmt.Sprintf(`{"name": %q}`, u.script.Load())}
	case strings.Contains(said, "USE-ARGS"):
		return mock.Reply{Tool: "workflow", Args: fmt.Sprintf(`{"name": "echo", "args": %s}`, u.script.Load())}
	case strings.Contains(said, "AGENT-SLOW") && u.hang.Load():
		u.hanging.Store(true)
		return mock.Reply{Text: "so", End: mock.Hangs}
	case strings.Contains(said, "AGENT-TWO"):
		return mock.Reply{Tool: "bash", Args: `{"command": "echo bash-$((1+1))"}`}
	}
	return mock.Reply{Text: fmt.Sprintf("%s\u2028with %v", r.Model, r.Tools())}
}

// A piSession is Pi in RPC mode.
type piSession struct {
	*process
	in   io.WriteCloser
	seen int
}

func (u *piUser) session(flags ...string) *piSession {
	cmd := u.pi(append([]string{"--mode", "rpc", "--no-session", "--model", "mock/current"}, flags...)...)
	in, err := cmd.StdinPipe()
	u.must(err)
	return &piSession{process: u.start(cmd), in: in}
}

func (p *piSession) send(command input) { p.s.must(json.NewEncoder(p.in).Encode(command)) }

func (p *piSession) prompt(message string) { p.send(input{"type": "prompt", "message": message}) }

// await returns the next event that holds each of the texts.
func (p *piSession) await(texts ...string) (event gjson.Result) {
	p.s.Helper()
	defer func() {
		if !event.Exists() {
			p.s.Logf("Pi said:\n%s\n%s", &p.stdout, &p.stderr)
		}
	}()
	p.s.until(fmt.Sprint(texts), func() bool {
		for line := range strings.Lines(p.stdout.String()[p.seen:]) {
			if !strings.HasSuffix(line, "\n") {
				break
			}
			p.seen += len(line)
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
				event = gjson.Parse(line)
				return true
			}
		}
		return false
	})
	return event
}

// toolEnd returns the result of the model's call, once Pi is idle again.
func (p *piSession) toolEnd(isError bool, says ...string) (id string) {
	p.s.Helper()
	end := p.await(`"type":"tool_execution_end"`)
	p.s.contains(end.Get("result.content.0.text").Str, says...)
	p.s.equal(end.Get("isError").Bool(), isError)
	p.await(`"type":"agent_settled"`)
	return end.Get("result.details.id").Str
}

// respond answers the next dialog that holds a text.
func (p *piSession) respond(method, text string, value func(dialog gjson.Result) string) {
	p.s.Helper()
	dialog := p.await(`"method":"`+method+`"`, text)
	p.send(input{"type": "extension_ui_response", "id": dialog.Get("id").Str, "value": value(dialog)})
}

func TestPiExtension(t *testing.T) {
	if !mock.Inside() {
		t.Parallel()
	}
	if !mock.Isolate(t, "pi") {
		return
	}
	u := newPiUser(t)
	p := u.session()

	t.Log("The agents are this Pi, with its model and tools. They cannot start threads.")
	u.script.Store(source("phase('Work'); if (args.who) return await parallel(['AGENT-ONE', args.who, 'USE-WORKFLOW'].map((p) => () => agent(p)))"))
	p.prompt("USE-WORKFLOW")
	p.await(`"type":"tool_execution_update"`, "test · Work", "phase Work")
	id := p.toolEnd(false, "current", "with [read bash edit write", "the tool said: bash-2", "the tool said: refused", "RONDO_THREAD")
	u.equal(u.onlyThread(), id)
	requests := u.model.Requests()
	u.equal(requests[0].Get(`tools.#(function.name=="workflow").function.description`).Str, workflowDescription)
	u.equal(requests[len(requests)-1].Says("thread "+id+" completed"), true)

	t.Log("An abort cancels the thread, and /workflows resumes and answers it.")
	u.script.Store(source(`await agent('AGENT-SLOW')
		return await ask('Ship?', { schema: { properties: { ok: { type: 'boolean' }, n: { type: 'integer' } }, required: ['ok', 'n'] } })`))
	u.hang.Store(true)
	p.prompt("USE-WORKFLOW")
	u.until("the agent's request", u.hanging.Load)
	p.send(input{"type": "abort"})
	id = p.toolEnd(true, "was cancelled")
	u.until("the agent to leave", func() bool { return u.model.Open() == 0 })
	u.hang.Store(false)
	p.prompt("/workflows")
	p.respond("select", id+"  test  cancelled", func(dialog gjson.Result) string { return dialog.Get("options.0").Str })
	p.await(`"method":"setWidget"`, id)
	for _, n := range []string{"many", "3"} { // The first is refused, and asked again.
		p.respond("select", "Ship?", func(gjson.Result) string { return "yes" })
		p.respond("input", "Ship?", func(gjson.Result) string { return n })
	}
	p.await(`"customType":"workflow"`, id+" completed", `{\"ok\":true,\"n\":3}`)

	t.Log("A thread outlasts Pi, and its agents do not.")
	u.hang.Store(true)
	u.hanging.Store(false)
	p.prompt("USE-WORKFLOW")
	u.until("the agent's request", u.hanging.Load)
	p.kill()
	u.until("the agent to leave", func() bool { return u.model.Open() == 0 })
	u.equal(u.list()[0].Reason, schemas.ReasonInterrupted)

	t.Log("Agents may do no more than Pi, within the user's limits.")
	u.env = append(u.env, "RONDO_PI_FLAGS=--max-agents 1")
	u.script.Store(source("log(await agent('AGENT-ONE')); await agent('AGENT-ONE')"))
	p = u.session("--tools", "read,workflow")
	p.prompt("USE-WORKFLOW")
	p.toolEnd(true, "with [read grep find ls]", "limit of 1 agent")

	t.Log("Args keep their type, and scripts follow Pi's rules.")
	u.write(".rondo/workflows/echo.js", source("return [args, ...(await pipeline([1], () => null, () => 'on'))]"))
	for _, args := range []string{`"1"`, `0`, `false`, `[1]`} {
		u.script.Store(args)
		p.prompt("USE-ARGS")
		p.toolEnd(false, "Result:\n["+args+`,"on"]`)
	}

	t.Log("Without a shell, only a file that is older than Pi runs its commands.")
	u.save("older", "check: [touch, older]")
	p = u.session("--tools", "read,write,workflow")
	u.script.Store("older")
	p.prompt("USE-SAVED")
	p.toolEnd(false, "completed")
	u.save("newer", "check: [touch, newer]")
	u.script.Store("newer")
	p.prompt("USE-SAVED")
	p.toolEnd(true, "changed after")

	t.Log("Without rondo, both say how to get it.")
	u.env = append(u.env, "PATH="+filepath.Dir(testenv.Need(t, "node")))
	p = u.session()
	p.prompt("USE-WORKFLOW")
	p.toolEnd(true, "not on PATH", "go install")
	p.prompt("/workflows")
	p.await(`"method":"notify"`, "not on PATH")
}

func TestPiExtensionOnATerminal(t *testing.T) {
	program := testenv.Need(t, "tmux")
	if !mock.Inside() {
		t.Parallel()
	}
	if !mock.Isolate(t, "pi", "LANG=C.UTF-8") {
		return
	}
	u := newPiUser(t)
	tmux := func(args ...string) string {
		cmd := exec.Command(program, append([]string{"-S", "tmux.sock", "-f", os.DevNull}, args...)...)
		cmd.Dir, cmd.Env = u.dir, u.env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("tmux %v: %v: %s", args, err, out)
		}
		return string(out)
	}
	shows := func(text string) {
		t.Helper()
		var screen string
		defer func() {
			if t.Failed() {
				t.Log(screen)
			}
		}()
		u.until(text, func() bool { screen = tmux("capture-pane", "-p"); return strings.Contains(screen, text) })
	}
	escape := func() {
		t.Helper()
		u.until("the agent's request", func() bool { return u.hanging.Swap(false) })
		tmux("send-keys", "Escape")
		u.until("the agent to leave", func() bool { return u.model.Open() == 0 })
		u.equal(u.list()[0].Status, schemas.Cancelled)
	}
	u.script.Store(source("phase('Work'); return await agent('AGENT-SLOW', { label: 'slow' })"))
	u.hang.Store(true)
	tmux("new-session", "-d", "-x", "120", "-y", "50", u.program, "--no-session", "USE-WORKFLOW")
	defer tmux("kill-server")

	shows("test · Work · 1 running")
	escape()
	shows("was cancelled")
	tmux("send-keys", "/workflows "+u.onlyThread(), "Enter")
	shows("Esc cancels")
	escape()
	shows("[workflow]")
}
