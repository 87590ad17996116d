package script

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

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
// differ in its log lines, labels and phases, and pins are the workflows that it names.
func (s *Sandbox) Replay(ctx context.Context, records []schemas.Record, fetch func(context.Context, schemas.Blob) (string, error), with *Script, pins ...schemas.Pinned) (*Divergence, error) {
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
		r.substitute(with, pins)
	}
	r.outputs = slices.DeleteFunc(r.outputs, func(out output) bool { return out.kind != schemas.StepOpened })
	if err := r.play(ctx, func() (bool, error) { return r.matchCalls(ctx) }); err != nil {
		return nil, err
	}
	if r.checked == len(r.outputs) {
		return r.atEnd(ctx)
	}
	call, err := r.recordedCall(ctx)
	if err != nil {
		return nil, err
	}
	return r.divergence(r.outputs[r.checked].round, callAction(call)), nil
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
func (r *replay) substitute(with *Script, pins []schemas.Pinned) {
	r.inputs[0].Path, r.inputs[0].source = with.Path, schemas.Inline(with.Source)
	first := r.inputs[0]
	head := history{start: r.start, inputs: []input{first}, limits: schemas.Limits{Budget: first.Budget, MaxAgents: first.MaxAgents}}
	for _, pin := range pins {
		head.pinned(pin)
	}
	includes := with.Includes(r.start)
	for _, reference := range slices.Sorted(maps.Keys(includes)) {
		head.loaded(reference, includes[reference])
	}
	added := len(head.inputs) - 1
	r.inputs = append(head.inputs, r.inputs[1:]...)
	if r.format1Inputs > 0 {
		r.format1Inputs += added
	}
	for i := range r.holds {
		r.holds[i].After += added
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
		if !sameCall(now, r.calls[r.outputs[r.checked].id]) {
			if recorded, err := r.recordedCall(ctx); err != nil || !r.lenient || thread.CallKey(now) != thread.CallKey(recorded) {
				return false, err
			}
		}
		r.checked++
	}
	return true, nil
}

func (r *replay) atEnd(ctx context.Context) (*Divergence, error) {
	if r.stop == nil {
		return nil, nil
	}
	if r.stop.Status == schemas.Failed {
		// The calls of a script's last turn need not all have been recorded.
		if r.next().verb == fails || r.end != nil && r.end.Error == r.stop.Error {
			return nil, nil
		}
		return r.divergence(r.round, action{verb: fails, text: r.stop.Error}), nil
	}
	result, err := r.text(ctx, r.stop.Result)
	if recorded := (action{verb: returns, text: result}); err == nil && recorded != r.next() {
		return r.divergence(r.round, recorded), nil
	}
	return nil, err
}

func (r *replay) divergence(round int, recorded action) *Divergence {
	return &Divergence{Round: round, Recorded: recorded.against(r.next()), Now: r.next().against(recorded)}
}
