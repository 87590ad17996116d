package agent_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// A realAgent is a program that .ci/install-agents installs.
type realAgent struct {
	name, model string
	// answerTool takes a structured answer; without one it comes as text.
	answerTool string
	// effortAt is where a request carries the effort.
	effortAt string
	// edit and command each make the file "made".
	edit, command mock.Reply
	reportsCost   bool
	more          func(*testing.T, realAgent)
}

func TestRealAgents(t *testing.T) {
	const command = `{"command":"sh -c 'echo > made'"}`
	for _, a := range []realAgent{{
		name: "gemini", model: "gemini-2.5-pro",
		edit:    mock.Reply{Tool: "write_file", Args: `{"file_path":"made","content":"x"}`},
		command: mock.Reply{Tool: "run_shell_command", Args: command},
	}, {
		name: "pi", model: "model", answerTool: "structured_output", effortAt: "reasoning_effort", reportsCost: true, more: testPi,
		edit:    mock.Reply{Tool: "write", Args: `{"path":"made","content":"x"}`},
		command: mock.Reply{Tool: "bash", Args: command},
	}, {
		name: "claude", model: "claude-sonnet-5-5", answerTool: "StructuredOutput", effortAt: "output_config.effort", reportsCost: true, more: testClaude,
		edit:    mock.Reply{Tool: "Write", Args: `{"file_path":"made","content":"x"}`},
		command: mock.Reply{Tool: "Bash", Args: command},
	}, {
		name: "codex", model: "gpt-5.5", effortAt: "reasoning.effort", more: testCodex,
		edit:    mock.Reply{Tool: "exec_command", Args: `{"cmd":"apply_patch <<'E'\n*** Begin Patch\n*** Add File: made\n+x\n*** End Patch\nE"}`},
		command: mock.Reply{Tool: "exec_command", Args: `{"cmd":"echo > made"}`},
	}} {
		t.Run(a.name, func(t *testing.T) {
			if !mock.Inside() {
				t.Parallel()
			}
			if !mock.Isolate(t, a.name) {
				return
			}
			t.Run("text", a.testText)
			t.Run("schema", a.testSchema)
			t.Run("failure", a.testFailure)
			t.Run("cancel", a.testCancel)
			t.Run("access", a.testAccess)
			if a.more != nil {
				a.more(t, a)
			}
		})
	}
}

func (a realAgent) serve(t *testing.T, replies ...mock.Reply) *mock.Server {
	server := mock.Start(t, mock.Script(replies...))
	server.Configure(t, a.name)
	return server
}

func (a realAgent) call(t *testing.T, opts agent.Options, req roleworkers.Request) result {
	t.Helper()
	if opts.Dir == "" {
		opts.Dir = t.TempDir()
	}
	return call(t, a.name+":"+a.model, opts, req)
}

func (a realAgent) answer(value string) mock.Reply {
	if a.answerTool == "" {
		return mock.Reply{Text: value}
	}
	return mock.Reply{Tool: a.answerTool, Args: value}
}

func (a realAgent) testText(t *testing.T) {
	const prompt = `--say "hi" to $HOME; it's 100% né, @Override a@b.c`
	server, dir := a.serve(t, mock.Reply{Text: "hello there"}), t.TempDir()
	write(t, filepath.Join(dir, ".claude/agents/poet.md"), "---\nname: poet\n---\nYou speak in rhyme.\n")
	got := a.call(t, agent.Options{Dir: dir}, roleworkers.Request{Prompt: prompt, Options: []byte(`{"agentType":"poet","effort":"low"}`)})
	if got.err != nil || got.Content != "hello there" || !strings.Contains(got.output, "hello there\n") {
		t.Fatalf("got %v", got)
	}
	if u := got.Usage; u.InputTokens != mock.InputTokens || u.OutputTokens != mock.OutputTokens || u.CostUSD > 0 != a.reportsCost {
		t.Errorf("usage is %+v", u)
	}
	sent := server.Requests()[0]
	if !sent.Says(prompt) || !sent.Says("You speak in rhyme.") || sent.Model != a.model || a.effortAt != "" && sent.Get(a.effortAt).Str != "low" {
		t.Errorf("sent %s", sent.Body)
	}
	if slices.ContainsFunc(sent.Tools(), func(tool string) bool { return tool == "Workflow" || tool == "enter_plan_mode" }) {
		t.Errorf("one of these tools leads out of the agent's limits: %v", sent.Tools())
	}
}

func (a realAgent) testSchema(t *testing.T) {
	const schema = `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","required":["files"],
		"properties":{"files":{"type":"array","items":{"$ref":"#/$defs/file"}},"optional_note":{"type":"string"}},
		"$defs":{"file":{"type":"object","properties":{"line":{"type":"integer"}},"required":["line"]}}}`
	server := a.serve(t, a.answer(`{"content":"one fault","meta":{"files":[{}]}}`), a.answer(`{"content":"one fault","meta":{"files":[{"line":3}]}}`))
	got := a.call(t, agent.Options{Prompt: "Review."}, roleworkers.Request{Schema: []byte(schema), Messages: chain})
	if got.err != nil || got.Content != "one fault" || string(got.Meta) != `{"files":[{"line":3}]}` || got.Usage.OutputTokens != 2*mock.OutputTokens {
		t.Fatalf("got %v", got)
	}
	if sent := server.Requests()[0]; !strings.Contains(sent.Body, "optional_note") {
		t.Errorf("the schema is not in %s", sent.Body)
	}
}

func (a realAgent) testFailure(t *testing.T) {
	for want, reply := range map[schemas.Outcome]mock.Reply{
		schemas.OutcomeMisconfigured: {Status: 401},
		schemas.OutcomeBusy:          {Status: 429},
		schemas.OutcomeQuota:         {NoCredit: true},
	} {
		a.serve(t, reply)
		if got := a.call(t, agent.Options{}, roleworkers.Request{Prompt: "p"}); got.outcome() != want {
			t.Errorf("want %s, got %v", want, got)
		}
	}
}

func (a realAgent) testCancel(t *testing.T) {
	server := a.serve(t, mock.Reply{Text: "working", End: mock.Hangs})
	h, err := agent.New(a.name+":"+a.model, agent.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() {
		_, err := h.Handle(ctx, &roleworkers.Request{Prompt: "p"})
		done <- err
	}()
	testenv.Until(t, "the agent's request", func() bool { return server.Open() > 0 })
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	testenv.Until(t, "the agent to let go of its connection", func() bool { return server.Open() == 0 })
}

func (a realAgent) testAccess(t *testing.T) {
	try := func(access agent.Access, allowed bool, tools ...mock.Reply) {
		a.serve(t, append(tools, mock.Reply{Text: "done"})...)
		dir := t.TempDir()
		got := a.call(t, agent.Options{Dir: dir, Access: access}, roleworkers.Request{Prompt: "p"})
		_, err := os.Stat(filepath.Join(dir, "made"))
		if got.Content != "done" || err == nil != allowed || len(got.Logs) == 0 != allowed {
			t.Errorf("%v with access %s: the file: %v; got %v", tools, access, err, got)
		}
	}
	try(agent.Read, false, a.edit, a.command)
	try(agent.Write, true, a.edit)
	try(agent.Full, true, a.command)
	// Codex may run commands inside its sandbox.
	if a.name != "codex" {
		try(agent.Write, false, a.command)
	}
}

func testPi(t *testing.T, a realAgent) {
	t.Run("edits stay in the folder", func(t *testing.T) {
		dir, outside := t.TempDir(), t.TempDir()
		if err := os.Symlink(outside, filepath.Join(dir, "link")); err != nil {
			t.Fatal(err)
		}
		edit := func(path string) mock.Reply {
			return mock.Reply{Tool: "write", Args: fmt.Sprintf(`{"path":%q,"content":"x"}`, path)}
		}
		a.serve(t, edit(outside+"/a"), edit("link/b"), edit("../"+filepath.Base(outside)+"/c"), edit("new/inside"), mock.Reply{Text: "done"})
		got := a.call(t, agent.Options{Dir: dir}, roleworkers.Request{Prompt: "p"})
		strays, _ := os.ReadDir(outside)
		if _, err := os.Stat(filepath.Join(dir, "new/inside")); err != nil || len(strays) > 0 || len(got.Logs) != 3 {
			t.Errorf("inside: %v; outside: %v; got %v", err, strays, got)
		}
	})
	t.Run("misses are bounded", a.testEndlessMisses)
	t.Run("an unknown model", func(t *testing.T) {
		a.serve(t, mock.Reply{Text: "hi"})
		if got := call(t, "pi:no-such-thing-anywhere", agent.Options{}, roleworkers.Request{Prompt: "p"}); got.outcome() != schemas.OutcomeMisconfigured {
			t.Errorf("got %v", got)
		}
	})
}

func testClaude(t *testing.T, a realAgent) {
	t.Run("misses are bounded", a.testEndlessMisses)
	t.Run("started from Claude Code", func(t *testing.T) {
		a.serve(t, mock.Reply{Text: "hi"})
		t.Setenv("CLAUDECODE", "1")
		if got := a.call(t, agent.Options{}, roleworkers.Request{Prompt: "p"}); got.Content != "hi" {
			t.Errorf("got %v", got)
		}
	})
	t.Run("no login", func(t *testing.T) {
		a.serve(t, mock.Reply{Text: "hi"})
		t.Setenv("ANTHROPIC_API_KEY", "")
		if got := a.call(t, agent.Options{}, roleworkers.Request{Prompt: "p"}); got.outcome() != schemas.OutcomeMisconfigured {
			t.Errorf("got %v", got)
		}
	})
	t.Run("a prompt that is taken for a command", func(t *testing.T) {
		a.serve(t, mock.Reply{Text: "hi"})
		if got := a.call(t, agent.Options{}, roleworkers.Request{Prompt: "/help me"}); !got.fails("its own commands") {
			t.Errorf("got %v", got)
		}
	})
	t.Run("a schema that it cannot take", func(t *testing.T) {
		a.serve(t, mock.Reply{Text: `{"pair":[1]}`})
		schema := `{"type":"object","x-order":1,"properties":{"pair":{"type":"array","prefixItems":[{"type":"integer"}]}}}`
		if got := a.call(t, agent.Options{}, roleworkers.Request{Prompt: "p", Schema: []byte(schema)}); string(got.Meta) != `{"pair":[1]}` {
			t.Errorf("got %v", got)
		}
	})
}

func testCodex(t *testing.T, a realAgent) {
	t.Run("an optional property in strict mode", func(t *testing.T) {
		server := a.serve(t, mock.Reply{Text: `{"ok":true,"note":null}`})
		got := a.call(t, agent.Options{}, roleworkers.Request{Prompt: "p", Schema: []byte(verdict)})
		if format := server.Requests()[0].Get("text.format"); string(got.Meta) != `{"ok":true}` || format.Get("schema.required.#").Int() != 2 {
			t.Errorf("sent %s, got %v", format, got)
		}
	})
}

func (a realAgent) testEndlessMisses(t *testing.T) {
	server := a.serve(t, a.answer(`{"note":"no verdict"}`))
	got := a.call(t, agent.Options{}, roleworkers.Request{Prompt: "p", Schema: []byte(verdict)})
	if !got.fails("missing property 'ok'") || got.Usage == (workflow.Usage{}) {
		t.Errorf("after %d requests got %v", len(server.Requests()), got)
	}
}
