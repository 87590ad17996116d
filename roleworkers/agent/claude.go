package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/schemas"
)

var claude = &cli{
	program: "claude",
	install: "npm install -g @anthropic-ai/claude-code",
	login:   "run claude auth login, or set ANTHROPIC_API_KEY to a valid key",
	aliases: map[string]string{"haiku": "haiku", "sonnet": "sonnet", "opus": "opus", "fable": "fable"},
	adapt:   adaptClaude,
}

// This hook says yes to each permission prompt. Claude Code does not offer the
// mode bypassPermissions to root, which is the user in most containers.
const claudeApproves = `{"hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command":
	"echo '{\"hookSpecificOutput\":{\"hookEventName\":\"PermissionRequest\",\"decision\":{\"behavior\":\"allow\"}}}'"}]}]}}`

// The result lists the other denials.
var claudeDenied = regexp.MustCompile(`No such tool available|denied by your permission settings`)

func adaptClaude(r *run) adapter {
	// With a task in the background, the first result could be "I am waiting for it".
	r.env = []string{"CLAUDE_CODE_DISABLE_FILE_MENTIONS=1", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1"}
	args := slices.Concat(
		[]string{"-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"},
		option("--model", r.Model), option("--effort", r.Effort), claudeAccess(r),
		option("--add-dir", r.readable), option("--resume", r.resumeID),
	)
	if !r.keepSession {
		args = append(args, "--no-session-persistence")
	}
	if r.system != "" {
		args, r.system = append(args, "--append-system-prompt-file", r.file("system.md", r.system)), ""
	}
	// The schema can only be an argument, which on Windows cmd.exe may interpret.
	if r.Format != nil && !r.schemaInPrompt && runtime.GOOS != "windows" && len(r.Format.Schema) < 100<<10 {
		args, r.schema = append(args, "--json-schema", r.Format.Schema), ""
	}
	c := &claudeRun{run: r, replying: map[string]string{}, before: r.sessionTotal}
	return adapter{args: args, event: c.read, exited: c.endReplies}
}

func claudeAccess(r *run) []string {
	// The Workflow tool would start agents outside the thread's limits.
	denied := append([]string{"Workflow"}, r.tools.Denied...)
	if slices.Contains(denied, "Bash") {
		denied = append(denied, "PowerShell", "Monitor")
	}
	args, allowed := []string{"--disallowedTools", strings.Join(denied, ",")}, r.allowed()
	if allowed != nil {
		args = append(args, "--tools="+toolRule.ReplaceAllString(strings.Join(allowed, ","), ""))
		if !slices.ContainsFunc(allowed, isMCP) {
			args = append(args, "--strict-mcp-config")
		}
	} else {
		allowed = knownTools
	}
	switch {
	case r.access == Read:
		return slices.Concat(args, claudeRestricted(r), []string{"--permission-mode", "dontAsk"})
	case r.access == Write:
		return slices.Concat(args, claudeRestricted(r), []string{"--permission-mode", "acceptEdits"})
	case slices.ContainsFunc(allowed, toolRule.MatchString), slices.ContainsFunc(allowed, isMCP):
		// --tools cannot narrow these, so all that is not listed must be refused.
		return append(args, "--allowedTools", strings.Join(allowed, ","), "--permission-mode", "dontAsk")
	}
	return append(args, "--allowedTools", strings.Join(allowed, ","), "--permission-mode", "acceptEdits", "--settings", r.file("settings.json", claudeApproves))
}

// claudeRestricted keeps the file tools inside the folder whatever the user's
// rules allow. In that mode Claude Code reads no settings and no CLAUDE.md, so it
// is given the user's settings, and the text of each CLAUDE.md.
func claudeRestricted(r *run) []string {
	home, _ := os.UserHomeDir()
	config := cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude"))
	var in instructions
	in.add(os.DirFS(config), config, "CLAUDE.md", "rules/*.md")
	in.addFolders(r.folders(), "CLAUDE.md|AGENTS.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/*.md", ".claude/rules/*/*.md")
	r.system = in.text.String() + r.system

	settings := disk.Text(filepath.Join(config, "settings.json"))
	if !gjson.Valid(settings) {
		settings = "{}"
	}
	settings, _ = sjson.Delete(settings, "permissions.additionalDirectories")
	args := []string{"--restricted", "--settings", r.file("settings.json", settings)}
	var rules []string
	for _, name := range settingsNames {
		rules = append(rules, "Edit(**/"+name+")", "Edit(**/"+name+"/**)")
	}
	return append(args, "--disallowedTools", strings.Join(rules, ","))
}

type claudeRun struct {
	*run
	// These describe the latest reply. earlier is the text that it continues.
	id, earlier, text, stopReason, problem string
	// missed is the last structured answer, which Claude Code drops if it does
	// not fit.
	missed string
	// before is what earlier runs of the session used.
	before price.Tokens
	// replying has the ID of each reply that is under way, by its subagent's call, or by "".
	replying map[string]string
}

func (r *claudeRun) read(event gjson.Result) {
	subagent := event.Get("parent_tool_use_id").Str
	own := subagent == ""
	r.sessionID = cmp.Or(r.sessionID, event.Get("session_id").Str)
	switch event.Get("type").Str {
	case "stream_event":
		if own {
			r.streamed(event.Get("event"))
		}
	case "assistant":
		if !r.finished {
			r.assistant(event, subagent)
		}
	case "user":
		if !own { // Its own replies end with an event.
			r.endReply(subagent)
		}
		// After a reply that was cut off, Claude Code asks the model to go on.
		if own && event.Get("isSynthetic").Bool() && r.stopReason != "end_turn" {
			r.earlier, r.text = r.earlier+r.text, ""
		}
		for _, block := range event.Get("message.content").Array() {
			if id := block.Get("tool_use_id").Str; block.Get("is_error").Bool() {
				r.failed(id, textOf(block.Get("content")), claudeDenied)
			} else if id != "" {
				r.returned(id, textOf(block.Get("content")))
			}
		}
	case "system":
		if event.Get("subtype").Str == "api_retry" {
			r.warn("retrying after " + event.Get("error_status").String() + " " + event.Get("error").String())
			r.fault.RetryAfter = time.Duration(event.Get("retry_delay_ms").Int()) * time.Millisecond
		}
	case "rate_limit_event":
		if info := event.Get("rate_limit_info"); info.Get("status").Str == "rejected" && info.Get("resetsAt").Int() > 0 {
			r.fault.ResetAt = time.Unix(info.Get("resetsAt").Int(), 0)
		}
	case "result":
		r.endReplies()
		r.total(event)
		if !r.finished { // A later result answers a notice, and not the prompt.
			r.result(event)
		}
	}
}

// streamed reads the provider's own events, which alone have a reply's output
// tokens before the result.
func (r *claudeRun) streamed(event gjson.Result) {
	switch event.Get("type").Str {
	case "message_start":
		r.begin(event.Get("message"), "")
	case "message_stop":
		r.endReply("")
	case "message_delta":
		r.stopReason = event.Get("delta.stop_reason").Str
		r.count(r.id, r.spent[r.id].Model, event.Get("usage"))
	}
}

func (r *claudeRun) endReply(subagent string) {
	if id, ok := r.replying[subagent]; ok {
		delete(r.replying, subagent)
		r.Record(r.ModelCall(r.spent[id], subagent == "" && r.problem != ""))
	}
}

func (r *claudeRun) endReplies() {
	for subagent := range r.replying {
		r.endReply(subagent)
	}
}

func (r *claudeRun) begin(message gjson.Result, subagent string) {
	id, own := message.Get("id").Str, subagent == ""
	if _, begun := r.spent[id]; !begun {
		r.endReply(subagent)
		r.replying[subagent] = id
	}
	r.count(id, message.Get("model").Str, message.Get("usage"))
	if own && id != r.id {
		if r.stopReason == "end_turn" {
			r.earlier = ""
		}
		r.id, r.text, r.stopReason = id, "", ""
	}
}

func (r *claudeRun) assistant(event gjson.Result, subagent string) {
	message := event.Get("message")
	if r.begin(message, subagent); subagent == "" {
		r.problem, r.text = event.Get("error").Str, r.text+textOf(message.Get("content"))
	}
	for _, block := range message.Get("content").Array() {
		r.RecordText(schemas.EntryReasoning, block.Get("thinking").Str)
		r.say(block.Get("text").Str)
		if !strings.HasSuffix(block.Get("type").Str, "tool_use") {
			continue
		}
		r.earlier, r.text = "", ""
		r.use(block.Get("id").Str, block.Get("name").Str, block.Get("input"))
		if block.Get("name").Str == "StructuredOutput" {
			r.missed = block.Get("input").Raw
		}
	}
}

// count keeps the highest figures for a reply, since several events repeat them.
func (r *claudeRun) count(id, model string, usage gjson.Result) {
	s := r.spent[id]
	raise := func(n *int64, name string) { *n = max(*n, usage.Get(name).Int()) }
	raise(&s.Input, "input_tokens")
	raise(&s.CacheRead, "cache_read_input_tokens")
	raise(&s.CacheWrite, "cache_creation_input_tokens")
	raise(&s.Output, "output_tokens")
	s.Model = model
	r.spent[id] = s
}

// total replaces the running count. Only modelUsage includes subagents.
func (r *claudeRun) total(event gjson.Result) {
	var all price.Tokens
	for model, u := range event.Get("modelUsage").Map() {
		all.Model = model
		all.Input += u.Get("inputTokens").Int()
		all.CacheRead += u.Get("cacheReadInputTokens").Int()
		all.CacheWrite += u.Get("cacheCreationInputTokens").Int()
		all.Output += u.Get("outputTokens").Int()
	}
	all.CostUSD = event.Get("total_cost_usd").Num
	r.sessionTotal = all
	// These totals go on from those of the session, where Claude Code has kept them. Usage is this run's.
	own, was := event.Get("usage.output_tokens").Int(), r.before
	if was.Output > 0 && all.Output >= was.Output+own {
		all.Input, all.CacheRead, all.CacheWrite = max(all.Input-was.Input, 0), max(all.CacheRead-was.CacheRead, 0), max(all.CacheWrite-was.CacheWrite, 0)
		all.Output, all.CostUSD = all.Output-was.Output, max(all.CostUSD-was.CostUSD, 0)
	}
	if all.Output+own > 0 || all.CostUSD > 0 {
		r.spent = map[string]price.Tokens{"total": all}
		r.count("total", cmp.Or(all.Model, r.Model), event.Get("usage"))
	}
}

func (r *claudeRun) result(event gjson.Result) {
	r.finished = true
	for _, denial := range event.Get("permission_denials").Array() {
		r.deny(r.describe(denial.Get("tool_name").Str, denial.Get("tool_input")))
	}
	subtype, result := event.Get("subtype").Str, event.Get("result").Str
	switch structured := event.Get("structured_output"); {
	case subtype == "error_max_structured_output_retries" && r.missed != "":
		r.answer, r.abort = r.missed, errMissed
	case event.Get("is_error").Bool() || strings.HasPrefix(subtype, "error") || r.problem != "":
		r.fault.Status = int(event.Get("api_error_status").Int())
		r.fault.Message = cmp.Or(result, event.Get("errors.0").String(), subtype, "failed")
		if r.problem != "" && r.problem != "unknown" {
			r.fault.Message += " (" + r.problem + ")"
		}
	case structured.IsObject():
		r.answer = structured.Raw
	case result == "":
		r.answer = r.missed
	default:
		// The result holds only the last block of text.
		if r.answer = r.earlier + r.text; !strings.Contains(r.answer, strings.TrimSpace(result)) {
			r.answer = result
		}
		r.stopped(event.Get("stop_reason").Str)
	}
}
