package agent

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/schemas"
)

var codex = &cli{
	program: "codex",
	install: "npm install -g @openai/codex",
	login:   "run codex login, or set CODEX_API_KEY to a valid key",
	adapt:   adaptCodex,
}

// Codex's events name no model, give usage only after a turn that went well, and
// leave out a call that was refused. This part of its log has all three.
const codexLog = "codex_otel.trace_safe"

var (
	codexTools    = map[string]string{"command_execution": "shell", "file_change": "edit"}
	codexField    = regexp.MustCompile(` ([\w.]+)="?([^\s"]*)`)
	codexRejected = regexp.MustCompile(`error=(\w+) rejected: ([^;]*)`)
	codexStopped  = regexp.MustCompile(`(?i)read-only file system|operation not permitted|requires approval`)
	tomlUnsafe    = regexp.MustCompile(`[^\w/.-]`)
)

func adaptCodex(r *run) adapter {
	r.env = []string{"RUST_LOG=" + cmp.Or(os.Getenv("RUST_LOG"), "error") + "," + codexLog + "=info"}
	args := slices.Concat([]string{"exec", "--json", "--skip-git-repo-check", "-c", "approval_policy=never"}, option("-m", r.Model), codexAccess(r))
	if r.Effort != "" {
		args = append(args, "-c", "model_reasoning_effort="+strings.Replace(r.Effort, "max", "xhigh", 1))
	}
	// Codex sends its schema as strict, so one that has no strict form stays in
	// the prompt.
	if r.Format != nil && !r.schemaInPrompt {
		if strict := r.Format.Strict(); strict != "" {
			args, r.schema = append(args, "--output-schema", r.file("schema.json", strict)), ""
		}
	}
	if r.hasFallback { // Otherwise Codex waits for the network for ever.
		args = append(args, "-c", "features.unbounded_connection_retries=false")
	}
	if r.moved { // A session would go on in the folder in which it began.
		args = append(args, "--cd", r.folder())
	}
	if !r.keepSession {
		args = append(args, "--ephemeral")
	}
	c := &codexRun{run: r}
	return adapter{args: slices.Concat(args, option("resume", r.resumeID), []string{"-"}), event: c.read, stderr: c.readLog, exited: c.exited}
}

func codexAccess(r *run) (args []string) {
	// Codex reads through its shell, so it can lose commands only along with edits.
	if r.noEdits() {
		r.access = Read
	}
	if r.cannotLeaveOut("Read"); r.access != Read {
		r.cannotLeaveOut("Bash")
	}
	if r.leftOut("WebSearch") {
		args = []string{"-c", "web_search=disabled"}
	}
	if r.access == Full {
		return append(args, "-s", "danger-full-access")
	}
	// In a folder that it does not trust, Codex skips the settings and AGENTS.md.
	var untrusted []string
	for _, dir := range r.folders() {
		untrusted = append(untrusted, tomlString(dir)+`={trust_level="untrusted"}`)
	}
	var in instructions
	in.addFolders(r.folders(), "AGENTS.override.md|AGENTS.md")
	r.system = strings.TrimSpace(in.text.String() + r.system)
	// A command that a rule allows would run outside the sandbox.
	args = append(args, "--ignore-rules", "-c", "projects={"+strings.Join(untrusted, ",")+"}")
	if r.access == Read {
		return append(args, "-s", "read-only")
	}
	// For a read-only path that is missing the sandbox makes an empty file, which
	// git would show. It does not show an empty folder.
	for _, name := range settingsDirs {
		_ = os.Mkdir(filepath.Join(r.Dir, name), 0o777)
	}
	// It makes such paths in each writable folder, and leaves them if it is stopped.
	// So commands get a temporary folder of the run's own, in place of /tmp.
	r.env = append(r.env, "TMPDIR="+filepath.Dir(r.file(".keep", "")))
	readOnly := `"` + strings.Join(codexReadOnly, `"="read","`) + `"="read"`
	return append(args, "-c", "default_permissions=rondo-workspace-write",
		"-c", `permissions.rondo-workspace-write={extends=":workspace",filesystem={":slash_tmp"="read",":workspace_roots"={`+readOnly+`}}}`)
}

// Codex protects .git by itself.
var codexReadOnly = append([]string{".mcp.json"}, settingsDirs...)

// tomlString escapes more than TOML needs, as on Windows cmd.exe reads it too.
func tomlString(s string) string {
	return `"` + tomlUnsafe.ReplaceAllStringFunc(s, func(c string) string { return fmt.Sprintf(`\U%08X`, []rune(c)[0]) }) + `"`
}

type codexRun struct {
	*run
	// total is the turn's usage, which counts if the log gave none.
	total price.Tokens
}

func (r *codexRun) read(event gjson.Result) {
	switch event.Get("type").Str {
	case "thread.started":
		// Codex begins a new session where it finds none of that name.
		if r.sessionID = event.Get("thread_id").Str; r.resumeID != "" && r.sessionID != r.resumeID {
			r.abort = errSessionGone
		}
	case "item.started", "item.completed":
		r.item(event.Get("item"), event.Get("type").Str == "item.completed")
	case "error":
		// This is a failure only if the turn never completes.
		r.fault.Message = event.Get("message").Str
		r.warn(r.fault.Message)
	case "turn.failed":
		r.finished, r.fault.Message = true, cmp.Or(event.Get("error.message").Str, r.fault.Message, "the turn failed")
	case "turn.completed":
		count := func(name string) int64 { return event.Get("usage." + name).Int() }
		r.total = codexTokens(r.Model, count("input_tokens"), count("cached_input_tokens"), count("cache_write_input_tokens"), count("output_tokens"))
		r.finished, r.fault.Message = true, ""
	}
}

func (r *codexRun) item(item gjson.Result, completed bool) {
	switch kind := item.Get("type").Str; kind {
	case "agent_message":
		r.answer = item.Get("text").Str
		r.say(r.answer)
	case "error":
		r.warn(item.Get("message").Str)
	case "reasoning":
		r.RecordText(schemas.EntryReasoning, item.Get("text").Str)
	default:
		// Any other item is a tool's call, which may complete after the answer.
		id := kind + item.Get("id").Str
		if r.calls[id] == "" {
			r.use(id, cmp.Or(codexTools[kind], item.Get("tool").Str, kind), item.Get("[arguments,@this].0"))
		}
		switch status := item.Get("status").Str; {
		case status == "declined":
			r.failed(id, "declined", nil)
			r.deny(r.calls[id])
		case status != "failed" && completed:
			r.returned(id, item.Get("[aggregated_output,result].0").String())
		case status == "failed":
			problem := cmp.Or(item.Get("error.message").Str, "exit code "+item.Get("exit_code").String()+": "+item.Get("aggregated_output").Str)
			if r.failed(id, problem, nil); r.access != Full && codexStopped.MatchString(problem) {
				r.deny(r.calls[id])
			}
		}
	}
}

func (r *codexRun) readLog(line string) bool {
	if m := codexRejected.FindStringSubmatch(line); m != nil {
		r.deny(m[1] + " (" + m[2] + ")")
	}
	if !strings.Contains(line, codexLog) {
		return false
	}
	fields := map[string]string{}
	for _, m := range codexField.FindAllStringSubmatch(line, -1) {
		fields[m[1]] = m[2]
	}
	count := func(kind string) int64 {
		n, _ := strconv.ParseInt(fields[kind+"_token_count"], 10, 64)
		return n
	}
	if fields["input_token_count"] != "" && fields["event.kind"] == "response.completed" {
		r.replied(codexTokens(fields["model"], count("input"), count("cached"), count("cache_write"), count("output")))
	}
	if fields["event.name"] == "codex.sandbox_outcome" && fields["outcome"] == "denied" {
		r.deny("a command that its sandbox stopped")
	}
	return true
}

// Codex counts the cache as part of the input, and reasoning as part of the output.
func codexTokens(model string, input, cacheRead, cacheWrite, output int64) price.Tokens {
	return price.Tokens{Model: model, Input: input - cacheRead - cacheWrite, CacheRead: cacheRead, CacheWrite: cacheWrite, Output: output}
}

func (r *codexRun) exited() {
	if len(r.spent) == 0 {
		r.replied(r.total)
	}
	if r.access != Write {
		return
	}
	// Remove the empty folders, and the empty files of a sandbox that was killed.
	for _, name := range append([]string{".git", ".aws"}, codexReadOnly...) {
		path := filepath.Join(r.Dir, name)
		if info, err := os.Lstat(path); err == nil && (info.IsDir() || info.Size() == 0 && info.Mode() == 0o444) {
			_ = os.Remove(path)
		}
	}
}
