package agent

import (
	"cmp"
	_ "embed"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/roleworkers/internal/task"
	"github.com/rondo/rondo/schemas"
)

var pi = &cli{
	program: "pi",
	install: "npm install -g @earendil-works/pi-coding-agent, with Node 22.19 or newer",
	login:   "run pi and its /login, or set the provider's key",
	adapt:   adaptPi,
}

var (
	//go:embed pi_answer.mjs
	piAnswer string
	//go:embed pi_confine.mjs
	piConfine string

	piTools = map[string][]string{
		"Read": {"read"}, "Grep": {"grep"}, "Glob": {"find", "ls"}, "Edit": {"edit"}, "Write": {"write"}, "Bash": {"bash"}, "PowerShell": {"powershell"},
	}
	piDenied = regexp.MustCompile(`^(Tool \S+ not found|Access denied)`)
)

const piAnswerTool = "structured_output"

func adaptPi(r *run) adapter {
	allowed, denied := r.toolsAs(piTools)
	if slices.Contains(denied, "bash") {
		denied = append(denied, "powershell")
	}
	args := slices.Concat([]string{"-p", "--mode", "json"}, piSession(r),
		option("--model", r.Model), option("--thinking", r.Effort), option("--exclude-tools", strings.Join(denied, ",")))
	if r.system != "" {
		args, r.system = append(args, "--append-system-prompt", r.file("system.md", r.system)), ""
	}
	if r.access != Full {
		args = append(args, "--no-approve")
	}
	if r.access == Write {
		r.env = append(r.env, "RONDO_SETTINGS_NAMES="+strings.Join(settingsNames, " "))
		args = append(args, "-e", r.file("confine.js", piConfine))
	}
	if r.Format != nil && !r.schemaInPrompt {
		r.env, r.schema = append(r.env, "RONDO_SCHEMA_FILE="+r.file("schema.json", r.Format.Schema)), ""
		args, allowed = append(args, "-e", r.file("answer.js", piAnswer)), append(allowed, piAnswerTool)
	}
	switch {
	case r.allowed() == nil: // The user's own choice of tools stands.
	case allowed == nil:
		args = append(args, "--no-tools")
	case slices.ContainsFunc(allowed, isMCP):
		args = append(args, "--tools", strings.Join(allowed, ","))
	default:
		args = append(args, "--tools", strings.Join(allowed, ","), "--no-mcp")
	}
	p := &piRun{run: r}
	return adapter{args: args, event: p.read, exited: func() { r.answer = cmp.Or(p.structured, r.answer) }}
}

func piSession(r *run) []string {
	switch {
	case !r.keepSession:
		return []string{"--no-session"}
	case r.moved: // A session would go on in the folder in which it began.
		return []string{"--fork", r.resumeID}
	}
	return option("--session", r.resumeID)
}

type piRun struct {
	*run
	// offered is the latest structured answer, and structured the one that Pi took.
	offered, structured string
	model               string
	replies, misses     int
}

func (r *piRun) read(event gjson.Result) {
	message := event.Get("message")
	switch id, tool := event.Get("toolCallId").Str, event.Get("toolName").Str; event.Get("type").Str {
	case "session":
		r.sessionID = event.Get("id").Str
	case "message_start":
		r.model, r.finished = cmp.Or(message.Get("model").Str, r.model), r.structured != ""
	case "message_update":
		r.count(event.Get("usage"))
	case "message_end":
		if message.Get("role").Str == "assistant" {
			r.message(message)
		}
	case "compaction_end":
		r.count(event.Get("result.usage"))
		r.replies++
	case "auto_retry_start":
		r.warn("retrying after " + event.Get("errorMessage").Str)
	case "tool_execution_start":
		r.use(id, tool, event.Get("args"))
		if tool == piAnswerTool {
			r.offered = event.Get("args").Raw
		}
	case "tool_execution_end":
		r.toolEnded(id, tool, event)
	case "agent_settled":
		r.finished = true
	}
}

// count sets the usage of the reply that is under way.
func (r *piRun) count(u gjson.Result) {
	r.spent[strconv.Itoa(r.replies)] = price.Tokens{
		Model: cmp.Or(r.model, r.Model), CostUSD: u.Get("cost.total").Num,
		Input: u.Get("input").Int(), CacheRead: u.Get("cacheRead").Int(), CacheWrite: u.Get("cacheWrite").Int(), Output: u.Get("output").Int(),
	}
}

// message lets each reply replace the last, since Pi retries failed ones.
func (r *piRun) message(message gjson.Result) {
	said, reason := textOf(message.Get("content")), message.Get("stopReason").Str
	r.model = cmp.Or(message.Get("model").Str, r.model)
	r.count(message.Get("usage"))
	for _, thought := range message.Get("content.#.thinking").Array() {
		r.RecordText(schemas.EntryReasoning, thought.Str)
	}
	r.say(said)
	r.Record(r.ModelCall(r.spent[strconv.Itoa(r.replies)], reason == "error" || reason == "aborted"))
	r.replies++
	if r.structured != "" {
		return
	}
	r.answer, r.finished, r.fault.Message = said, reason == "stop", ""
	switch reason {
	case "toolUse":
	case "error", "aborted":
		r.fault.Message = cmp.Or(message.Get("errorMessage").Str, "the reply broke off")
	default:
		r.stopped(reason)
	}
}

func (r *piRun) toolEnded(id, tool string, event gjson.Result) {
	failed := event.Get("isError").Bool()
	if failed {
		r.failed(id, textOf(event.Get("result.content")), piDenied)
	} else {
		r.returned(id, textOf(event.Get("result.content")))
	}
	switch {
	case tool != piAnswerTool || r.Format == nil:
	case !failed:
		r.structured, r.finished = cmp.Or(event.Get("result.details").Raw, r.offered), true
	case r.misses == task.Repairs:
		// Pi sends a miss back by itself, but would do so without end.
		r.answer, r.abort = r.offered, errMissed
	default:
		r.misses++
	}
}
