package agent

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/workflow"
)

var claude = &cli{
	program: "claude",
	install: "npm install -g @anthropic-ai/claude-code",
	login:   "run claude auth login, or set ANTHROPIC_API_KEY to a valid key",
	aliases: map[string]string{"haiku": "haiku", "sonnet": "sonnet", "opus": "opus", "fable": "fable"},
	start:   startClaude,
}

// Claude Code's own Workflow tool would start agents outside the thread's limits.
var claudeAccess = map[Access][]string{
	Read:  {"--permission-mode", "dontAsk", "--disallowedTools", "Workflow,Edit,Write,NotebookEdit"},
	Write: {"--permission-mode", "acceptEdits", "--disallowedTools", "Workflow"},
	// Claude Code refuses bypassPermissions to root, which most containers are.
	Full: {"--permission-mode", "acceptEdits", "--disallowedTools", "Workflow",
		"--allowedTools", "Bash,PowerShell,Read,Edit,Write,NotebookEdit,WebFetch,WebSearch"},
}

func startClaude(r *run) ([]string, func(gjson.Result)) {
	args := slices.Concat(
		[]string{"-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"},
		option("--model", r.Model), option("--effort", r.Effort), claudeAccess[r.access],
	)
	if r.system != "" {
		args, r.system = append(args, "--append-system-prompt-file", r.file("system.md", r.system)), ""
	}
	if r.Format != nil && !r.plain && fitsArgv(r.Format.Schema) {
		args, r.schema = append(args, "--json-schema", r.Format.Schema), ""
	}
	return args, (&claudeRun{run: r, calls: map[string]gjson.Result{}}).read
}

// fitsArgv is for the schema, which Claude Code takes only as an argument. On
// Windows the program may be a batch file, whose arguments cmd.exe interprets.
func fitsArgv(s string) bool { return runtime.GOOS != "windows" && len(s) < 100<<10 }

type claudeRun struct {
	*run
	calls       map[string]gjson.Result
	lastMessage string
	lastError   string
	// missed is the last structured answer, which Claude Code drops if it does
	// not fit.
	missed string
}

func (r *claudeRun) read(event gjson.Result) {
	switch event.Get("type").Str {
	case "assistant":
		r.assistant(event)
	case "user":
		for _, block := range event.Get("message.content").Array() {
			id := block.Get("tool_use_id").Str
			if call, problem := r.calls[id], textOf(block.Get("content")); block.Get("is_error").Bool() {
				r.warn(problem)
				if strings.Contains(problem, "No such tool available") {
					r.deny(call.Get("name").Str, call.Get("input"))
				}
			}
			delete(r.calls, id)
		}
	case "system":
		if event.Get("subtype").Str == "api_retry" {
			r.warn("retrying after " + event.Get("error_status").String() + " " + event.Get("error").String())
			r.fault.RetryAfter = time.Duration(event.Get("retry_delay_ms").Int()) * time.Millisecond
		}
	case "result":
		r.result(event)
	}
}

func (r *claudeRun) assistant(event gjson.Result) {
	message := event.Get("message")
	// Each block is an event that repeats its message's usage. The sum stands only
	// if the run is stopped before its result.
	if id := message.Get("id").Str; id != r.lastMessage {
		r.lastMessage, r.usage = id, r.usage.Plus(claudeUsage(message.Get("usage")))
	}
	r.lastError = event.Get("error").Str
	for _, block := range message.Get("content").Array() {
		r.say(block.Get("text").Str)
		if block.Get("type").Str == "tool_use" {
			r.calls[block.Get("id").Str] = block
			r.use(block.Get("name").Str, block.Get("input"))
			if block.Get("name").Str == "StructuredOutput" {
				r.missed = block.Get("input").Raw
			}
		}
	}
}

func (r *claudeRun) result(event gjson.Result) {
	r.finished, r.usage = true, claudeUsage(event.Get("usage"))
	// Only this table counts subagents.
	var all workflow.Usage
	for _, u := range event.Get("modelUsage").Map() {
		all.InputTokens += sum(u, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
		all.OutputTokens += sum(u, "outputTokens")
	}
	if all.OutputTokens > r.usage.OutputTokens {
		r.usage = all
	}
	r.usage.CostUSD = event.Get("total_cost_usd").Num
	for _, denial := range event.Get("permission_denials").Array() {
		r.deny(denial.Get("tool_name").Str, denial.Get("tool_input"))
	}

	subtype, result := event.Get("subtype").Str, event.Get("result").Str
	switch structured := event.Get("structured_output"); {
	case subtype == "error_max_structured_output_retries" && r.missed != "":
		r.answer, r.abort = r.missed, errMissed
	case event.Get("is_error").Bool() || strings.HasPrefix(subtype, "error"):
		r.fault.Status = int(event.Get("api_error_status").Int())
		r.fault.Message = cmp.Or(result, event.Get("errors.0").String(), subtype, "failed")
		if r.lastError != "" && r.lastError != "unknown" {
			r.fault.Message += " (" + r.lastError + ")"
		}
	case strings.HasPrefix(r.Prompt, "/") && r.usage.IsZero():
		r.fault.Message = "took the prompt for one of its own commands, and said: " + result
	case structured.IsObject():
		r.answer = structured.Raw
	default:
		r.answer = cmp.Or(result, r.missed)
		r.stopped(event.Get("stop_reason").Str)
	}
}

func claudeUsage(u gjson.Result) workflow.Usage {
	return workflow.Usage{
		InputTokens:  sum(u, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
		OutputTokens: sum(u, "output_tokens"),
	}
}
