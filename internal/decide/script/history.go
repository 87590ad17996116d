package script

import (
	"cmp"
	"context"
	"strings"

	"github.com/rondo/rondo/internal/decide/script/internal/vm"
	"github.com/rondo/rondo/schemas"
)

// A history is a thread's log as its script sees it: what went in, and what
// came out and was recorded.
type history struct {
	fetch   func(context.Context, schemas.Blob) (string, error)
	seq     uint64
	start   *schemas.Start
	inputs  []input
	outputs []output

	calls   map[int]*schemas.Call // by step
	round   int
	limits  schemas.Limits
	spent   int64
	spentBy map[int]int64 // by step: the part of that which is a child thread's
	files   string        // names the newest, if the thread has a workspace

	format1History
}

// An input is a vm.Input whose long texts may have yet to be fetched.
type input struct {
	vm.Input
	text, source schemas.Blob
	files        string
}

type output struct {
	kind  schemas.EventType
	id    int // of the step or timer
	round int
}

// withoutStoredText drops a text that can be fetched again.
func withoutStoredText(b schemas.Blob) schemas.Blob {
	if b.Stored() {
		b.Text = ""
	}
	return b
}

func (h *history) add(e *schemas.Event) {
	if e.Limits != nil {
		h.limits = *e.Limits
	}
	if e.Attempt != nil {
		h.spent += e.Attempt.Spent()
	}
	if e.Child != nil && h.start != nil {
		h.spent += e.Child.Spending.Budget - h.spentBy[e.Step]
		h.spentBy[e.Step] = e.Child.Spending.Budget
	}
	if e.Start != nil && e.Start.Workspace != nil {
		h.files = cmp.Or(e.Start.Workspace.Files, schemas.FirstFiles)
	}
	h.files = schemas.FilesAfter(h.files, e.Change)
	if e.Type == schemas.ChangeKept { // It is part of a fork's first files.
		for i := range h.inputs {
			h.inputs[i].files = h.files
		}
	}
	h.addFormat1(e)
	switch e.Type {
	case schemas.ThreadStarted:
		if e.Start != nil {
			h.start, h.calls, h.spentBy = new(*e.Start), map[int]*schemas.Call{}, map[int]int64{}
			h.start.Args, h.start.Source.Text = withoutStoredText(e.Start.Args), withoutStoredText(e.Start.Source.Text)
			in := h.input(vm.Started, 0)
			in.Path, in.text, in.source = h.start.Source.Path, h.start.Args, h.start.Source.Text
		}
	case schemas.ThreadResumed:
		h.input(vm.Resumed, 0)
	case schemas.ScriptLoaded:
		if e.Source != nil && h.start != nil {
			h.loaded(e.Text, *e.Source)
		}
	case schemas.WorkflowPinned:
		if e.Pinned != nil && h.start != nil {
			h.pinned(*e.Pinned)
		}
	case schemas.TimerFired:
		h.input(vm.Fired, e.Timer)
	case schemas.StepFinished, schemas.StepFailed, schemas.StepCancelled, schemas.StepRefused:
		if call := h.calls[e.Step]; call != nil {
			h.settle(call, e)
		}
	case schemas.StepOpened:
		if e.Call != nil && h.start != nil {
			call := *e.Call
			call.Prompt, call.Schema, call.Options = withoutStoredText(call.Prompt), withoutStoredText(call.Schema), withoutStoredText(call.Options)
			call.Inputs = schemas.Blob{} // Its options have them.
			h.calls[e.Step] = &call
			h.outputs = append(h.outputs, output{kind: e.Type, id: e.Step, round: h.round})
		}
	case schemas.PhaseBegan, schemas.Logged, schemas.TimerSet, schemas.TimerCleared:
		h.outputs = append(h.outputs, output{kind: e.Type, id: e.Timer, round: h.round})
	}
}

func (h *history) input(kind vm.InputKind, id int) *input {
	in := vm.Input{Kind: kind, ID: id, Budget: h.limits.Budget, Spent: h.spent, MaxAgents: h.limits.MaxAgents, Refusal: h.refusal()}
	h.inputs = append(h.inputs, input{Input: in, files: h.files})
	return &h.inputs[len(h.inputs)-1]
}

func (h *history) loaded(reference string, source schemas.Source) {
	if err := allowed(reference, h.start); err != nil { // A fork is given what its parent loaded.
		source = schemas.Source{Error: err.Error()}
	}
	in := h.input(vm.Loaded, 0)
	in.Reference, in.Path, in.text, in.source = reference, source.Path, schemas.Inline(source.Error), withoutStoredText(source.Text)
}

func (h *history) pinned(p schemas.Pinned) {
	if reference, ok := strings.CutPrefix(p.Key, ChildKey("")); ok && allowed(reference, h.start) == nil {
		in := h.input(vm.Pinned, 0)
		in.Reference, in.text = reference, schemas.Inline(p.Start.Source.Version)
	}
}

func (h *history) settle(call *schemas.Call, e *schemas.Event) {
	switch {
	case e.Type == schemas.StepRefused:
		h.input(vm.Refused, e.Step)
	case e.Type == schemas.StepCancelled:
		h.input(vm.Failed, e.Step).text = schemas.Inline("cancelled")
	case e.Type == schemas.StepFailed && e.Attempt != nil:
		kind := vm.Failed
		if e.Attempt.Outcome == schemas.OutcomeInvalid {
			kind = vm.Invalid
		}
		h.input(kind, e.Step).text = schemas.Inline(e.Attempt.Error)
	case e.Message != nil:
		h.round++
		value, output := e.Message.Content, call.Kind == schemas.RoleWorkflow && !e.Message.Meta.IsZero()
		if output || !call.Schema.IsZero() {
			value = cmp.Or(e.Message.Meta, schemas.Inline("{}"))
		}
		in := h.input(vm.Answered, e.Step)
		in.text, in.Output = withoutStoredText(value), output
	}
}

func (h *history) text(ctx context.Context, b schemas.Blob) (string, error) {
	if !b.Stored() || b.Text != "" {
		return b.Text, nil
	}
	return h.fetch(ctx, b)
}

// fetchInput returns an input as a script takes it.
func (h *history) fetchInput(ctx context.Context, index int) (vm.Input, error) {
	in := &h.inputs[index]
	out := in.Input
	if out.Format1 = index < h.format1Inputs; !out.Format1 {
		out.Refusal = ""
	}
	var err error
	if out.Text, err = h.text(ctx, in.text); err != nil || in.source.IsZero() {
		return out, err
	}
	source, err := h.text(ctx, in.source)
	out.Body, _ = bodyOf(source)
	return out, err
}
