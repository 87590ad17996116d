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

// What a model is given at most. Clients refuse or cut a result of some 25,000 tokens.
const (
	maxPage      = 32 << 10 // bytes of a result or a view
	maxNote      = 4 << 10  // bytes of an error or a question
	maxLine      = 400      // bytes of a line of log or progress
	maxLogs      = 10
	maxQuestions = 5
)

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
	Result    any            `json:"result"`
	Truncated bool           `json:"truncated,omitempty"`
	Usage     workflow.Usage `json:"usage"`
	Logs      []string       `json:"logs,omitempty"`
	Waiting   []question     `json:"waiting,omitempty"`
	// Ending is how "rondo run" would end, and Next what the model should do.
	Ending string `json:"ending"`
	Next   string `json:"next,omitempty"`
}

// A question is a step that waits for a person.
type question struct {
	Step   int             `json:"step"`
	Prompt string          `json:"prompt"`
	Schema json.RawMessage `json:"schema,omitempty"`
}

func result(message string, structured any) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: message}}, StructuredContent: structured}
}

// report is the result of a call that was to take a thread to its end.
func report(t *client.Thread) *sdk.CallToolResult {
	o := outcomeOf(t)
	parts := []string{o.Ending}
	if len(o.Logs) > 0 {
		parts = append(parts, "The end of its log:\n"+strings.Join(o.Logs, "\n"))
	}
	if o.Next != "" {
		parts = append(parts, o.Next)
	}
	if shown, _ := page(t.Result.Text, 0); t.Status == schemas.Completed {
		parts = append(parts, "Result:\n"+shown)
	}
	res := result(strings.Join(parts, "\n\n"), o)
	res.IsError = t.Status == schemas.Failed || t.Status == schemas.Cancelled || t.Status == schemas.Paused
	return res
}

func outcomeOf(t *client.Thread) outcome {
	var ending strings.Builder
	tui.Follow(&ending, tui.FollowOptions{}).Close(t)
	o := outcome{
		ID: t.ID, Workflow: text.Head(t.Workflow, maxLine), Kind: t.Kind, Status: t.Status, Reason: t.Reason,
		Error: text.Ends(t.Error, maxNote), Usage: t.Usage, Ending: text.Ends(strings.TrimSpace(ending.String()), 2*maxNote), Next: next(t),
	}
	if t.Status == schemas.Completed {
		o.Result = t.Result
		if shown, end := page(t.Result.Text, 0); end < len(t.Result.Text) {
			o.Result, o.Truncated = shown, true
			o.Next = strings.TrimSpace(fmt.Sprintf(`%s The result is cut after %d of its %d bytes. For more, call show_thread with `+
				`{"id": %q, "offset": %[2]d}, or run: rondo show %[4]s --json`, o.Next, end, len(t.Result.Text), t.ID))
		}
	}
	for _, line := range t.Logs[max(len(t.Logs)-maxLogs, 0):] {
		o.Logs = append(o.Logs, text.Head(line, maxLine))
	}
	for _, step := range t.Steps {
		if step.Status != client.StepWaiting || len(o.Waiting) == maxQuestions {
			continue
		}
		q := question{Step: step.Number}
		if step.Prompt != nil {
			q.Prompt = text.Ends(*step.Prompt, maxNote)
		}
		if len(step.Schema) <= maxNote {
			q.Schema = step.Schema
		}
		o.Waiting = append(o.Waiting, q)
	}
	return o
}

// next says what a model should do about a thread.
func next(t *client.Thread) string {
	resume := fmt.Sprintf(`call workflow with {"resume": %q}; no finished step runs again.`, t.ID)
	switch t.Status {
	case schemas.Completed:
		return ""
	case schemas.Running:
		return "Another call or process is running it, and will take it to its end."
	case schemas.Waiting:
		return "Put the question to the user, and pass their answer to answer_thread. Never answer in their place."
	case schemas.Cancelled:
		return "If the user wants it to go on, " + resume
	case schemas.Failed:
		advice := "Once the cause is mended, " + resume
		if t.Kind == schemas.KindScript {
			advice += " If the mistake is in the script, resuming repeats it: fork the thread with a mended script, " +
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

// page returns as much of s from offset as a model is given, in whole characters,
// and the offset of the rest.
func page(s string, offset int) (shown string, end int) {
	back := func(i int) int {
		for i > 0 && i < len(s) && !utf8.RuneStart(s[i]) {
			i--
		}
		return i
	}
	offset = back(min(offset, len(s)))
	end = back(min(offset+maxPage, len(s)))
	return s[offset:end], end
}
