package script

import (
	"context"
	"slices"

	"github.com/rondo/rondo/internal/decide/script/internal/vm"
	"github.com/rondo/rondo/schemas"
)

// A history is a thread's log as its script sees it: what went in, and what
// came out and was recorded.
type history struct {
	seq     uint64
	start   *schemas.Start
	inputs  []input
	outputs []output // without the void ones
	holds   []vm.Hold

	steps  map[int]*step
	timers int
	phases []string
	round  int
	// now has the limits and money as of the last event.
	now vm.Input
}

// An input is a vm.Input whose long texts may have yet to be fetched.
type input struct {
	vm.Input
	text, source schemas.Blob
}

type output struct {
	kind  schemas.EventType
	id    int   // of the step or timer
	due   int64 // of a timer
	round int
}

type step struct {
	call   schemas.Call
	open   bool
	result *schemas.Message
}

// lean drops a text that can be fetched again.
func lean(b schemas.Blob) schemas.Blob {
	if b.Stored() {
		b.Text = ""
	}
	return b
}

func (h *history) add(e *schemas.Event) {
	if e.Limits != nil {
		h.now.Limits = *e.Limits
	}
	if e.Attempt != nil {
		h.now.Spent += e.Attempt.Spent()
		h.now.Cost += e.Attempt.Usage.CostUSD
	}
	switch e.Type {
	case schemas.ThreadStarted:
		if e.Start != nil {
			h.start, h.steps = new(*e.Start), map[int]*step{}
			h.start.Args, h.start.Source.Text = lean(e.Start.Args), lean(e.Start.Source.Text)
			in := h.input(vm.Started, 0)
			in.Path, in.text, in.source = h.start.Source.Path, h.start.Args, h.start.Source.Text
		}
	case schemas.ThreadResumed:
		h.input(vm.Resumed, 0)
	case schemas.ThreadStopping:
		if e.Stop != nil && e.Stop.Rewind != nil {
			h.rewind(e.Stop.Rewind)
		}
	case schemas.ScriptLoaded:
		if e.Source != nil {
			h.loaded(e.Text, *e.Source)
		}
	case schemas.TimerFired:
		h.input(vm.Fired, e.Timer)
	case schemas.StepFinished, schemas.StepFailed, schemas.StepCancelled, schemas.StepRefused:
		if st := h.steps[e.Step]; st != nil {
			h.settle(st, e)
		}
	case schemas.StepOpened:
		if e.Call != nil && h.start != nil {
			call := *e.Call
			call.Prompt, call.Schema, call.Options = lean(call.Prompt), lean(call.Schema), lean(call.Options)
			h.steps[e.Step] = &step{call: call, open: true}
			h.outputs = append(h.outputs, output{kind: e.Type, id: e.Step, round: h.round})
		}
	case schemas.PhaseBegan:
		h.phases = append(h.phases, e.Text)
		fallthrough
	case schemas.Logged, schemas.TimerSet, schemas.TimerCleared:
		h.timers = max(h.timers, e.Timer)
		h.outputs = append(h.outputs, output{kind: e.Type, id: e.Timer, due: e.Due, round: h.round})
	}
}

func (h *history) input(kind vm.InputKind, id int) *input {
	in := input{Input: h.now}
	in.Kind, in.ID = kind, id
	h.inputs = append(h.inputs, in)
	return &h.inputs[len(h.inputs)-1]
}

func (h *history) loaded(reference string, source schemas.Source) {
	in := h.input(vm.Loaded, 0)
	in.Reference, in.Path, in.text, in.source = reference, source.Path, schemas.Inline(source.Error), lean(source.Text)
}

func (h *history) settle(st *step, e *schemas.Event) {
	st.open = false
	switch {
	case e.Type == schemas.StepRefused:
		h.input(vm.Refused, e.Step)
	case e.Type == schemas.StepCancelled:
		h.input(vm.Failed, e.Step).text = schemas.Inline("cancelled")
	case e.Type == schemas.StepFailed && e.Attempt != nil:
		h.input(vm.Failed, e.Step).text = schemas.Inline(e.Attempt.Error)
	case e.Message != nil:
		h.round++
		st.result = &schemas.Message{Content: lean(e.Message.Content), Meta: lean(e.Message.Meta)}
		value := st.result.Content
		if !st.call.Schema.IsZero() {
			if value = st.result.Meta; value.IsZero() {
				value = schemas.Inline("{}")
			}
		}
		h.input(vm.Answered, e.Step).text = value
	}
}

func (h *history) rewind(r *schemas.Rewind) {
	h.outputs = h.outputs[:min(max(r.Outputs, 0), len(h.outputs))]
	for _, number := range r.Steps {
		if st := h.steps[number]; st != nil {
			st.open = true
		}
	}
	// Going back past an earlier Rewind makes that one void too. The old holds
	// may still be on their way to a helper, so they are copied.
	h.holds = slices.DeleteFunc(slices.Clone(h.holds), func(old vm.Hold) bool { return old.Refusal >= r.Refusal })
	h.holds = append(h.holds, vm.Hold{
		Refusal: r.Refusal, After: len(h.inputs), Steps: len(h.steps), Timers: h.timers, Phases: slices.Clone(h.phases),
	})
}

type fetcher func(context.Context, schemas.Blob) (string, error)

func (f fetcher) text(ctx context.Context, b schemas.Blob) (string, error) {
	if !b.Stored() || b.Text != "" {
		return b.Text, nil
	}
	return f(ctx, b)
}

// fetch returns the input as a script takes it.
func (in *input) fetch(ctx context.Context, f fetcher) (vm.Input, error) {
	out := in.Input
	var err error
	if out.Text, err = f.text(ctx, in.text); err != nil || in.source.IsZero() {
		return out, err
	}
	source, err := f.text(ctx, in.source)
	out.Body, _ = bodyOf(source)
	return out, err
}
