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
	args := slices.Concat([]string{"-p", "--mode", "json", "--no-session"},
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
	return adapter{args: args, event: (&piRun{run: r, calls: map[string]gjson.Result{}}).read}
}

type piRun struct {
	*run
	calls           map[string]gjson.Result
	model           string
	answered        bool
	replies, misses int
}

func (r *piRun) read(event gjson.Result) {
	message := event.Get("message")
	switch id, tool := event.Get("toolCallId").Str, event.Get("toolName").Str; event.Get("type").Str {
	case "message_start":
		r.model, r.finished = cmp.Or(message.Get("model").Str, r.model), r.answered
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
		r.calls[id] = event.Get("args")
		r.use(tool, r.calls[id])
	case "tool_execution_end":
		r.toolEnded(tool, r.calls[id], event)
		delete(r.calls, id)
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
	r.replies++
	r.say(said)
	if r.answered {
		return
	}
	r.answer, r.finished, r.fault.Message = said, reason == "stop", ""
	switch reason {
	case "toolUse":
		r.answer = ""
	case "error", "aborted":
		r.fault.Message = cmp.Or(message.Get("errorMessage").Str, "the reply broke off")
	default:
		r.stopped(reason)
	}
}

func (r *piRun) toolEnded(tool string, args, event gjson.Result) {
	if !event.Get("isError").Bool() {
		if details := event.Get("result.details"); tool == piAnswerTool && r.Format != nil {
			r.answer, r.answered, r.finished = cmp.Or(details.Raw, args.Raw), true, true
		}
		return
	}
	problem := textOf(event.Get("result.content"))
	r.warn(problem)
	switch {
	case piDenied.MatchString(problem):
		r.deny(tool, args, tool == "edit" || tool == "write")
	case tool == piAnswerTool:
		// Pi sends a miss back by itself, but would do so without end.
		if r.misses++; r.misses > task.Repairs {
			r.answer, r.abort = args.Raw, errMissed
		}
	}
}
