package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/schemas"
)

// An outcome is the answer to every act.
type outcome struct {
	ID string `json:"id"`
	// Command is what makes the thread go on, if the services will not.
	Command string `json:"command,omitempty"`
	created bool
}

func (s *server) runner() runner.Runner { return runner.Runner{Client: s.client} }

// outcomeOf returns the outcome of an act on t, which may have made a fork of it.
func outcomeOf(run *runner.Run, t *client.Thread) *outcome {
	o := &outcome{ID: run.ID, created: run.ID != t.ID}
	if run.Parked && t.Kind != schemas.KindGo { // No command can run a Go workflow.
		o.Command = "rondo resume " + run.ID
	}
	return o
}

// parseSource checks the text of a workflow file or of a script. It returns nil if
// there is neither. Callers send text, so that they cannot name the server's files.
func (s *server) parseSource(r *request, file, js string) (*client.Workflow, error) {
	field, path := "file", "workflow.yaml"
	switch {
	case file == "" && js == "":
		return nil, nil
	case file != "" && js != "":
		return nil, badInput(`give "file" or "script", not both`)
	case js != "":
		field, path = "script", "workflow.js"
	}
	w, err := decide.ParseSaved(path, file+js, func(name string) (client.Workflow, error) {
		w, _, err := s.client.Registered(r.Context(), name, client.Limits{})
		return w, err
	})
	if err != nil {
		return nil, badInput("%q must be the text of a workflow %[1]s: %[2]v", field, err)
	}
	return &w, nil
}

type startBody struct {
	Workflow  string          `json:"workflow"`
	File      string          `json:"file"`
	Script    string          `json:"script"`
	Prompt    string          `json:"prompt"`
	Args      json.RawMessage `json:"args"`
	Dialect   schemas.Dialect `json:"dialect"`
	Workspace string          `json:"workspace"`
	Key       string          `json:"key"`
	Limits    client.Limits   `json:"limits"`
}

func (s *server) start(r *request, body startBody) (*outcome, error) {
	flow, err := s.parseSource(r, body.File, body.Script)
	switch {
	case err != nil:
		return nil, err
	case (flow == nil) == (body.Workflow == ""):
		return nil, badInput(`give one of "workflow" (a registered or a Go workflow's name), "file" (a workflow file's text) and "script" (a script's text)`)
	case flow == nil:
		flow = new(client.Workflow)
		if *flow, body.Limits, err = s.byName(r, body.Workflow, body.Limits); err != nil {
			return nil, err
		}
	}
	id, err := s.client.Start(r.Context(), *flow, body.Prompt, client.StartOptions{Limits: body.Limits, Key: body.Key, Args: body.Args, Dialect: body.Dialect, Workspace: body.Workspace})
	if err != nil {
		return nil, err
	}
	return &outcome{ID: id, created: true}, nil
}

// onThread makes a handler of one of the runner's acts.
func onThread[In any](s *server, act func(runner.Runner, context.Context, *client.Thread, In) (*runner.Run, error)) func(*request, In) (*outcome, error) {
	return func(r *request, in In) (*outcome, error) {
		t, err := s.client.Get(r.Context(), r.id)
		if err != nil {
			return nil, err
		}
		run, err := act(s.runner(), r.Context(), t, in)
		if err != nil {
			return nil, err
		}
		return outcomeOf(run, t), nil
	}
}

// cancel refuses any field, since a "step" that was ignored would cancel the whole thread.
func (s *server) cancel(r *request, _ struct{}) (*outcome, error) {
	run, err := s.runner().Cancel(r.Context(), r.id)
	if err != nil {
		return nil, err
	}
	t, err := s.client.Get(r.Context(), r.id)
	if err != nil {
		return nil, err
	}
	return outcomeOf(run, t), nil
}

func (s *server) cancelStep(r *request) (*outcome, error) {
	return &outcome{ID: r.id}, s.client.CancelStep(r.Context(), r.id, r.n)
}

type resumeBody struct {
	Limits client.Limits `json:"limits"`
}

func (s *server) resume(r *request, body resumeBody) (*outcome, error) {
	t, err := s.client.Get(r.Context(), r.id)
	switch {
	case err != nil:
		return nil, err
	case t.Status == schemas.Running && body.Limits != client.Limits{}:
		return nil, problem(http.StatusConflict, "thread %s is running; its limits can be raised once it has stopped", t.ID)
	case t.Status != schemas.Running:
		_, err = s.runner().Resume(r.Context(), t, body.Limits)
	default:
		_, err = s.client.LiftHolds(r.Context(), t.ID)
	}
	if errors.Is(err, runner.ErrElsewhere) {
		return nil, problem(http.StatusConflict, "%v", err)
	} else if err != nil && !errors.Is(err, client.ErrRunning) {
		return nil, err
	}
	return &outcome{ID: t.ID}, nil
}

type forkBody struct {
	At      *int            `json:"at"`
	Content *string         `json:"content"`
	Meta    json.RawMessage `json:"meta"`
	File    string          `json:"file"`
	Script  string          `json:"script"`
	Key     string          `json:"key"`
	Limits  client.Limits   `json:"limits"`
}

func (s *server) fork(r *request, body forkBody) (*outcome, error) {
	with, err := s.parseSource(r, body.File, body.Script)
	if err != nil {
		return nil, err
	}
	opts := client.ForkOptions{At: body.At, Content: body.Content, Meta: body.Meta, With: with, Key: body.Key, Limits: body.Limits}
	return onThread(s, runner.Runner.Fork)(r, opts)
}

// importThread takes an export as the body.
func (s *server) importThread(r *request) (*outcome, error) {
	file, err := io.ReadAll(http.MaxBytesReader(r.w, r.Body, maxBody))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, problem(http.StatusRequestEntityTooLarge, "the export is over the limit of %d MiB; use: rondo import FILE", maxBody>>20)
	} else if err != nil {
		return nil, badInput("the export did not arrive whole: %v", err)
	}
	id, err := s.client.Import(r.Context(), bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	s.log.Info("a thread was imported", "thread", id, "by", callerOf(r.Request).Name) // Its own log stays as it was exported.
	return &outcome{ID: id, created: true}, nil
}

type limitBody struct {
	Limit *int `json:"limit"`
}

func (s *server) setLimit(r *request, body limitBody) ([]client.Pool, error) {
	if body.Limit == nil {
		return nil, badInput(`give "limit": how many steps may run at once, or 0 for no limit`)
	}
	if err := s.client.SetLimit(r.Context(), r.PathValue("name"), *body.Limit); err != nil {
		return nil, err
	}
	s.log.Info("a pool's limit was set", "pool", r.PathValue("name"), "limit", *body.Limit, "by", callerOf(r.Request).Name)
	return s.client.Pools(r.Context())
}

// byName returns the registered workflow that a start names, or else the Go workflow.
func (s *server) byName(r *request, name string, limits client.Limits) (client.Workflow, client.Limits, error) {
	w, limits, err := s.client.Registered(r.Context(), name, limits)
	switch {
	case !errors.Is(err, client.ErrNotRegistered):
		return w, limits, err
	case client.KindOf(name) != schemas.KindGo:
		return w, limits, badInput(`"workflow" names a registered or a Go workflow, and the server reads no file; send the text of %.200q as "file" or "script"`, name)
	}
	return client.Named(name), limits, nil
}

type tellBody struct {
	Text string `json:"text"`
	Key  string `json:"key"`
}

func (s *server) tell(r *request, body tellBody) (*outcome, error) {
	return &outcome{ID: r.id}, s.client.TellOnce(r.Context(), r.id, body.Text, body.Key)
}
