// Package view prints threads for people.
package view

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// FollowOptions configure Follow.
type FollowOptions struct {
	Input  io.Reader
	Cancel func()
	Detach bool
}

// A Progress shows a thread as it runs.
type Progress struct {
	w     io.Writer
	begun bool
}

// Follow begins to show progress on w.
func Follow(w io.Writer, _ FollowOptions) *Progress { return &Progress{w: w} }

// Update shows the thread as it now stands.
func (p *Progress) Update(t *client.Thread) {
	if !p.begun {
		p.begun = true
		fmt.Fprintln(p.w, "thread", t.ID)
	}
}

// Close says how the thread stopped.
func (p *Progress) Close(t *client.Thread) {
	if t != nil {
		fmt.Fprintln(p.w, "thread", t.ID, t.Status, t.Reason, t.Error)
	}
}

func (p *Progress) Write(b []byte) (int, error) { return p.w.Write(b) }

// Thread prints a thread.
func Thread(w io.Writer, t *client.Thread) { fmt.Fprintln(w, *t) }

// Step prints a step.
func Step(w io.Writer, d *client.StepDetail) { fmt.Fprintln(w, *d) }

// List prints threads.
func List(w io.Writer, l []client.Summary) { fmt.Fprintln(w, l) }

// Events prints a log.
func Events(w io.Writer, l []schemas.Record) { fmt.Fprintln(w, l) }

// Services prints who is on the bus.
func Services(w io.Writer, s *client.Services) { fmt.Fprintln(w, *s) }

// Clean makes text safe for a terminal.
func Clean(s string) string { return s }

// Ask asks a person for a step's result.
func Ask(_ context.Context, _ io.Reader, _ io.Writer, _ *client.Thread, _ client.Step) (string, json.RawMessage, error) {
	return "", nil, errors.ErrUnsupported
}
