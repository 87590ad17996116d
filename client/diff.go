package client

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// A Parting is a place where two threads differ.
type Parting struct {
	// At counts results, or for scripts steps, since their results come in any
	// order. It is 0 at the start. Unit is "round" or "step".
	At   int    `json:"at"`
	Unit string `json:"unit"`
	// In is the first of these that differs: "length" (only one thread has come
	// this far), "role", "prompt", "content", "meta", "decision", "outcome".
	In string `json:"in"`
	// A or B is nil if that thread has not come this far.
	A *Side `json:"a"`
	B *Side `json:"b"`
}

// A Side is what one thread has at a Parting.
type Side struct {
	// Role is START for the prompt or a script's args, and END for a script's return.
	Role string `json:"role"`
	// Prompt is that of a script's call.
	Prompt  string          `json:"prompt,omitempty"`
	Content string          `json:"content"`
	Meta    json.RawMessage `json:"meta,omitempty"`
	// Caught is the kind of a failure that a route caught. Content is then the error.
	Caught schemas.Failure `json:"caught,omitempty"`
	// Decision is what the moderator answered: a role, END, or "fail: " and the
	// message. Why gives its route and the values that it read.
	Decision string `json:"decision,omitempty"`
	Why      string `json:"why,omitempty"`
	// Outcome says why a script's call has no result, or how the thread stopped here.
	Outcome string `json:"outcome,omitempty"`
}

// Diff returns the first place where two threads differ. Agents seldom say the
// same thing twice, so if the threads still take the same way from there, it also
// returns the first place where they don't. Times, usage and limits are not compared.
func (l *Log) Diff(ctx context.Context, other *Log) ([]Parting, error) {
	a, unit := turnsOf(l.log)
	b, otherUnit := turnsOf(other.log)
	if unit != otherUnit {
		return nil, thread.Refuse("only one of %s and %s ran a script, so they have no rounds in common", l.log.ID, other.log.ID)
	}
	partings := []Parting{}
	for at := range max(len(a), len(b)) {
		p := Parting{At: at, Unit: unit}
		var err error
		if p.A, err = sideAt(ctx, l.log, a, at); err == nil {
			p.B, err = sideAt(ctx, other.log, b, at)
		}
		if err != nil {
			return nil, err
		}
		if p.In = difference(p.A, p.B); p.In == "" {
			continue
		}
		if p.In == "length" || p.In == "role" || p.A.Decision != p.B.Decision || p.A.Outcome != p.B.Outcome {
			return append(partings, p), nil
		}
		if len(partings) == 0 {
			partings = append(partings, p)
		}
	}
	return partings, nil
}

func difference(a, b *Side) string {
	switch {
	case a == nil || b == nil:
		return "length"
	case a.Role != b.Role:
		return "role"
	case a.Caught != b.Caught:
		return "outcome"
	case a.Prompt != b.Prompt:
		return "prompt"
	case a.Content != b.Content:
		return "content"
	case !text.SameJSON(cmp.Or(string(a.Meta), "{}"), cmp.Or(string(b.Meta), "{}")):
		return "meta"
	case a.Decision != b.Decision:
		return "decision"
	case a.Outcome != b.Outcome:
		return "outcome"
	}
	return ""
}

// A turn is a Side whose texts have yet to be fetched.
type turn struct {
	Side
	prompt, content, meta schemas.Blob
}

func sideAt(ctx context.Context, log *export.Log, turns []*turn, at int) (*Side, error) {
	if at >= len(turns) {
		return nil, nil
	}
	t := turns[at]
	prompt, promptErr := log.Fetch(ctx, t.prompt)
	content, contentErr := log.Fetch(ctx, t.content)
	meta, metaErr := log.Fetch(ctx, t.meta)
	side := t.Side
	side.Prompt, side.Content, side.Meta = prompt, content, append(json.RawMessage(nil), meta...)
	return &side, cmp.Or(promptErr, contentErr, metaErr)
}

func turnsOf(log *export.Log) (turns []*turn, unit string) {
	if log.Start().Kind == schemas.KindScript {
		return stepsOf(log), "step"
	}
	var last *turn
	for e := range log.Events {
		switch e.Type {
		case schemas.ThreadStarted, schemas.StepFinished, schemas.StepCaught:
			last = &turn{Side: Side{Role: e.Message.Role}, content: e.Message.Content}
			if e.Type == schemas.StepFinished { // The first message's meta is only a limit, so the inputs stand there.
				last.meta = e.Message.Meta
			} else if e.Start != nil {
				last.meta = e.Start.Args
			} else {
				last.Caught = e.Message.Failure
			}
			turns = append(turns, last)
		case schemas.Decided:
			last.Decision, last.Why = replay.Choice(e.Decision), replay.Why(e.Decision)
		case schemas.ThreadStopped:
			last.Outcome = outcome(e.Stop)
		case schemas.ThreadResumed:
			last.Outcome = ""
		}
	}
	for _, t := range turns[:len(turns)-1] {
		t.Outcome = "" // An answer may come before the resume.
	}
	return turns, "round"
}

func stepsOf(log *export.Log) []*turn {
	turns := []*turn{{Side: Side{Role: schemas.START}, content: log.Start().Args}}
	var end []*turn
	for e := range log.Events {
		switch e.Type {
		case schemas.StepOpened:
			turns = append(turns, &turn{Side: Side{Role: e.Call.Role, Outcome: "no result yet"}, prompt: e.Call.Prompt})
		case schemas.StepFinished:
			t := turns[e.Step]
			t.content, t.meta, t.Outcome = e.Message.Content, e.Message.Meta, ""
		case schemas.StepFailed:
			turns[e.Step].Outcome = "failed: " + e.Attempt.Error
		case schemas.StepCancelled:
			turns[e.Step].Outcome = "cancelled"
		case schemas.StepRefused:
			turns[e.Step].Outcome = "refused: the budget is spent"
		case schemas.ThreadStopped:
			end = []*turn{{Side: Side{Role: schemas.END, Outcome: outcome(e.Stop)}, content: e.Stop.Result}}
		case schemas.ThreadResumed:
			end = nil
		}
	}
	return append(turns, end...)
}

func outcome(stop *schemas.Stop) string {
	if detail := cmp.Or(stop.Error, string(stop.Reason)); detail != "" {
		return string(stop.Status) + ": " + detail
	}
	return string(stop.Status)
}
