package agent

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/textfile"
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
		refuseHooks(r)
	}
	args := slices.Concat([]string{"-p", "--output-format", "stream-json", "--trust"}, option("--model", r.Model), cursorAccess[r.access])
	return adapter{args: args, event: (&cursorRun{run: r, model: r.Model}).read}
}

// refuseHooks fails the call in a folder with hooks, as no flag keeps Cursor from
// running them. It runs Claude Code's too.
func refuseHooks(r *run) {
	home, _ := os.UserHomeDir()
	for _, dir := range slices.DeleteFunc(r.folders(), func(dir string) bool { return dir == home }) {
		for _, name := range []string{".cursor/hooks.json", ".claude/settings.json", ".claude/settings.local.json"} {
			path := filepath.Join(dir, name)
			if data, _ := textfile.Read(path, maxInstructionFile); strings.Contains(data, "hooks") || gjson.Get(data, "hooks").Exists() {
				r.abort = workflow.Misconfigured(fmt.Errorf("cursor would run the hooks in %s: remove them, use another agent, or use --access full", path))
			}
		}
	}
}

type cursorRun struct {
	*run
	model string
	spoke bool
}

func (r *cursorRun) read(event gjson.Result) {
	switch event.Get("type").Str {
	case "system":
		r.model = cmp.Or(r.model, strings.ReplaceAll(strings.ToLower(event.Get("model").Str), " ", "-"))
	case "assistant":
		said := textOf(event.Get("message.content"))
		r.answer, r.spoke = r.answer+said, true
		r.say(said)
	case "tool_call":
		for key, call := range event.Get("tool_call").Map() {
			if tool, ok := strings.CutSuffix(key, "ToolCall"); ok || key == "function" {
				r.toolCall(tool, call, event.Get("subtype").Str == "started")
			}
		}
	case "result":
		count := func(name string) int64 { return event.Get("usage." + name).Int() }
		r.add(price.Tokens{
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

func (r *cursorRun) toolCall(tool string, call gjson.Result, started bool) {
	edit, path := tool == "edit" || tool == "write" || tool == "delete", call.Get("args.path").Str
	if started {
		r.answer = ""
		r.use(tool, call.Get("args"))
	}
	if dirs := r.folders(); filepath.IsAbs(path) {
		path, _ = filepath.Rel(dirs[len(dirs)-1], path)
	}
	switch {
	case call.Get("result.rejected").Exists():
		r.deny(tool, call.Get("result.rejected"), edit)
	case edit && r.access == Write && touchesSettings(path):
		// Cursor has no flag that forbids this, so the edit may have been made.
		r.abort = workflow.Permanent(fmt.Errorf("cursor was stopped for changing %s, which needs --access full: check that file", path))
	}
}
