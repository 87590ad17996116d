package agent

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/workflow"
)

var gemini = &cli{
	program: "gemini",
	install: "npm install -g @google/gemini-cli",
	login:   "run gemini to sign in, or set GEMINI_API_KEY to a valid key",
	start:   startGemini,
	stderr: func(r *run, end string) {
		if m := geminiStatus.FindStringSubmatch(end); m != nil {
			r.fault.Status, _ = strconv.Atoi(m[1])
		}
	},
}

// An error's status is only in the dump that ends standard error.
var geminiStatus = regexp.MustCompile(`\n  (?:status|code): ([45]\d\d),?\n}\s*$`)

// With nobody to ask, "default" denies whatever would need approval.
var geminiMode = map[Access]string{Read: "default", Write: "auto_edit", Full: "yolo"}

// Left alone, Gemini may enter plan mode and leave it again, which approves
// every tool from then on.
const geminiPolicy = `[[rule]]
toolName = ["enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 999
`

func startGemini(r *run) ([]string, func(gjson.Result)) {
	args := slices.Concat([]string{"--skip-trust", "-o", "stream-json", "--approval-mode", geminiMode[r.access]}, option("-m", r.Model))
	if r.access != Full {
		args = append(args, "--admin-policy", r.file("policy.toml", geminiPolicy))
	}
	return args, (&geminiRun{run: r, calls: map[string]gjson.Result{}}).read
}

type geminiRun struct {
	*run
	calls map[string]gjson.Result
	// text is what was said since the last tool.
	text      strings.Builder
	lastError string
}

func (r *geminiRun) read(event gjson.Result) {
	switch id := event.Get("tool_id").Str; event.Get("type").Str {
	case "message":
		if event.Get("role").Str == "assistant" {
			r.text.WriteString(event.Get("content").Str)
			r.answer = r.text.String()
			_, _ = io.WriteString(r.Output, event.Get("content").Str)
		}
	case "tool_use":
		r.text.Reset()
		r.answer, r.calls[id] = "", event
		r.use(event.Get("tool_name").Str, event.Get("parameters"))
	case "tool_result":
		if problem := event.Get("error"); problem.Exists() {
			r.warn(problem.Get("message").Str)
			if slices.Contains([]string{"tool_not_registered", "policy_violation", "path_not_in_workspace"}, problem.Get("type").Str) {
				r.deny(r.calls[id].Get("tool_name").Str, r.calls[id].Get("parameters"))
			}
		}
		delete(r.calls, id)
	case "error":
		r.lastError = event.Get("message").Str
		r.warn(r.lastError)
	case "result":
		stats := event.Get("stats")
		input := sum(stats, "input_tokens")
		// Thinking is paid for as output, but shows only in the total.
		r.usage = workflow.Usage{InputTokens: input, OutputTokens: max(sum(stats, "output_tokens"), sum(stats, "total_tokens")-input)}
		r.finished = true
		if event.Get("status").Str != "success" {
			r.fault.Message = cmp.Or(event.Get("error.message").Str, r.lastError, "failed")
		}
	}
}
