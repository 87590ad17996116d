package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/tui"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const (
	// maxResult bounds a whole encoded result, with its text and its structured
	// content. Clients refuse or cut one of some 10,000 to 25,000 tokens.
	maxResult    = 32_000
	maxLine      = 400 // bytes of a line of log or progress
	maxLogs      = 10
	maxQuestions = 5
)

// fit returns the fullest result of build that is within maxResult. Build cuts each
// text of unknown length to room, or to a fraction of it. Escapes can make a text
// six times as long, so only the encoded result tells.
func fit(build func(room int) *sdk.CallToolResult) *sdk.CallToolResult {
	for room := maxResult / 2; ; room = room * 7 / 8 {
		res := build(room)
		if encoded, _ := json.Marshal(res); len(encoded) <= maxResult || room < 100 {
			return res
		}
	}
}

// An outcome is a thread for a model. Its fields are named as in "rondo show --json".
// It holds all that the text does, because some clients show only one of the two.
type outcome struct {
	ID       string         `json:"id"`
	Workflow string         `json:"workflow"`
	Kind     schemas.Kind   `json:"kind"`
	Status   schemas.Status `json:"status"`
	Reason   schemas.Reason `json:"reason"`
	Error    string         `json:"error"`
	// Result is the beginning of the result's text if Truncated is set.
	Result    any             `json:"result"`
	Truncated bool            `json:"truncated,omitempty"`
	Output    json.RawMessage `json:"output,omitempty"`
	Usage     workflow.Usage  `json:"usage"`
	Logs      []string        `json:"logs,omitempty"`
	Waiting   []question      `json:"waiting,omitempty"`
	// Ending is how "rondo run" would end, and Next what the model should do.
	Ending string `json:"ending"`
	Next   string `json:"next,omitempty"`
}

// A question is a step that waits for a person, or for an Event.
type question struct {
	// Thread is set for a step of a child, to which the answer or the event must go.
	Thread string          `json:"thread,omitempty"`
	Event  string          `json:"event,omitempty"`
	Step   int             `json:"step"`
	Prompt string          `json:"prompt"`
	Schema json.RawMessage `json:"schema,omitempty"`
}

func result(message string, structured any) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: message}}, StructuredContent: structured}
}

func errorResult(err error) *sdk.CallToolResult {
	res := result(text.Ends(err.Error(), maxResult/8), nil)
	res.IsError = true
	return res
}

// report is the result of a call that was to take a thread to its end.
func report(t *client.Thread) *sdk.CallToolResult {
	return fit(func(room int) *sdk.CallToolResult { return reportIn(t, room) })
}

func reportIn(t *client.Thread, room int) *sdk.CallToolResult {
	o := outcomeOf(t, room)
	parts := []string{o.Ending}
	if len(o.Logs) > 0 {
		parts = append(parts, "The end of its log:\n"+strings.Join(o.Logs, "\n"))
	}
	if o.Next != "" {
		parts = append(parts, o.Next)
	}
	if shown, _ := page(t.Result.Text, 0, room); t.Status == schemas.Completed {
		parts = append(parts, "Result:\n"+shown)
	}
	res := result(strings.Join(parts, "\n\n"), o)
	res.IsError = t.Status == schemas.Failed || t.Status == schemas.Cancelled || t.Status == schemas.Paused
	return res
}

// ending returns the last lines that "rondo run" would print.
func ending(t *client.Thread) string {
	var lines strings.Builder
	tui.Follow(&lines, tui.FollowOptions{}).Close(t)
	return strings.TrimSpace(lines.String())
}

func outcomeOf(t *client.Thread, room int) outcome {
	o := outcome{
		ID: t.ID, Workflow: text.Head(t.Workflow, maxLine), Kind: t.Kind, Status: t.Status, Reason: t.Reason,
		Error: text.Ends(t.Error, room/4), Usage: t.Usage, Ending: text.Ends(ending(t), room/2), Next: next(t),
	}
	if t.Status == schemas.Completed {
		o.Result = t.Result
		if shown, end := page(t.Result.Text, 0, room); end < len(t.Result.Text) {
			o.Result, o.Truncated = shown, true
			o.Next = strings.TrimSpace(fmt.Sprintf(`%s The result is cut after %d of its %d bytes. For more, call show_thread with `+
				`{"id": %q, "offset": %[2]d}, or run: rondo show %[4]s --json`, o.Next, end, len(t.Result.Text), t.ID))
		}
	}
	for _, line := range t.Logs[max(len(t.Logs)-maxLogs, 0):] {
		o.Logs = append(o.Logs, text.Head(line, min(maxLine, room/10)))
	}
	if len(t.Output) <= room/4 {
		o.Output = t.Output
	}
	for owner, step := range t.Waits {
		if len(o.Waiting) == maxQuestions {
			break
		}
		q := question{Step: step.Number, Event: text.Head(step.Event, maxLine)}
		if owner != t {
			q.Thread = owner.ID
		}
		if step.Prompt != nil {
			q.Prompt = text.Ends(*step.Prompt, room/4)
		}
		if len(step.Schema) <= room/4 {
			q.Schema = step.Schema
		}
		o.Waiting = append(o.Waiting, q)
	}
	return o
}

// next says what a model should do about a thread.
func next(t *client.Thread) string {
	resume := fmt.Sprintf(`call workflow with {"resume": %q}; no finished step runs again.`, t.ID)
	if t.Ending != "" && t.Reason == schemas.ReasonInterrupted {
		return "It has yet to run its finally role. For that, " + resume
	}
	switch t.Status {
	case schemas.Completed:
		return ""
	case schemas.Running:
		return "Another call or process is running it, and will take it to its end."
	case schemas.Waiting:
		for _, step := range t.Waits {
			if step.Asks() {
				return "Put the question to the user, and pass their answer to answer_thread, with the number of the step, " +
					"and its thread if it names one. Never answer in their place."
			}
		}
		return "It waits for an event. Tell the user; once that has happened, pass it to send_event."
	case schemas.Cancelled:
		return "If the user wants it to go on, " + resume
	case schemas.Failed:
		advice := "Once the cause is fixed, " + resume
		if t.Kind == schemas.KindScript {
			advice += " If the mistake is in the script, resuming repeats it: fork the thread with a corrected script, " +
				"which keeps the results that were paid for."
		}
		return advice
	}
	switch t.Reason {
	case schemas.ReasonInterrupted:
		return "To go on, " + resume
	case schemas.ReasonQuota:
		return "Tell the user. Once the quota is renewed, " + resume
	}
	return "The limit is the user's, and only they may raise it. Tell them the command above; do not run it, " +
		"and do not start another thread to get around the limit."
}

// page returns up to size bytes of s from offset, in whole characters, and the
// offset of the rest.
func page(s string, offset, size int) (shown string, end int) {
	back := func(i int) int {
		for i > 0 && i < len(s) && !utf8.RuneStart(s[i]) {
			i--
		}
		return i
	}
	offset = back(min(offset, len(s)))
	end = back(min(offset+size, len(s)))
	return s[offset:end], end
}
