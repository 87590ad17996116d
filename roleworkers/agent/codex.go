package agent

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/workflow"
)

var codex = &cli{
	program: "codex",
	install: "npm install -g @openai/codex",
	login:   "run codex login, or set CODEX_API_KEY to a valid key",
	start:   startCodex,
	stderr: func(r *run, end string) {
		for _, m := range codexRejected.FindAllStringSubmatch(end, -1) {
			r.deny(m[1], gjson.Result{Type: gjson.String, Str: "(" + m[2] + ")"})
		}
	},
}

// A call that Codex rejects makes no event.
var codexRejected = regexp.MustCompile(`error=(\w+) rejected: ([^;\n]*)`)

var codexSandbox = map[Access]string{Read: "read-only", Write: "workspace-write", Full: "danger-full-access"}

func startCodex(r *run) ([]string, func(gjson.Result)) {
	args := slices.Concat(
		[]string{"exec", "--json", "--skip-git-repo-check", "--ephemeral", "-s", codexSandbox[r.access], "-c", "approval_policy=never"},
		option("-m", r.Model),
	)
	if effort := r.Effort; effort != "" {
		if effort == "max" {
			effort = "xhigh"
		}
		args = append(args, "-c", "model_reasoning_effort="+effort)
	}
	// Codex sends its schema as strict, so one that has no strict form stays in
	// the prompt.
	if r.Format != nil && !r.plain {
		if strict := r.Format.Strict(); strict != "" {
			args, r.schema = append(args, "--output-schema", r.file("schema.json", strict)), ""
		}
	}
	return append(args, "-"), r.readCodex
}

func (r *run) readCodex(event gjson.Result) {
	item := event.Get("item")
	switch event.Get("type").Str + " " + item.Get("type").Str {
	case "item.completed agent_message":
		r.answer = item.Get("text").Str
		r.say(r.answer)
	case "item.started command_execution":
		// What was said before a tool is not the final answer.
		r.answer = ""
		r.use("shell", item)
	case "item.completed command_execution":
		switch item.Get("status").Str {
		case "declined":
			r.deny("shell", item)
		case "failed":
			r.warn("exit code " + item.Get("exit_code").String() + ": " + item.Get("aggregated_output").Str)
		}
	case "item.completed file_change":
		r.answer = ""
		r.use("edit", item.Get("changes.#.path"))
	case "item.started mcp_tool_call":
		r.use(item.Get("tool").Str, item.Get("arguments"))
	case "item.completed web_search":
		r.use("search", item)
	case "item.completed error":
		r.warn(item.Get("message").Str)
	case "error ":
		// This is a failure only if the turn never completes.
		r.fault.Message = event.Get("message").Str
		r.warn(r.fault.Message)
	case "turn.failed ":
		r.fault.Message = cmp.Or(event.Get("error.message").Str, r.fault.Message, "the turn failed")
	case "turn.completed ":
		usage := event.Get("usage")
		r.usage = r.usage.Plus(workflow.Usage{InputTokens: sum(usage, "input_tokens"), OutputTokens: sum(usage, "output_tokens")})
		r.finished, r.fault.Message = true, ""
	}
}
