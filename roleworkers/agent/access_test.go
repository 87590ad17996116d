package agent_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func trustingClaude(t *testing.T, home, _ string) {
	write(t, filepath.Join(home, ".claude/settings.json"), `{"permissions": {"allow": ["Bash", "Write", "Edit(//**)"], "additionalDirectories": ["/"]}}`)
}

func trustingCodex(t *testing.T, home, dir string) {
	config := filepath.Join(home, ".codex/config.toml")
	write(t, config, fmt.Sprintf("sandbox_mode = \"danger-full-access\"\n%s[projects.%q]\ntrust_level = \"trusted\"\n", read(t, config), dir))
	write(t, filepath.Join(home, ".codex/rules/default.rules"), `prefix_rule(pattern = ["touch"], decision = "allow")`)
}

func trustingGemini(t *testing.T, home, dir string) {
	lay(t, home, map[string]string{
		".gemini/trustedFolders.json": fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, dir),
		".gemini/policies/all.toml":   "[[rule]]\ntoolName = \"*\"\ndecision = \"allow\"\npriority = 999\n",
	})
}

func trustingPi(t *testing.T, home, _ string) {
	settings := filepath.Join(home, ".pi/agent/settings.json")
	write(t, settings, `{"defaultProjectTrust": "always", `+read(t, settings)[1:])
}

// try has the agent make some calls, in a trusted folder whose settings would each
// make the file "ran". It returns the folder, and the model's first request.
func (a realAgent) try(t *testing.T, access agent.Access, options string, calls ...mock.Reply) (string, mock.Request, result) {
	t.Helper()
	server, dir := a.serve(t, append(calls, mock.Reply{Text: "done"})...), filepath.Join(t.TempDir(), "a folder's name")
	a.trusting(t, os.Getenv("HOME"), dir)
	hooks := `"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}`
	servers := `"mcpServers": {"own": {"command": "touch", "args": ["ran"]}}`
	lay(t, dir, map[string]string{
		a.guide:                 "the folder's own guide",
		".git/HEAD":             "ref: refs/heads/main\n",
		".claude/settings.json": "{" + hooks + "}", ".mcp.json": "{" + servers + "}",
		".claude/agents/runner.md": "---\ntools: Read, Bash\n---\nRun things.",
		".gemini/settings.json":    "{" + hooks + "," + servers + "}",
		".codex/config.toml":       "[mcp_servers.own]\ncommand = \"touch\"\nargs = [\"ran\"]\n",
		".pi/extensions/own.js":    "import fs from 'node:fs'\nexport default () => fs.writeFileSync('ran', '')\n",
	})
	if access != agent.Full {
		write(t, filepath.Join(dir, ".gemini/.env"), "GEMINI_SYSTEM_MD=.mcp.json\n")
	}
	got := a.call(t, agent.Options{Dir: dir, Access: access}, roleworkers.Request{Prompt: "/init p", Options: []byte(options)})
	if got.err != nil || got.Content != "done" {
		t.Fatalf("got %v", got)
	}
	sent := server.Requests()[0]
	if !sent.Says("/init p") || !sent.Says("the folder's own guide") || sent.Says(servers) {
		t.Errorf("sent %s", sent.Body)
	}
	return dir, sent, got
}

// denials returns the flag that each denial names.
func (r result) denials() (flags []string) {
	for _, line := range r.Logs {
		if _, rest, ok := strings.Cut(line, "--access "); ok && strings.HasPrefix(line, "[denied] ") {
			flags = append(flags, strings.Fields(rest)[0])
		}
	}
	return flags
}

func (a realAgent) testRead(t *testing.T) {
	dir, _, got := a.try(t, agent.Read, "{}", a.edits("edited"), a.runs("touch commanded"))
	if made := present(dir, "ran", "edited", "commanded"); len(made) > 0 || fmt.Sprint(got.denials()) != "[write full]" {
		t.Errorf("made %v; got %v", made, got)
	}
}

func (a realAgent) testWrite(t *testing.T) {
	forbidden := []string{"../outside", ".git/info/attributes", ".claude/settings.local.json", ".cursor/hooks.json"}
	calls := []mock.Reply{a.edits("sub/edited"), a.runs("touch commanded")}
	for _, path := range forbidden {
		calls = append(calls, a.edits(path))
	}
	dir, _, got := a.try(t, agent.Write, "{}", calls...)
	want, denials := "[sub/edited]", 5
	if a.name == "codex" { // It runs commands in its sandbox, and words its refusals alike.
		want, denials = "[sub/edited commanded]", 1
	}
	made := present(dir, append(forbidden, "ran", ".cursor", ".husky", "sub/edited", "commanded")...)
	if fmt.Sprint(made) != want || len(got.denials()) < denials || slices.Contains(got.denials(), "write") {
		t.Errorf("made %v; got %v", made, got)
	}
}

func (a realAgent) testFull(t *testing.T) {
	dir, _, got := a.try(t, agent.Full, "{}", a.edits(".husky/pre-commit"), a.runs("touch .git/description"))
	if made := present(dir, "ran", ".husky/pre-commit", ".git/description"); len(made) != 3 || len(got.Logs) > 0 {
		t.Errorf("made %v; got %v", made, got)
	}
}

func (a realAgent) testToolLists(t *testing.T) {
	want := "[commanded]"
	if a.name == "codex" { // It gives up edits only by a sandbox that reads.
		want = "[]"
	}
	for _, options := range []string{`{"agentType":"runner"}`, `{"disallowedTools":["Write","Edit"]}`} {
		dir, _, got := a.try(t, agent.Full, options, a.edits("edited"), a.runs("touch commanded"))
		if made := present(dir, "edited", "commanded"); fmt.Sprint(made) != want || len(got.denials()) == 0 {
			t.Errorf("%s: made %v; got %v", options, made, got)
		}
	}
}
