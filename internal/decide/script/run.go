package script

import (
	"context"
	"errors"
	"fmt"

	"github.com/rondo/rondo/internal/decide/script/internal/vm"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// Of what a runaway script logged last, this many lines and bytes are recorded.
const (
	finalLogLines = 100
	finalLogBytes = 128 << 10
)

// A Run is the decider of one script's thread. One goroutine at a time may use
// it.
type Run struct {
	history
	position
	sandbox *Sandbox
	// Inputs checks and completes what a call gives a pinned workflow. Its error matches
	// thread.ErrRefused if that is the script's fault.
	Inputs func(context.Context, *thread.State, schemas.Call) (schemas.Blob, error)
}

// NewRun returns a Run that has seen nothing of its thread. Fetch returns the
// text of one of that thread's stored Blobs.
func (s *Sandbox) NewRun(fetch func(context.Context, schemas.Blob) (string, error)) *Run {
	return &Run{sandbox: s, history: history{fetch: fetch}}
}

// Close frees the script's memory in its helper. The next Decide replays it.
func (r *Run) Close() {
	if r.machine != nil {
		r.machine.Close()
	}
	r.position = position{}
}

// Observe takes in the next record of the log, from the first on, including
// those made from what Decide wrote. It ignores a record whose Seq it has passed,
// and does no I/O.
func (r *Run) Observe(rec *schemas.Record) {
	if rec.Seq != 0 && rec.Seq <= r.seq {
		return
	}
	r.seq = rec.Seq
	for i := range rec.Events {
		e := &rec.Events[i]
		r.add(e)
		// A script that was stopped for its time may get further when it is resumed.
		if e.Stop != nil && e.Stop.Status.Finished() {
			r.Close()
		}
	}
}

// Decide runs the script on the events that were observed, and writes to tx
// whatever it has put out that the log lacks. Nothing counts as recorded until it
// is observed, so tx may be dropped. An error means that the script could not be
// asked; a fault of the script stops the thread.
func (r *Run) Decide(ctx context.Context, tx *thread.Tx) error {
	if err := r.play(ctx, func() (bool, error) { return r.match(), nil }); err != nil {
		return err
	}
	if r.format1 {
		tx.Upgrade()
	}
	switch {
	case r.end != nil && r.end.Runaway:
		r.writeFinalLogs(tx)
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: r.end.Error})
		return nil
	case r.checked < len(r.outputs):
		return r.failForMismatch(ctx, tx)
	}
	wroteAll, err := r.write(ctx, tx)
	if err != nil {
		return err
	}
	if r.returned {
		tx.WithdrawQuestions()
	}
	switch {
	case r.end != nil && r.end.Error != "":
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: r.end.Error})
	case !wroteAll:
		if !tx.Busy() {
			tx.Drain(schemas.Stop{Status: schemas.Paused, Reason: schemas.ReasonMaxAgents})
		}
	case r.end != nil: // A script ends only when all its agents have.
		tx.Stop(schemas.Stop{Status: schemas.Completed, Result: schemas.Inline(r.end.Result)})
	default:
		r.load(tx)
	}
	return nil
}

// match drops the pending outputs that the log has, and reports false at one
// that differs. The text of a log line may: it reaches no role.
func (r *Run) match() bool {
	for ; len(r.pending) > 0 && r.checked < len(r.outputs); r.checked++ {
		now, recorded := &r.pending[0], r.outputs[r.checked]
		if now.Type != recorded.kind || now.ID != recorded.id || now.Call != nil && !sameCall(now.Call, r.calls[now.ID]) {
			return false
		}
		r.dropPending()
	}
	return true
}

func (r *Run) failForMismatch(ctx context.Context, tx *thread.Tx) error {
	out, was := r.outputs[r.checked], action{}
	recorded := "a " + string(out.kind) + " event"
	if out.kind == schemas.StepOpened {
		call, err := r.recordedCall(ctx)
		if err != nil {
			return err
		}
		was = callAction(call)
		recorded = fmt.Sprintf("step %d, %s,", out.id, was.against(r.next()))
	}
	message := fmt.Sprintf("%s: the script is not deterministic: its log has %s where it now gives %s", r.start.Source.Path, recorded, r.next().against(was))
	if r.start.Engine != "" && r.start.Engine != Engine() {
		message += fmt.Sprintf(" (it began on %s, and this is %s)", r.start.Engine, Engine())
	}
	tx.Stop(schemas.Stop{Status: schemas.Failed, Error: message + "; rondo fork goes on with the results that still match"})
	return nil
}

// write reports false if it stopped at a call that MaxAgents does not allow.
func (r *Run) write(ctx context.Context, tx *thread.Tx) (bool, error) {
	for _, out := range r.pending {
		if out.Call == nil {
			note(tx, out)
			continue
		}
		call := *out.Call
		var err error
		if call.Kind == schemas.RoleWorkflow {
			call.Inputs, err = r.Inputs(ctx, tx.State, call)
		}
		if errors.Is(err, thread.ErrRefused) {
			tx.OpenInvalid(call, err)
		} else if err != nil || !tx.Open(call) {
			return false, err
		}
	}
	return true, nil
}

// note records an output that is no call.
func note(tx *thread.Tx, out vm.Output) {
	switch out.Type {
	case schemas.Logged:
		tx.Log(out.Text)
	case schemas.PhaseBegan:
		tx.Phase(out.Text)
	case schemas.TimerSet:
		tx.SetTimer(out.ID, out.Delay)
	case schemas.TimerCleared:
		tx.ClearTimer(out.ID)
	}
}

func (r *Run) writeFinalLogs(tx *thread.Tx) {
	if r.checked < len(r.outputs) {
		return
	}
	size := 0
	for _, out := range r.pending[:min(len(r.pending), finalLogLines)] {
		if size += len(out.Text); size > finalLogBytes || out.Type != schemas.Logged && out.Type != schemas.PhaseBegan {
			return
		}
		note(tx, out)
	}
}

// load answers the workflow() calls whose scripts were not pinned at the start.
func (r *Run) load(tx *thread.Tx) {
	for _, reference := range r.wants {
		if s, err := resolve(reference, r.start, r.start.Source.Path); err != nil {
			tx.Load(reference, schemas.Source{Error: text.Head(err.Error(), schemas.MaxOutput)})
		} else {
			tx.Load(reference, s.pinned())
		}
	}
}
