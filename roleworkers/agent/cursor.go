package agent

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/workflow"
)

var cursor = &cli{
	program: "cursor-agent",
	install: "see https://cursor.com/cli",
	login:   "run cursor-agent login, or set CURSOR_API_KEY to a valid key",
	adapt:   adaptCursor,
}

// Without --force, a command that the user has not allowed is rejected.
var cursorAccess = map[Access][]string{Read: {"--mode", "ask", "--disable-project-configs"}, Write: {"--disable-project-configs"}, Full: {"--force"}}

func adaptCursor(r *run) adapter {
	switch {
	case r.noEdits():
		r.access = Read
	case r.leftOut("Bash") && r.access == Full:
		r.access = Write
	}
	r.cannotLeaveOut("Read")
	if r.access == Full {
		r.cannotLeaveOut(webTools...)
	} else {
		// No flag keeps Cursor from running a folder's hooks, or Claude Code's.
		for path, data := range r.folderFiles(".cursor/hooks.json", ".claude/settings.json", ".claude/settings.local.json") {
			if strings.Contains(data, "hooks") || gjson.Get(data, "hooks").Exists() {
				r.abort = workflow.Misconfigured(fmt.Errorf("cursor would run the hooks in %s: remove them, use another agent, or use --access full", path))
			}
		}
	}
	args := slices.Concat([]string{"-p", "--output-format", "stream-json", "--trust"}, option("--model", r.Model), option("--resume", r.resumeID), cursorAccess[r.access])
	return adapter{args: args, event: (&cursorRun{run: r, model: r.Model}).read}
}

type cursorRun struct {
	*run
	model string
	spoke bool
}

func (r *cursorRun) read(event gjson.Result) {
	switch event.Get("type").Str {
	case "system":
		r.sessionID = event.Get("session_id").Str
		r.model = cmp.Or(r.model, strings.ReplaceAll(strings.ToLower(event.Get("model").Str), " ", "-"))
	case "assistant":
		said := textOf(event.Get("message.content"))
		r.answer, r.spoke = r.answer+said, true
		r.say(said)
	case "tool_call":
		for key, call := range event.Get("tool_call").Map() {
			if tool, ok := strings.CutSuffix(key, "ToolCall"); ok || key == "function" {
				r.toolCall(event.Get("call_id").Str, tool, call, event.Get("subtype").Str == "started")
			}
		}
	case "result":
		count := func(name string) int64 { return event.Get("usage." + name).Int() }
		r.replied(price.Tokens{
			Model: r.model,
			Input: count("inputTokens") + count("input_tokens"), Output: count("outputTokens") + count("output_tokens"),
			CacheRead: count("cacheReadTokens"), CacheWrite: count("cacheWriteTokens"),
		})
		// The result joins all that was said, before tools too.
		if r.finished = true; !r.spoke {
			r.answer = event.Get("result").Str
		}
		if event.Get("is_error").Bool() || strings.HasPrefix(event.Get("subtype").Str, "error") {
			r.answer, r.fault.Message = "", cmp.Or(event.Get("result").Str, event.Get("error").String(), "failed")
		}
	}
}

func (r *cursorRun) toolCall(id, tool string, call gjson.Result, started bool) {
	path := call.Get("args.path").Str
	if started {
		r.use(id, tool, call.Get("args"))
	} else {
		r.returned(id, call.Get("result").String())
	}
	if filepath.IsAbs(path) {
		path, _ = filepath.Rel(r.folder(), path)
	}
	switch {
	case call.Get("result.rejected").Exists():
		r.deny(r.describe(tool, call.Get("result.rejected")))
	case editTool.MatchString(tool) && r.access == Write && touchesSettings(path):
		// Cursor has no flag that forbids this, so the edit may have been made.
		r.abort = workflow.Permanent(fmt.Errorf("cursor was stopped for changing %s, which needs --access full: check that file", path))
	}
}
