package script

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// excerptBytes is how much of a prompt or a result a description quotes.
const excerptBytes = 80

// An action is one thing that a script does: a call, another output, or its end.
type action struct{ verb, text, schema, options string }

const fails, returns = "fail:", "return"

func callAction(call *schemas.Call) action {
	a := action{"agent", call.Prompt.Text, call.Schema.Text, call.Options.Text}
	switch call.Kind {
	case schemas.RoleHuman:
		a.verb = "ask"
	case schemas.RoleEvent:
		a.verb, a.text = "event", call.Event
	case schemas.RoleWorkflow:
		a.verb, a.text = "workflow", strings.TrimPrefix(call.Workflow, ChildKey(""))
	default:
	}
	return a
}

// next returns the first thing that the script does and the log has not matched.
func (r *Run) next() action {
	switch {
	case len(r.pending) > 0 && r.pending[0].Call != nil:
		return callAction(r.pending[0].Call)
	case len(r.pending) > 0:
		return action{verb: "a " + string(r.pending[0].Type) + " event"}
	case r.end == nil:
		return action{verb: "a wait for something that the thread never recorded"}
	case r.end.Error != "":
		return action{verb: fails, text: r.end.Error}
	default:
		return action{verb: returns, text: r.end.Result}
	}
}

// recordedCall returns the call of the log's first unmatched output, with its texts.
func (r *Run) recordedCall(ctx context.Context) (*schemas.Call, error) {
	call := *r.calls[r.outputs[r.checked].id]
	for _, b := range []*schemas.Blob{&call.Prompt, &call.Schema, &call.Options} {
		whole, err := r.text(ctx, *b)
		if err != nil {
			return nil, err
		}
		*b = schemas.Inline(whole)
	}
	return &call, nil
}

// against describes an action so as to show how it differs from another.
func (a action) against(other action) string {
	quoted := excerpt(a.text, other.text)
	switch {
	case a.verb == fails:
		return fails + " " + text.Head(a.text, 3*excerptBytes)
	case !slices.Contains([]string{"agent", "ask", "event", "workflow"}, a.verb):
		return strings.TrimSpace(a.verb + " " + quoted)
	case a.verb != other.verb || a.text != other.text:
		return fmt.Sprintf("%s(%q)", a.verb, quoted)
	case a.schema != other.schema:
		return fmt.Sprintf("%s(%q) with schema %s", a.verb, quoted, excerpt(a.schema, other.schema))
	default:
		return fmt.Sprintf("%s(%q) with options %s", a.verb, quoted, excerpt(a.options, other.options))
	}
}

// excerpt returns the start of s, or else the part where it first differs from other.
func excerpt(s, other string) string {
	return text.Head(text.FromDifference(s, other, excerptBytes), excerptBytes)
}
