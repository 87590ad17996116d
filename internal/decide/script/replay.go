package script

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// excerpt is how many bytes of a prompt or a result a description quotes.
const excerpt = 80

// A Divergence is the first place where a script would go another way than its
// thread went.
type Divergence struct {
	// Round counts the results before that place.
	Round int
	// Recorded and Now each describe a call, or how the script ended.
	Recorded, Now string
}

// Replay runs a script on a thread's recorded results, and calls no role. It
// compares the calls and the final result, and returns nil if they match as far
// as the thread has come. With nil it runs the thread's own script; another may
// differ in its log lines, labels and phases.
func (s *Sandbox) Replay(ctx context.Context, records []schemas.Record, fetch func(context.Context, schemas.Blob) (string, error), with *Script) (*Divergence, error) {
	r := &replay{Run: s.NewRun(fetch), lenient: with != nil}
	defer r.Close()
	for i := range records {
		for j := range records[i].Events {
			r.observe(&records[i].Events[j])
		}
	}
	if r.start == nil {
		return nil, errors.New("these are not the records of a script's thread")
	}
	if with != nil {
		r.substitute(with)
	}
	r.outputs = slices.DeleteFunc(r.outputs, func(out output) bool { return out.kind != schemas.StepOpened })
	if err := r.play(ctx, func() (bool, error) { return r.matchCalls(ctx) }); err != nil {
		return nil, err
	}
	if r.checked < len(r.outputs) {
		return r.atCall(ctx)
	}
	return r.atEnd(ctx)
}

type replay struct {
	*Run
	lenient bool
	// stop is how the script itself ended the thread, if it did.
	stop     *schemas.Stop
	draining bool
}

func (r *replay) observe(e *schemas.Event) {
	r.add(e)
	switch {
	case e.Type == schemas.ThreadResumed:
		r.stop, r.draining = nil, false
	case e.Type == schemas.ThreadStopping:
		r.draining = true // A script fails at once; a failure that drains is a role's.
	case e.Stop != nil && !r.draining && (e.Stop.Status == schemas.Completed || e.Stop.Status == schemas.Failed):
		r.stop = e.Stop
	}
}

// substitute puts another script in place of the pinned one, with today's text
// of the scripts that it calls, where a thread's start would have pinned them.
func (r *replay) substitute(with *Script) {
	r.inputs[0].Path, r.inputs[0].source = with.Path, schemas.Inline(with.Source)
	first := r.inputs[0]
	head := history{start: r.start, inputs: []input{first}, limits: schemas.Limits{Budget: first.Budget, MaxAgents: first.MaxAgents}}
	includes := with.Includes(r.start)
	for _, reference := range slices.Sorted(maps.Keys(includes)) {
		head.loaded(reference, includes[reference])
	}
	r.inputs = append(head.inputs, r.inputs[1:]...)
	if r.format1Inputs > 0 {
		r.format1Inputs += len(includes)
	}
	for i := range r.holds {
		r.holds[i].After += len(includes)
	}
}

func (r *replay) matchCalls(ctx context.Context) (bool, error) {
	for ; len(r.pending) > 0; r.dropPending() {
		now := r.pending[0].Call
		if now == nil {
			continue
		}
		if r.checked == len(r.outputs) {
			return false, nil
		}
		recorded := *r.calls[r.outputs[r.checked].id]
		if !sameCall(now, &recorded) {
			options, err := r.fetch.text(ctx, recorded.Options)
			if recorded.Options = schemas.Inline(options); err != nil || !r.lenient || thread.CallKey(now) != thread.CallKey(&recorded) {
				return false, err
			}
		}
		r.checked++
	}
	return true, nil
}

func (r *replay) atCall(ctx context.Context) (*Divergence, error) {
	out := r.outputs[r.checked]
	recorded := *r.calls[out.id]
	for _, b := range []*schemas.Blob{&recorded.Prompt, &recorded.Schema, &recorded.Options} {
		whole, err := r.fetch.text(ctx, *b)
		if err != nil {
			return nil, err
		}
		*b = schemas.Inline(whole)
	}
	d := &Divergence{Round: out.round, Recorded: describeCall(&recorded, 0), Now: r.describeNext()}
	if len(r.pending) == 0 {
		return d, nil
	}
	now := r.pending[0].Call
	from := excerptStart(recorded.Prompt.Text, now.Prompt.Text)
	d.Recorded, d.Now = describeCall(&recorded, from), describeCall(now, from)
	if recorded.Role == now.Role && recorded.Prompt == now.Prompt {
		what, was, is := " with options ", recorded.Options.Text, now.Options.Text
		if recorded.Schema != now.Schema {
			what, was, is = " with schema ", recorded.Schema.Text, now.Schema.Text
		}
		d.Recorded += what + cut(was, excerptStart(was, is))
		d.Now += what + cut(is, excerptStart(was, is))
	}
	return d, nil
}

func (r *replay) atEnd(ctx context.Context) (*Divergence, error) {
	if r.stop == nil {
		return nil, nil
	}
	d := &Divergence{Round: r.round, Now: r.describeNext()}
	failsNow := r.end != nil && r.end.Error != ""
	if r.stop.Status == schemas.Failed {
		// The calls of a script's last turn need not all have been recorded.
		if failsNow && (len(r.pending) == 0 || r.end.Error == r.stop.Error) {
			return nil, nil
		}
		d.Recorded = describeFailure(r.stop.Error)
		return d, nil
	}
	returns := r.end != nil && !failsNow && len(r.pending) == 0
	if returns && sameText(r.stop.Result, schemas.Inline(r.end.Result)) {
		return nil, nil
	}
	result, err := r.fetch.text(ctx, r.stop.Result)
	if err != nil {
		return nil, err
	}
	from := 0
	if returns {
		from = excerptStart(result, r.end.Result)
		d.Now = describeResult(r.end.Result, from)
	}
	d.Recorded = describeResult(result, from)
	return d, nil
}

// excerptStart returns where an excerpt must begin to show how two texts differ.
func excerptStart(a, b string) int {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same < excerpt || a == b {
		return 0
	}
	return same - excerpt/2
}

func cut(s string, from int) string { return text.Head(text.End(s, len(s)-from), excerpt) }

func describeCall(call *schemas.Call, from int) string {
	name := "agent"
	if call.Kind == schemas.RoleHuman {
		name = "ask"
	}
	if call.Prompt.Stored() {
		return fmt.Sprintf("%s(%d bytes)", name, call.Prompt.Size)
	}
	return fmt.Sprintf("%s(%q)", name, cut(call.Prompt.Text, from))
}

func describeResult(result string, from int) string {
	return strings.TrimSpace("return " + cut(result, from))
}

func describeFailure(message string) string { return "fail: " + text.Head(message, 3*excerpt) }

// describeNext describes what the script does that the log has not matched.
func (r *Run) describeNext() string {
	switch {
	case len(r.pending) > 0 && r.pending[0].Call != nil:
		return describeCall(r.pending[0].Call, 0)
	case len(r.pending) > 0:
		return "a " + string(r.pending[0].Type) + " event"
	case r.end == nil:
		return "a wait for something that the thread never recorded"
	case r.end.Error != "":
		return describeFailure(r.end.Error)
	default:
		return describeResult(r.end.Result, 0)
	}
}
