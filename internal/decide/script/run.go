package script

import (
	"context"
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
type Run struct{ player player }

// NewRun returns a Run that has seen nothing of its thread. Fetch returns the
// text of one of that thread's stored Blobs.
func (s *Sandbox) NewRun(fetch func(context.Context, schemas.Blob) (string, error)) *Run {
	return &Run{player{sandbox: s, fetch: fetch}}
}

// Close frees the script's memory in its helper.
func (r *Run) Close() { r.player.reset() }

// Observe takes in the next record of the log, from the first on, including
// those made from what Decide wrote. It ignores a record whose Seq it has passed,
// and does no I/O.
func (r *Run) Observe(rec *schemas.Record) {
	p := &r.player
	if rec.Seq != 0 && rec.Seq <= p.seq {
		return
	}
	p.seq = rec.Seq
	for i := range rec.Events {
		e := &rec.Events[i]
		p.add(e)
		// A script that was stopped for its time may get further when it is resumed.
		if e.Stop != nil && e.Stop.Status.Finished() {
			p.reset()
		}
	}
}

// Decide runs the script on the events that were observed, and writes to tx
// whatever it has put out that the log lacks. Nothing counts as recorded until it
// is observed, so tx may be dropped. An error means that the script could not be
// asked; a fault of the script stops the thread.
func (r *Run) Decide(ctx context.Context, tx *thread.Tx) error {
	p := &r.player
	if err := p.play(ctx, func() (bool, error) { return p.match(), nil }); err != nil {
		return err
	}
	if p.format1 {
		tx.Upgrade()
	}
	switch {
	case p.end != nil && p.end.Runaway:
		p.writeFinalLogs(tx)
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: p.end.Error})
		return nil
	case p.checked < len(p.outputs):
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: p.mismatch()})
		return nil
	}
	wroteAll := write(tx, p.pending)
	if p.returned {
		tx.WithdrawQuestions()
	}
	switch {
	case p.end != nil && p.end.Error != "":
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: p.end.Error})
	case !wroteAll:
		if !tx.Busy() {
			tx.Drain(schemas.Stop{Status: schemas.Paused, Reason: schemas.ReasonMaxAgents})
		}
	case p.end != nil: // A script ends only when all its agents have.
		tx.Stop(schemas.Stop{Status: schemas.Completed, Result: schemas.Inline(p.end.Result)})
	default:
		p.load(tx)
	}
	return nil
}

// match drops the pending outputs that the log has, and reports false at one
// that differs. The text of a log line may: it reaches no role.
func (p *player) match() bool {
	for ; len(p.pending) > 0 && p.checked < len(p.outputs); p.checked++ {
		now, recorded := &p.pending[0], p.outputs[p.checked]
		if now.Type != recorded.kind || now.ID != recorded.id || now.Call != nil && !sameCall(now.Call, p.calls[now.ID]) {
			return false
		}
		p.dropPending()
	}
	return true
}

func (p *player) mismatch() string {
	recorded, now := p.describeRecorded(p.outputs[p.checked]), p.describeEnd()
	if len(p.pending) > 0 {
		now = describe(p.pending[0])
	}
	message := fmt.Sprintf("%s: the script is not deterministic: its log has %s where it now gives %s", p.start.Source.Path, recorded, now)
	if p.start.Engine != "" && p.start.Engine != Engine() {
		message += fmt.Sprintf(" (it began on %s, and this is %s)", p.start.Engine, Engine())
	}
	return message + "; rondo fork goes on with the results that still match"
}

// write reports false if it stopped at a call that MaxAgents does not allow.
func write(tx *thread.Tx, outputs []vm.Output) bool {
	for _, out := range outputs {
		switch out.Type {
		case schemas.StepOpened:
			if !tx.Open(*out.Call) {
				return false
			}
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
	return true
}

func (p *player) writeFinalLogs(tx *thread.Tx) {
	if p.checked < len(p.outputs) {
		return
	}
	size := 0
	for i, out := range p.pending[:min(len(p.pending), finalLogLines)] {
		if size += len(out.Text); size > finalLogBytes || out.Type != schemas.Logged && out.Type != schemas.PhaseBegan {
			return
		}
		write(tx, p.pending[i:i+1])
	}
}

// load answers the workflow() calls whose scripts were not pinned at the start.
func (p *player) load(tx *thread.Tx) {
	for _, reference := range p.wants {
		if s, err := resolve(reference, p.start, p.start.Source.Path); err != nil {
			tx.Load(reference, schemas.Source{Error: text.Head(err.Error(), schemas.MaxOutput)})
		} else {
			tx.Load(reference, s.pinned())
		}
	}
}
