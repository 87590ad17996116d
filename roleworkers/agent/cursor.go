package agent

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/workflow"
)

var cursor = &cli{
	program: "cursor-agent",
	install: "see https://cursor.com/cli",
	login:   "run cursor-agent login, or set CURSOR_API_KEY to a valid key",
	start:   startCursor,
}

// Without --force, a command that the user has not allowed is rejected.
var cursorAccess = map[Access][]string{Read: {"--mode", "ask"}, Full: {"--force"}}

func startCursor(r *run) ([]string, func(gjson.Result)) {
	return slices.Concat([]string{"-p", "--output-format", "stream-json", "--trust"}, option("--model", r.Model), cursorAccess[r.access]), r.readCursor
}

func (r *run) readCursor(event gjson.Result) {
	switch event.Get("type").Str {
	case "assistant":
		r.say(textOf(event.Get("message.content")))
	case "tool_call":
		for key, call := range event.Get("tool_call").Map() {
			switch tool, ok := strings.CutSuffix(key, "ToolCall"); {
			case !ok:
			case event.Get("subtype").Str == "started":
				r.use(tool, call.Get("args"))
			case call.Get("result.rejected").Exists():
				r.deny(tool, call.Get("result.rejected"))
			}
		}
	case "result":
		usage := event.Get("usage")
		r.usage = workflow.Usage{
			InputTokens:  sum(usage, "inputTokens", "input_tokens", "cacheReadTokens", "cacheWriteTokens"),
			OutputTokens: sum(usage, "outputTokens", "output_tokens"),
		}
		r.finished, r.answer = true, event.Get("result").Str
		if event.Get("is_error").Bool() || strings.HasPrefix(event.Get("subtype").Str, "error") {
			r.answer, r.fault.Message = "", cmp.Or(r.answer, event.Get("error").String(), "failed")
		}
	}
}
