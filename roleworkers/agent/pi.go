package agent

import (
	"cmp"
	_ "embed"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/roleworkers/internal/task"
	"github.com/rondo/rondo/workflow"
)

var pi = &cli{
	program: "pi",
	install: "npm install -g @earendil-works/pi-coding-agent, with Node 22.19 or newer",
	login:   "run pi and its /login, or set the provider's key",
	start:   startPi,
}

var (
	//go:embed pi_answer.mjs
	piAnswer string
	//go:embed pi_confine.mjs
	piConfine string

	// Full access leaves the user's own choice of tools.
	piTools  = map[Access]string{Read: "read,grep,find,ls", Write: "read,grep,find,ls,edit,write"}
	piDenied = regexp.MustCompile(`^(Tool \S+ not found|Access denied)`)
)

const piAnswerTool = "structured_output"

func startPi(r *run) ([]string, func(gjson.Result)) {
	args := slices.Concat([]string{"-p", "--mode", "json", "--no-session"}, option("--model", r.Model), option("--thinking", r.Effort))
	if r.system != "" {
		args, r.system = append(args, "--append-system-prompt", r.file("system.md", r.system)), ""
	}
	if r.access == Write {
		args = append(args, "-e", r.file("confine.js", piConfine))
	}
	tools := piTools[r.access]
	if r.Format != nil && !r.plain {
		r.env, r.schema = []string{"RONDO_SCHEMA_FILE=" + r.file("schema.json", r.Format.Schema)}, ""
		args = append(args, "-e", r.file("answer.js", piAnswer))
		tools += "," + piAnswerTool
	}
	if r.access != Full {
		args = append(args, "--tools", tools, "--no-mcp")
	}
	return args, (&piRun{run: r, calls: map[string]gjson.Result{}}).read
}

type piRun struct {
	*run
	calls    map[string]gjson.Result
	answered bool
	misses   int
}

func (r *piRun) read(event gjson.Result) {
	switch id, tool := event.Get("toolCallId").Str, event.Get("toolName").Str; event.Get("type").Str {
	case "message_end":
		if message := event.Get("message"); message.Get("role").Str == "assistant" {
			r.message(message)
		}
	case "compaction_end":
		r.count(event.Get("result.usage"))
	case "auto_retry_start":
		r.warn("retrying after " + event.Get("errorMessage").Str)
	case "tool_execution_start":
		r.calls[id] = event.Get("args")
		r.use(tool, r.calls[id])
	case "tool_execution_end":
		r.toolEnded(tool, r.calls[id], event)
		delete(r.calls, id)
	}
}

func (r *piRun) count(u gjson.Result) {
	r.usage = r.usage.Plus(workflow.Usage{
		InputTokens: sum(u, "input", "cacheRead", "cacheWrite"), OutputTokens: sum(u, "output"), CostUSD: u.Get("cost.total").Num,
	})
}

// message lets each reply replace the last, since Pi retries failed ones.
func (r *piRun) message(message gjson.Result) {
	said, reason := textOf(message.Get("content")), message.Get("stopReason").Str
	r.count(message.Get("usage"))
	r.say(said)
	if r.answered {
		return
	}
	r.answer, r.finished, r.fault.Message = said, reason != "toolUse", ""
	if reason == "error" || reason == "aborted" {
		r.fault.Message = cmp.Or(message.Get("errorMessage").Str, "the reply broke off")
	}
	r.stopped(reason)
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
		r.deny(tool, args)
	case tool == piAnswerTool:
		// Pi sends a miss back by itself, but would do so without end.
		if r.misses++; r.misses > task.Repairs {
			r.answer, r.abort = args.Raw, errMissed
		}
	}
}
