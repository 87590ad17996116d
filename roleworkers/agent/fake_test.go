//go:build unix

package agent_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// A fake stands in for an agent's program, and records each of its runs.
type fake string

// install puts first on PATH a program whose runs carry out the scripts in turn.
func install(t *testing.T, program string, scripts ...string) fake {
	dir := t.TempDir()
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("HOME", t.TempDir())
	for i, script := range scripts {
		write(t, filepath.Join(dir, fmt.Sprint("script.", i+1)), script)
	}
	write(t, filepath.Join(dir, program), `#!/bin/sh
d=${0%/*} n=1
while [ -e "$d/args.$n" ]; do n=$((n+1)); done
printf '%s ' "$@" >"$d/args.$n"; pwd -P >"$d/dir.$n"; cat >"$d/prompt.$n"
. "$d/script.$n"
`)
	return fake(dir)
}

// saw returns the "args", "dir" or "prompt" of a run.
func (f fake) saw(what string, run int) string {
	data, _ := os.ReadFile(filepath.Join(string(f), fmt.Sprint(what, ".", run)))
	return string(data)
}

func prints(lines ...string) string { return "cat <<'END'\n" + strings.Join(lines, "\n") + "\nEND\n" }

func cursorSays(answer string) string {
	return prints(fmt.Sprintf(`{"type":"result","subtype":"success","is_error":false,"result":%q,"usage":{"inputTokens":3,"cacheReadTokens":2,"outputTokens":4}}`, answer))
}

func TestCursor(t *testing.T) {
	f := install(t, "cursor-agent", prints(
		`a line that is no event`,
		`{"type":"assistant","message":{"content":[{"type":"text","text":"I will build."}]}}`,
		`{"type":"tool_call","subtype":"started","tool_call":{"shellToolCall":{"args":{"command":"make"}},"toolCallId":"1"}}`,
		`{"type":"tool_call","subtype":"completed","tool_call":{"shellToolCall":{"result":{"rejected":{"command":"make"}}}}}`,
		`{"type":"assistant","message":{"content":[{"type":"text","text":"done"}]}}`,
	)+cursorSays("I will build.done"))
	got := call(t, "cursor:auto", agent.Options{}, roleworkers.Request{Prompt: " exactly `this`\n", Options: []byte(`{"model":"haiku"}`)})
	if got.err != nil || got.Content != "done" || got.Usage != (workflow.Usage{InputTokens: 5, OutputTokens: 4}) ||
		got.output != "a line that is no event\nI will build.\n> shell make\ndone\n" || fmt.Sprint(got.Logs) != "[[denied] cursor: shell make; to allow it, use --access full (in a workflow file, access: full)]" {
		t.Errorf("got %v", got)
	}
	if args, prompt := f.saw("args", 1), f.saw("prompt", 1); args != "-p --output-format stream-json --trust --model auto --disable-project-configs " || prompt != " exactly `this`\n" {
		t.Errorf("ran with %q and %q", args, prompt)
	}
}

func TestAnAgentIsGivenNeitherTheBusNorAParentsMarkers(t *testing.T) {
	t.Setenv("RONDO_NATS", "nats://token@127.0.0.1:1")
	t.Setenv("CLAUDECODE", "1")
	t.Setenv("CODEX_THREAD_ID", "1")
	install(t, "cursor-agent", `[ -z "$RONDO_NATS$CLAUDECODE$CODEX_THREAD_ID" ] || exit 1`+"\n"+cursorSays("done"))
	if got := call(t, "cursor", agent.Options{}, roleworkers.Request{Prompt: "go"}); got.err != nil {
		t.Errorf("got %v", got)
	}
}

func TestARepairMayOnlyReadAndOutlastsARateLimit(t *testing.T) {
	f := install(t, "cursor-agent", cursorSays("It is fine."), "echo 'Too many requests' >&2; exit 1", cursorSays("Here:\n```json\n{\"ok\": true}\n```"))
	req := roleworkers.Request{Prompt: "judge", Schema: []byte(verdict)}
	req.Draft = call(t, "cursor", agent.Options{Access: agent.Full}, req).Draft
	got := call(t, "cursor", agent.Options{Access: agent.Full}, req)
	if got.err != nil || string(got.Meta) != `{"ok":true}` {
		t.Fatalf("got %v", got)
	}
	if !strings.Contains(f.saw("args", 1), "--force") || !strings.Contains(f.saw("prompt", 1), verdict) {
		t.Errorf("the work ran with %q and %q", f.saw("args", 1), f.saw("prompt", 1))
	}
	if args, prompt := f.saw("args", 3), f.saw("prompt", 3); !strings.Contains(args, "--trust --mode ask ") || !strings.Contains(prompt, "It is fine.") || !strings.Contains(prompt, "no JSON object") {
		t.Errorf("the repair ran with %q and %q", args, prompt)
	}
}

func TestFailures(t *testing.T) {
	for name, test := range map[string]struct {
		spec, script string
		outcome      schemas.Outcome
		says         string
	}{
		"no event":               {"cursor", "echo boom >&2; exit 3", "", "exit code 3: boom"},
		"silence":                {"cursor", "", "", "no final answer"},
		"an empty answer":        {"cursor", cursorSays(" "), "", "no final answer"},
		"a late crash":           {"cursor", cursorSays("hi") + "kill -9 $$", "", "killed"},
		"killed after a warning": {"cursor", "echo 'MCP server: 401 Unauthorized' >&2; kill -9 $$", "", "killed"},
		"an error event":         {"cursor", prints(`{"type":"result","is_error":true,"result":"You've hit your usage limit"}`), schemas.OutcomeQuota, "usage limit"},
		"a wrong key":            {"cursor", `echo "Authentication required: $CURSOR_API_KEY" >&2; exit 1`, schemas.OutcomeMisconfigured, "cursor-agent login"},
		"an old version":         {"cursor", `echo "error: unknown option '--trust'" >&2; exit 1`, schemas.OutcomeMisconfigured, "update it"},
		"pi exits 0":             {"pi", prints(`{"type":"message_end","message":{"role":"assistant","stopReason":"error","errorMessage":"529 overloaded"}}`), schemas.OutcomeBusy, "529"},
		"pi is cut off":          {"pi", prints(`{"type":"message_end","message":{"role":"assistant","stopReason":"length","content":[{"text":"ha"}]}}`), "", "cut off"},
		"pi stops midway":        {"pi", prints(`{"type":"message_end","message":{"role":"assistant","stopReason":"toolUse","content":[{"text":"Let me see"}]}}`), "", "no final answer"},
		"claude's success":       {"claude", prints(`{"type":"result","subtype":"success","is_error":true,"result":"You've hit your session limit · resets 3pm"}`), schemas.OutcomeQuota, "resets 3pm"},
		"claude's turns":         {"claude", prints(`{"type":"result","subtype":"error_max_turns"}`), "", "error_max_turns"},
		"codex stops midway": {"codex", prints(`{"type":"item.completed","item":{"type":"agent_message","text":"Let me see"}}`,
			`{"type":"item.started","item":{"type":"command_execution","command":"ls"}}`, `{"type":"turn.completed"}`), "", "no final answer"},
		"codex stops after a search": {"codex", prints(`{"type":"item.completed","item":{"type":"agent_message","text":"Let me see"}}`,
			`{"type":"item.completed","item":{"type":"web_search","query":"q"}}`, `{"type":"turn.completed"}`), "", "no final answer"},
		"claude's notice":   {"claude", prints(`{"type":"result","subtype":"success","result":"You've hit your limit · resets 3pm"}`), schemas.OutcomeQuota, "resets 3pm"},
		"an unknown reason": {"claude", prints(`{"type":"result","subtype":"success","result":"ha","stop_reason":"model_context_window_exceeded"}`), "", "ended early"},
		"cursor edits .git": {"cursor", prints(`{"type":"tool_call","subtype":"started","tool_call":{"editToolCall":{"args":{"path":".git/config"}}}}`), schemas.OutcomePermanent, "--access full"},
		"gemini's status":   {"gemini", prints(`{"type":"result","status":"error","error":{"message":"no"}}`) + `printf '{\n  code: 404\n}\n' >&2; exit 1`, schemas.OutcomeMisconfigured, "gemini:MODEL"},
	} {
		t.Run(name, func(t *testing.T) {
			install(t, strings.Replace(test.spec, "cursor", "cursor-agent", 1), test.script)
			t.Setenv("CURSOR_API_KEY", mock.Key)
			if got := call(t, test.spec, agent.Options{}, roleworkers.Request{Prompt: "p"}); got.outcome() != test.outcome || !got.fails(test.says) {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestWhatOnlyLooksLikeAFailure(t *testing.T) {
	const answer = "401 unauthorized: the usage limit is wrong"
	for name, script := range map[string]string{
		"codex": prints(`{"type":"error","message":"Reconnecting... 1/5"}`, `{"type":"item.completed","item":{"type":"error","message":"a warning"}}`,
			`{"type":"item.completed","item":{"type":"agent_message","text":"`+answer+`"}}`) + `printf '{"type":"turn.completed","usage":{"output_tokens":9}}'`,
		"pi": prints(`{"type":"message_end","message":{"role":"assistant","stopReason":"error","errorMessage":"529"}}`,
			`{"type":"message_end","message":{"role":"assistant","stopReason":"stop","usage":{"output":9},"content":[{"text":"`+answer+`"}]}}`),
	} {
		install(t, name, script)
		if got := call(t, name, agent.Options{}, roleworkers.Request{Prompt: "p"}); got.err != nil || got.Content != answer {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestTheFirstResultIsTheAnswerEvenIfTheProgramNeverExits(t *testing.T) {
	const result = `{"type":"result","subtype":"success","result":%q,"total_cost_usd":%d,"usage":{"output_tokens":2}}`
	install(t, "claude", prints(fmt.Sprintf(result, "the answer", 1), fmt.Sprintf(result, "noted", 2))+"sleep 600")
	if got := call(t, "claude", agent.Options{}, roleworkers.Request{Prompt: "p"}); got.err != nil || got.Content != "the answer" || got.Usage.CostUSD != 2 {
		t.Errorf("got %v", got)
	}
}

type cancelOnWrite context.CancelFunc

func (cancel cancelOnWrite) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func TestAResultIsKeptIfACancelComesBeforeTheExit(t *testing.T) {
	install(t, "cursor-agent", cursorSays(`{"ok":true}`)+"echo cleaning up; sleep 300")
	h, err := agent.New("cursor", agent.Options{})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	res, err := h.Handle(ctx, &roleworkers.Request{Step: workflow.Step{Output: cancelOnWrite(cancel)}, Prompt: "judge", Schema: []byte(verdict)})
	if ctx.Err() == nil || err != nil || string(res.Meta) != `{"ok":true}` {
		t.Errorf("got %+v, %v", res, err)
	}
}

func TestTokensArePricedByKind(t *testing.T) {
	t.Setenv("RONDO_PRICES", "my-model=1000000/2000000/100000")
	for spec, script := range map[string]string{
		"codex:my-model": prints(`{"type":"item.completed","item":{"type":"agent_message","text":"hi"}}`,
			`{"type":"turn.completed","usage":{"input_tokens":13,"cached_input_tokens":10,"output_tokens":5,"reasoning_output_tokens":4}}`),
		"gemini": prints(`{"type":"message","role":"assistant","content":"hi"}`,
			`{"type":"result","status":"success","stats":{"models":{"my-model":{"input_tokens":13,"cached":10,"output_tokens":1,"total_tokens":18}}}}`),
		"cursor": prints(`{"type":"system","subtype":"init","model":"My Model"}`,
			`{"type":"result","result":"hi","usage":{"inputTokens":3,"cacheReadTokens":10,"outputTokens":5}}`),
	} {
		name, _, _ := strings.Cut(spec, ":")
		install(t, strings.Replace(name, "cursor", "cursor-agent", 1), script)
		if got := call(t, spec, agent.Options{Dir: t.TempDir()}, roleworkers.Request{Prompt: "p"}); got.Usage != (workflow.Usage{InputTokens: 13, OutputTokens: 5, CostUSD: 14}) {
			t.Errorf("%s: got %v", spec, got)
		}
	}
}

func TestCursorDoesNotStartWhereItWouldRunHooks(t *testing.T) {
	f, dir := install(t, "cursor-agent", cursorSays("hi")), t.TempDir()
	write(t, filepath.Join(dir, ".cursor/hooks.json"), `{"hooks":{}}`)
	if got := call(t, "cursor", agent.Options{Dir: dir}, roleworkers.Request{Prompt: "p"}); !got.fails("hooks.json") || f.saw("args", 1) != "" {
		t.Errorf("got %v", got)
	}
}

func TestUsageSurvivesACrash(t *testing.T) {
	const block = `{"type":"assistant","message":{"id":"%s","usage":{"input_tokens":10,"output_tokens":2}}}`
	install(t, "claude", prints(fmt.Sprintf(block, "a"), fmt.Sprintf(block, "a"), fmt.Sprintf(block, "b"))+"exit 1")
	if got := call(t, "claude", agent.Options{}, roleworkers.Request{Prompt: "p"}); got.err == nil || got.Usage != (workflow.Usage{InputTokens: 20, OutputTokens: 4}) || !strings.Contains(fmt.Sprint(got.Logs), "usage is unknown") {
		t.Errorf("got %v", got)
	}
}

func TestOptionsOfACall(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(dir, "sub/file"), "")
	write(t, filepath.Join(dir, ".claude/agents/team/a.md"), "---\r\nname: critic\r\ndescription: Use when: always\r\nmodel: haiku\r\ntools:\r\n  - Read\r\n  - Grep\r\n---\r\nBe harsh.\r\n")
	write(t, filepath.Join(dir, ".claude/agents/editor.md"), "---\ntools: Read, Edit\n---\nEdit.")
	for options, want := range map[string]string{
		`{"cwd":"sub"}`:                         "--model base --force \n" + dir + "/sub\n",
		`{"model":"haiku"}`:                     "--model small ",
		`{"model":"opus"}`:                      "--model base ",
		`{"model":"gpt-5"}`:                     "--model gpt-5 ",
		`{"model":null,"unheardOf":[1]}`:        "--model base ",
		`{"agentType":"general-purpose"}`:       "--force \n" + dir + "\n\np\n[]",
		`{"agentType":"Explore"}`:               "--mode ask ",
		`{"agentType":"editor"}`:                "--model base --disable-project-configs \n",
		`{"agentType":"critic","cwd":"sub"}`:    "--model small --mode ask --disable-project-configs \n" + dir + "/sub\n\nBe harsh.\n\np",
		`{"agentType":"critic","model":"mine"}`: "--model mine ",
		`{"agentType":"../../sub/file"}`:        "invalid unknown agentType",
		`{"disallowedTools":["write"]}`:         "--mode ask ",
		`{"disallowedTools":["WebFetch"]}`:      "permanent cursor cannot work without WebFetch",
		`{"disallowedTools":["--yolo"]}`:        `permanent "--yolo" is no tool`,
		`{"effort":"huge"}`:                     `effort "huge" is ignored`,
		`{"cwd":"nowhere"}`:                     "permanent cwd",
		`{"model":"--yolo"}`:                    `permanent "--yolo" is not`,
		`{"model":5}`:                           "must be strings",
	} {
		f := install(t, "cursor-agent", cursorSays("hi"))
		opts := agent.Options{Dir: dir, Access: agent.Full, Models: map[string]string{"haiku": "small"}}
		got := call(t, "cursor:base", opts, roleworkers.Request{Prompt: "p", Options: []byte(options)})
		all := fmt.Sprintf("%s\n%s\n%s\n%v\n%s %v", f.saw("args", 1), f.saw("dir", 1), f.saw("prompt", 1), got.Logs, got.outcome(), got.err)
		if !strings.Contains(all, want) {
			t.Errorf("%s: want %q in %q", options, want, all)
		}
	}
}

func TestARoleGetsTheChainAndTheLastError(t *testing.T) {
	f := install(t, "cursor-agent", cursorSays("fixed"))
	req := roleworkers.Request{Step: workflow.Step{LastError: "it timed out"}, Messages: chain, Schema: []byte(`{"type":"object"}`)}
	if got := call(t, "cursor", agent.Options{Prompt: "Mend it."}, req); got.err != nil || got.Content != "fixed" {
		t.Fatalf("got %v", got)
	}
	rest := f.saw("prompt", 1)
	for _, want := range []string{"add a flag", `"tests"`, "1 failed", `{"ok":false}`, "reviewer", "Mend it.", "it timed out"} {
		var ok bool
		if _, rest, ok = strings.Cut(rest, want); !ok {
			t.Fatalf("%q is missing or out of place in %q", want, f.saw("prompt", 1))
		}
	}
}

func TestExec(t *testing.T) {
	f := install(t, "mine", "echo one", "echo two")
	opts := agent.Options{Prompt: "Review."}
	if got := call(t, `exec:mine "a b" $HOME`, opts, roleworkers.Request{Messages: chain}); got.err != nil || !strings.HasPrefix(got.Content, "one") {
		t.Fatalf("got %v", got)
	}
	call(t, "exec:mine", opts, roleworkers.Request{Prompt: "its own"})
	if f.saw("args", 1) != "a b $HOME " || gjson.Get(f.saw("prompt", 1), "prompt").Str != "Review." || gjson.Get(f.saw("prompt", 2), "prompt").Str != "its own" {
		t.Errorf("ran with %q, %s and %s", f.saw("args", 1), f.saw("prompt", 1), f.saw("prompt", 2))
	}
}

func TestAWorktreeIsMadeOfTheRolesFolder(t *testing.T) {
	install(t, "cursor-agent", "echo work > made\n"+cursorSays("hi"))
	git, dir := testenv.Need(t, "git"), t.TempDir()
	for _, args := range []string{"init", "-c user.name=test -c user.email=test@localhost commit --allow-empty -m first"} {
		if out, err := exec.Command(git, append([]string{"-C", dir}, strings.Fields(args)...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	got := call(t, "cursor", agent.Options{Dir: dir}, roleworkers.Request{Prompt: "p", Options: []byte(`{"isolation":"worktree"}`)})
	if _, err := os.Stat(filepath.Join(dir, "made")); err == nil || got.Branch == "" || exec.Command(git, "-C", dir, "rev-parse", "--verify", got.Branch).Run() != nil {
		t.Errorf("on branch %q got %v", got.Branch, got)
	}
}
