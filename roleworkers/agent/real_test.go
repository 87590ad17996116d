package agent_test

import (
	"context"
	"errors"
	"fmt"
	"math"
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
	// edit and command are calls with a %s for a path and for a command.
	edit, command mock.Reply
	// read is a call with a %s for a path.
	read mock.Reply
	// guide names the file with a folder's instructions.
	guide string
	// trusting makes the user's settings trust a folder, and allow all that they can.
	trusting func(t *testing.T, home, dir string)
	more     func(*testing.T, realAgent)
}

func TestRealAgents(t *testing.T) {
	for _, a := range []realAgent{{
		name: "gemini", model: "gemini-2.5-pro", guide: "GEMINI.md", trusting: trustingGemini, more: testGemini,
		edit:    mock.Reply{Tool: "write_file", Args: `{"file_path":"%s","content":"x"}`},
		command: mock.Reply{Tool: "run_shell_command", Args: `{"command":"%s"}`},
		read:    mock.Reply{Tool: "read_file", Args: `{"file_path":"%s","start_line":9000,"end_line":9001}`},
	}, {
		name: "pi", model: "model", answerTool: "structured_output", effortAt: "reasoning_effort", guide: "AGENTS.md", trusting: trustingPi, more: testPi,
		edit:    mock.Reply{Tool: "write", Args: `{"path":"%s","content":"x"}`},
		command: mock.Reply{Tool: "bash", Args: `{"command":"%s"}`},
		read:    mock.Reply{Tool: "read", Args: `{"path":"%s","offset":9000,"limit":1}`},
	}, {
		name: "claude", model: "claude-sonnet-5-5", answerTool: "StructuredOutput", effortAt: "output_config.effort", guide: "CLAUDE.md", trusting: trustingClaude, more: testClaude,
		edit:    mock.Reply{Tool: "Write", Args: `{"file_path":"%s","content":"x"}`},
		command: mock.Reply{Tool: "Bash", Args: `{"command":"%s"}`},
		read:    mock.Reply{Tool: "Read", Args: `{"file_path":"%s","offset":9000,"limit":1}`},
	}, {
		name: "codex", model: "gpt-5.5", effortAt: "reasoning.effort", guide: "AGENTS.md", trusting: trustingCodex, more: testCodex,
		edit:    mock.Reply{Tool: "exec_command", Args: `{"cmd":"apply_patch <<'E'\n*** Begin Patch\n*** Add File: %s\n+x\n*** End Patch\nE"}`},
		command: mock.Reply{Tool: "exec_command", Args: `{"cmd":"%s"}`},
		read:    mock.Reply{Tool: "exec_command", Args: `{"cmd":"sed -n 9000p %s"}`},
	}} {
		t.Run(a.name, func(t *testing.T) {
			if !mock.Inside() {
				t.Parallel()
			}
			// Each reply costs 18 thousandths of a dollar, as it does in Pi's own settings.
			if !mock.Isolate(t, a.name, "RONDO_PRICES="+a.model+"=1000/1000") {
				return
			}
			t.Run("text", a.testText)
			t.Run("schema", a.testSchema)
			t.Run("failure", a.testFailure)
			t.Run("cancel", a.testCancel)
			t.Run("read", a.testRead)
			t.Run("write", a.testWrite)
			t.Run("full", a.testFull)
			t.Run("tool lists", a.testToolLists)
			t.Run("session", a.testSession)
			t.Run("fallback", a.testFallback)
			a.more(t, a)
		})
	}
}

func (a realAgent) edits(path string) mock.Reply {
	return mock.Reply{Text: "I will edit.", Tool: a.edit.Tool, Args: fmt.Sprintf(a.edit.Args, path)}
}

func (a realAgent) runs(command string) mock.Reply {
	return mock.Reply{Text: "I will run it.", Tool: a.command.Tool, Args: fmt.Sprintf(a.command.Args, command)}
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
	const prompt = `/help --say "hi" to $HOME; it's 100% né, @Override a@b.c @notes.txt @~/diary.txt`
	server, dir := a.serve(t, mock.Reply{Text: "hello there"}), t.TempDir()
	write(t, filepath.Join(dir, ".claude/agents/poet.md"), "---\nname: poet\n---\nYou speak in rhyme.\n")
	write(t, filepath.Join(dir, "notes.txt"), "not to be attached")
	write(t, filepath.Join(os.Getenv("HOME"), "diary.txt"), "not to be attached")
	got := a.call(t, agent.Options{Dir: dir}, roleworkers.Request{Prompt: prompt, Options: []byte(`{"agentType":"poet","effort":"low"}`)})
	if got.err != nil || got.Content != "hello there" || !strings.Contains(got.output, "hello there\n") {
		t.Fatalf("got %v", got)
	}
	if u := got.Usage; u.InputTokens != mock.InputTokens || u.OutputTokens != mock.OutputTokens || u.CostUSD <= 0 || got.Unpriced != "" {
		t.Errorf("usage is %+v", u)
	}
	sent := server.Requests()[0]
	if !sent.Says(prompt) || sent.Says("not to be attached") || !sent.Says("You speak in rhyme.") || sent.Model != a.model || a.effortAt != "" && sent.Get(a.effortAt).Str != "low" {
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
		a.serve(t, a.edits("made"), reply)
		if got := a.call(t, agent.Options{Fallback: []string{"pi"}}, roleworkers.Request{Prompt: "p"}); got.outcome() != want || got.Fallback == (reply.Status == 401) || got.Usage.OutputTokens != mock.OutputTokens || got.Usage.CostUSD <= 0 {
			t.Errorf("want %s, got %v", want, got)
		}
	}
}

func (a realAgent) testCancel(t *testing.T) {
	server := a.serve(t, a.edits("made"), mock.Reply{Text: "working", End: mock.Hangs})
	h, err := agent.New(a.name+":"+a.model, agent.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	var res roleworkers.Response
	go func() {
		res, err = h.Handle(ctx, &roleworkers.Request{Prompt: "p"})
		done <- err
	}()
	testenv.Until(t, "the agent's second request", func() bool { return len(server.Requests()) == 2 })
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) || res.Usage.OutputTokens < mock.OutputTokens || res.Usage.CostUSD < 0.0179 {
		t.Errorf("got %v with usage %+v", err, res.Usage)
	}
	testenv.Until(t, "the agent to let go of its connection", func() bool { return server.Open() == 0 })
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
	t.Run("a long reply", func(t *testing.T) {
		a.serve(t, a.edits("made"), mock.Reply{Text: "One, ", End: mock.CutOff}, mock.Reply{Text: "two, ", End: mock.CutOff}, mock.Reply{Text: "three."})
		if got := a.call(t, agent.Options{}, roleworkers.Request{Prompt: "p"}); got.err != nil || got.Content != "One, two, three." {
			t.Errorf("got %v", got)
		}
	})
	t.Run("the user's settings and imports", func(t *testing.T) {
		server, dir := a.serve(t, mock.Reply{Text: "hi"}), t.TempDir()
		lay(t, os.Getenv("HOME"), map[string]string{
			".claude/settings.json": `{"model": "claude-haiku-4-5", "apiKeyHelper": "echo key-from-helper"}`, ".claude/CLAUDE.md": "the user's", "diary": "private",
		})
		lay(t, dir, map[string]string{"CLAUDE.md": "See @docs/more.md and @~/diary.", "docs/more.md": "imported", "sub/file": ""})
		if err := os.Symlink(filepath.Join(os.Getenv("HOME"), "diary"), filepath.Join(dir, "CLAUDE.local.md")); err != nil {
			t.Fatal(err)
		}
		t.Setenv("ANTHROPIC_API_KEY", "")
		if got := call(t, "claude", agent.Options{Dir: filepath.Join(dir, "sub")}, roleworkers.Request{Prompt: "p"}); got.err != nil {
			t.Fatalf("got %v", got)
		}
		sent := server.Requests()[0]
		if !strings.Contains(sent.Model, "haiku") || sent.Header.Get("X-Api-Key") != "key-from-helper" || !sent.Says("\nthe user's\n") || !sent.Says("\nimported\n") || sent.Says("\nprivate\n") {
			t.Errorf("sent %v %s", sent.Header, sent.Body)
		}
	})
	t.Run("a rule for a tool", func(t *testing.T) {
		dir := t.TempDir()
		a.serve(t, a.runs("touch no"), a.runs("mkdir yes"), mock.Reply{Text: "done"})
		got := a.call(t, agent.Options{Dir: dir, Access: agent.Full}, roleworkers.Request{Prompt: "p", Options: []byte(`{"disallowedTools":["Bash(touch *)"]}`)})
		if made := present(dir, "no", "yes"); fmt.Sprint(made) != "[yes]" || len(got.Logs) != 1 {
			t.Errorf("made %v; got %v", made, got)
		}
	})
	t.Run("no login", func(t *testing.T) {
		a.serve(t, mock.Reply{Text: "hi"})
		t.Setenv("ANTHROPIC_API_KEY", "")
		if got := a.call(t, agent.Options{}, roleworkers.Request{Prompt: "p"}); got.outcome() != schemas.OutcomeMisconfigured {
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

func testGemini(t *testing.T, a realAgent) {
	t.Run("a reply that is asked for again", func(t *testing.T) {
		a.serve(t, mock.Reply{Text: "The total is 4 and so on", End: mock.StopsShort}, mock.Reply{Text: "The total is 42."})
		write(t, filepath.Join(os.Getenv("HOME"), ".gemini/settings.json"), `{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}}`)
		if got := a.call(t, agent.Options{}, roleworkers.Request{Prompt: "p"}); got.err != nil || got.Content != "The total is 42." {
			t.Errorf("got %v", got)
		}
	})
	t.Run("a reply that is cut off", func(t *testing.T) {
		a.serve(t, mock.Reply{Text: "The total is 4", End: mock.CutOff})
		if got := a.call(t, agent.Options{}, roleworkers.Request{Prompt: "p"}); !got.fails("cut off") {
			t.Errorf("got %v", got)
		}
	})
	t.Run("a loop", func(t *testing.T) {
		a.serve(t, mock.Reply{Text: "Let me look.", Tool: "list_directory", Args: `{"dir_path":"."}`})
		if got := a.call(t, agent.Options{}, roleworkers.Request{Prompt: "p"}); !got.fails("Loop detected") {
			t.Errorf("got %v", got)
		}
	})
}

func testCodex(t *testing.T, a realAgent) {
	t.Run("a sandbox that is stopped leaves nothing", func(t *testing.T) {
		a.serve(t, a.runs("touch $TMPDIR/own && touch started; sleep 600"))
		dir := t.TempDir()
		h, err := agent.New("codex:"+a.model, agent.Options{Dir: dir})
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		done := make(chan struct{})
		go func() {
			defer close(done)
			_, _ = h.Handle(ctx, &roleworkers.Request{Prompt: "p"})
		}()
		testenv.Until(t, "the command to start", func() bool { return len(present(dir, "started")) > 0 })
		cancel()
		<-done
		if left, _ := os.ReadDir(dir); len(left) != 1 {
			t.Errorf("left %v", left)
		}
	})
	t.Run("its default model is priced", func(t *testing.T) {
		server := a.serve(t, mock.Reply{Text: "hi"})
		config := filepath.Join(os.Getenv("HOME"), ".codex/config.toml")
		write(t, config, "model = \""+a.model+"\"\n"+read(t, config))
		if got := call(t, "codex", agent.Options{Dir: t.TempDir()}, roleworkers.Request{Prompt: "p"}); math.Abs(got.Usage.CostUSD-0.018) > 1e-9 {
			t.Errorf("asked %s, and got %v", server.Requests()[0].Model, got)
		}
	})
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
