package workflow

import (
	"context"
	"encoding/json"
	"io"
)

// A Step tells a role which call it is answering.
type Step struct {
	Thread   string `json:"thread"`
	Workflow string `json:"workflow"`
	Role     string `json:"role"`
	// Number counts the thread's steps from 1. A step can run again after a
	// crash, so use Thread and Number as the key that makes a side effect
	// idempotent.
	Number int `json:"step"`
	// Attempt counts from 1, and grows only with the role's own failures.
	Attempt int `json:"attempt"`
	// Round is what the moderator saw when it chose this role.
	Round     int `json:"round"`
	MaxRounds int `json:"maxRounds"`
	// Inputs are the thread's, as a JSON object with the defaults filled in.
	Inputs json.RawMessage `json:"inputs"`
	// Item is JSON text in a step that is run for an item of a list, and otherwise nil.
	// Index is its place in that list, from 0.
	Item  json.RawMessage `json:"item"`
	Index int             `json:"index"`
	// LastError says why the attempt before this one failed.
	LastError string `json:"lastError"`
	// Interrupted says why an earlier run of this step was cut short, as by a rate
	// limit or its worker's death. That run may have done part of the work,
	// but in a workspace its edits are gone.
	Interrupted string `json:"interrupted,omitempty"`
	// Dir is the folder to work in. In a thread with a workspace it is in a copy of the
	// thread's files, and what the role leaves there is recorded with its result. If it
	// is empty it means this process's folder, as it does for exec.Cmd and filepath.Join.
	Dir string `json:"-"`
	// Notes are what people have told the thread with rondo tell, oldest first.
	Notes []string `json:"notes"`
	// Traceparent names the attempt's span, as in W3C Trace Context, if traces are on.
	Traceparent string `json:"traceparent,omitempty"`
	// Output is the step's live output. Watchers see it as it is written, and
	// its end stays with the step. It is safe for concurrent use.
	Output io.Writer `json:"-"`
}

type stepKey struct{}

// WithStep returns a context that carries step, as a worker gives it to a
// role. Use it to call a role directly in a test.
func WithStep(ctx context.Context, step Step) context.Context {
	return context.WithValue(ctx, stepKey{}, step)
}

// StepFrom returns the step that a role's context carries. Outside a role it
// returns an empty Step, whose Output discards what is written.
func StepFrom(ctx context.Context) Step {
	step, _ := ctx.Value(stepKey{}).(Step)
	if step.Output == nil {
		step.Output = io.Discard
	}
	return step
}
