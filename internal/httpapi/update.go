package httpapi

import (
	"encoding/json"
	"reflect"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// preview is how much of one text an update carries.
const preview = 16 << 10

// An update is a thread's summary, and what is new in its lists.
type update struct {
	client.Summary
	// Private says that the thread runs in a process of its own, not on the services.
	Private   bool           `json:"private"`
	Limits    client.Limits  `json:"limits"`
	Hints     []string       `json:"hints"`
	Workspace bool           `json:"workspace,omitempty"`
	Ending    schemas.Status `json:"ending,omitempty"`
	// Inputs come only in a snapshot.
	Inputs json.RawMessage `json:"inputs,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
	// Result comes once the thread is complete, and ResultCut in its place if it is long.
	Result    *client.Result `json:"result,omitempty"`
	ResultCut bool           `json:"resultCut,omitempty"`

	Messages  []message         `json:"messages"`
	Steps     []step            `json:"steps"`
	Decisions []client.Decision `json:"decisions"`
	Logs      []string          `json:"logs"`
	Acts      []client.Act      `json:"acts"`
	Notes     []client.Note     `json:"notes"`
}

type message struct {
	Index int `json:"index"`
	workflow.Message
	// Size is that of the whole content and meta. It is set only if Content is cut
	// short or Meta left out.
	Size int `json:"size,omitempty"`
}

type step struct {
	client.Step
	// Cut says that Prompt is cut short.
	Cut bool `json:"cut,omitempty"`
}

// changes returns what a reader who has seen old, which may be nil, needs to know
// now. Only steps change; the other lists just grow. It leaves out all but
// the last messages of the chain.
func changes(old, now *client.Thread, last int) update {
	var inputs json.RawMessage
	if old == nil {
		old, inputs = new(client.Thread), now.Inputs
	}
	u := update{
		Summary: now.Summary, Private: now.Route.Private(), Limits: now.Limits, Hints: append([]string{}, now.Hints...),
		Workspace: now.Workspace, Ending: now.Ending, Inputs: inputs, Output: now.Output,
		Messages: []message{}, Steps: []step{}, Logs: []string{},
		Acts:      append([]client.Act{}, now.Acts[len(old.Acts):]...),
		Notes:     append([]client.Note{}, now.Notes[len(old.Notes):]...),
		Decisions: append([]client.Decision{}, now.Decisions[len(old.Decisions):]...),
	}
	if now.Status == schemas.Completed {
		if u.ResultCut = len(now.Result.Text) > preview; !u.ResultCut {
			u.Result = &now.Result
		}
	}
	for i := max(len(old.Messages), len(now.Messages)-last); i < len(now.Messages); i++ {
		u.Messages = append(u.Messages, shortMessage(i, now.Messages[i]))
	}
	for i, st := range now.Steps {
		if i >= len(old.Steps) || !reflect.DeepEqual(st, old.Steps[i]) {
			u.Steps = append(u.Steps, shortStep(st))
		}
	}
	for _, line := range now.Logs[len(old.Logs):] {
		u.Logs = append(u.Logs, text.Head(line, preview))
	}
	return u
}

// follows reports whether now can be told as changes to old. A watcher that has
// lost the bus reads the log afresh, and may be behind for a moment.
func follows(old, now *client.Thread) bool {
	return old != nil && len(now.Messages) >= len(old.Messages) && len(now.Steps) >= len(old.Steps) &&
		len(now.Decisions) >= len(old.Decisions) && len(now.Logs) >= len(old.Logs) &&
		len(now.Acts) >= len(old.Acts) && len(now.Notes) >= len(old.Notes)
}

func shortMessage(index int, whole workflow.Message) message {
	m := message{Index: index, Message: whole}
	if max(len(whole.Content), len(whole.Meta)) > preview {
		m.Size, m.Content = len(whole.Content)+len(whole.Meta), text.Head(whole.Content, preview)
	}
	if len(whole.Meta) > preview {
		m.Meta = json.RawMessage("null")
	}
	return m
}

func shortStep(whole client.Step) step {
	st := step{Step: whole}
	if whole.Prompt != nil && len(*whole.Prompt) > preview {
		st.Prompt, st.Cut = new(text.Head(*whole.Prompt, preview)), true
	}
	return st
}
