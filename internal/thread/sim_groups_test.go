package thread_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// A line is a moderator whose roles take their turns in order, also after a timeout.
type line struct {
	turns   []string
	calls   map[string]schemas.Call
	finally string
}

// lines are the workflows of the family's simulation. Release has every kind of step.
var lines = map[string]line{
	"release": {turns: []string{"plan", "build", "reviews", "ci", "nap", "ci2", "owner"}, finally: "tidy", calls: map[string]schemas.Call{
		"build":   {Kind: schemas.RoleWorkflow, Workflow: "fix", Each: &schemas.Each{Concurrency: 2}},
		"reviews": {Kind: schemas.RoleAll, Members: []string{"security", "tests"}},
		"tests":   {Each: &schemas.Each{Concurrency: 2}, Attempts: 2},
		"ci":      {Kind: schemas.RoleEvent, Event: "ci"},
		"ci2":     {Kind: schemas.RoleEvent, Event: "ci"},
		"nap":     {Kind: schemas.RoleSleep, SleepMs: 3000},
		"owner":   {Kind: schemas.RoleHuman, TimeoutMs: 2000},
	}},
	"fix": {turns: []string{"coder", "gate", "deep"}, finally: "tidy", calls: map[string]schemas.Call{
		"gate": {Kind: schemas.RoleHuman},
		"deep": {Kind: schemas.RoleWorkflow, Workflow: "leaf", Attempts: 2},
	}},
	"leaf": {turns: []string{"coder", "checker"}},
}

const lineItems = 3

func (l line) Finally() string { return l.finally }

func (l line) Call(role string) (schemas.Call, bool) {
	call := l.calls[role]
	call.Role, call.Template = role, true
	return call, true
}

func (l line) Decide(f *schemas.Facts) (schemas.Decision, error) {
	switch {
	case f.Failure != "" && f.Failure != schemas.FailureTimeout:
		return schemas.Decision{}, nil
	case f.Round < len(l.turns):
		return schemas.Decision{To: l.turns[f.Round]}, nil
	}
	return schemas.Decision{To: schemas.END}, nil
}

func (line) Items(string, *schemas.Facts) (items []json.RawMessage, _ error) {
	for i := range lineItems {
		items = append(items, json.RawMessage(fmt.Sprint(10*i)))
	}
	return items, nil
}

// Fill gives each step a prompt that depends on all that came before it.
func (line) Fill(call schemas.Call, f *schemas.Facts) (schemas.Call, error) {
	call.Prompt = schemas.Inline(digest(call.Role, string(f.Inputs), string(f.Item), text.JSON(f)))
	if call.Kind == schemas.RoleWorkflow {
		call.Inputs = schemas.Inline(metaOf(call.Prompt.Text))
	}
	return call, nil
}

func (line) Output(f *schemas.Facts) (json.RawMessage, error) {
	return json.RawMessage(metaOf(text.JSON(f))), nil
}

func metaOf(given string) string { return fmt.Sprintf(`{"of":%q}`, digest(given)) }

func eventMeta(n int) string { return fmt.Sprintf(`{"n":%d}`, n) }

// plainOutput returns a workflow's output without the use of the state machine.
func plainOutput(workflow, inputs string) string {
	l, sent := lines[workflow], 0
	f := schemas.Facts{Inputs: json.RawMessage(inputs), Last: map[string]json.RawMessage{}, Runs: map[string]int{}}
	var play func(call schemas.Call, f schemas.Facts, counted map[string]string) string
	play = func(call schemas.Call, f schemas.Facts, counted map[string]string) string {
		var metas []string
		switch filled, _ := l.Fill(call, &f); {
		case call.Each != nil:
			items, _ := l.Items("", nil)
			for call.Each = nil; len(items) > 0; items = items[1:] {
				f.Item = items[0]
				metas = append(metas, play(call, f, nil))
			}
			return `{"results":[` + strings.Join(metas, ",") + `],"failed":[]}`
		case call.Kind == schemas.RoleAll:
			for _, role := range call.Members {
				member, _ := l.Call(role)
				counted[role] = play(member, f, counted)
				metas = append(metas, fmt.Sprintf("%q:%s", role, counted[role]))
			}
			return "{" + strings.Join(metas, ",") + "}"
		case call.Kind == schemas.RoleWorkflow:
			return plainOutput(call.Workflow, filled.Inputs.Text)
		case call.Kind == schemas.RoleEvent:
			sent++
			return eventMeta(sent)
		case call.Kind == schemas.RoleSleep:
			return "{}"
		default:
			return metaOf(filled.Prompt.Text)
		}
	}
	for _, role := range l.turns {
		call, _ := l.Call(role)
		counted := map[string]string{}
		if call.TimeoutMs == 0 { // Nobody answers a question that has a timeout.
			counted[role] = play(call, f, counted)
		}
		for role, meta := range counted {
			f.Last[role], f.Runs[role] = json.RawMessage(meta), 1
		}
	}
	output, _ := l.Output(&f)
	return string(output)
}
