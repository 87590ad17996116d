package httpapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// An outcome is the answer to every act.
type outcome struct {
	ID string `json:"id"`
	// Command is what makes the thread go on, if the services will not.
	Command string `json:"command,omitempty"`
}

func (s *server) done(w http.ResponseWriter, status int, o outcome) error {
	s.acted.ring()
	if status == http.StatusCreated {
		w.Header().Set("Location", "/api/threads/"+o.ID)
	}
	return writeJSON(w, status, o)
}

// resumeCommand returns what goes on with thread id, which is t or a fork of it, if
// the services will not. No command can run a Go workflow.
func resumeCommand(t *client.Thread, id string) string {
	if !t.Route.Private() || t.Kind == schemas.KindGo {
		return ""
	}
	return "rondo resume " + id
}

// parseSource checks the text of a workflow file or of a script. It returns nil if
// there is neither. Callers send text, so that they cannot name the server's files.
func parseSource(file, js string) (*client.Workflow, error) {
	switch {
	case file != "" && js != "":
		return nil, badInput(`give "file" or "script", not both`)
	case file != "":
		w, err := client.Parse("workflow.yaml", file)
		if err != nil {
			return nil, badInput(`"file" must be the text of a workflow file: %v`, err)
		}
		return &w, nil
	case js != "":
		w, err := client.Parse("workflow.js", js)
		if err != nil {
			return nil, badInput(`"script" must be the text of a script: %v`, err)
		}
		return &w, nil
	default:
		return nil, nil
	}
}

func (s *server) start(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Workflow string          `json:"workflow"`
		File     string          `json:"file"`
		Script   string          `json:"script"`
		Prompt   string          `json:"prompt"`
		Args     json.RawMessage `json:"args"`
		Key      string          `json:"key"`
		Limits   client.Limits   `json:"limits"`
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	flow, err := parseSource(body.File, body.Script)
	switch {
	case err != nil:
		return err
	case (flow == nil) == (body.Workflow == ""):
		return badInput(`give one of "workflow" (a Go workflow's name), "file" (a workflow file's text) and "script" (a script's text)`)
	case flow == nil && client.KindOf(body.Workflow) != schemas.KindGo:
		return badInput(`"workflow" names a Go workflow, and the server reads no file; send the text of %.200q as "file" or "script"`, body.Workflow)
	case flow == nil:
		flow = new(client.Named(body.Workflow))
	}
	id, err := s.client.Start(r.Context(), *flow, body.Prompt, client.StartOptions{Limits: body.Limits, Key: body.Key, Args: body.Args})
	if err != nil {
		return err
	}
	return s.done(w, http.StatusCreated, outcome{ID: id})
}

func (s *server) answer(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Step    int             `json:"step"`
		Content string          `json:"content"`
		Meta    json.RawMessage `json:"meta"`
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	o := outcome{ID: r.PathValue("id")}
	if err := s.client.Answer(r.Context(), o.ID, client.Answer{Step: body.Step, Content: body.Content, Meta: body.Meta}); err != nil {
		return err
	}
	// The answer is recorded, so a failure to look must not be reported as its own.
	if t, err := s.client.Get(r.Context(), o.ID); err == nil && t.Status == schemas.Paused {
		o.Command = resumeCommand(t, t.ID)
	}
	return s.done(w, http.StatusOK, o)
}

func (s *server) cancel(w http.ResponseWriter, r *http.Request) error {
	// Strict, since a "step" that was ignored here would cancel the whole thread.
	if err := readJSON(w, r, &struct{}{}); err != nil {
		return err
	}
	if err := s.client.Cancel(r.Context(), r.PathValue("id")); err != nil {
		return err
	}
	return s.done(w, http.StatusOK, outcome{ID: r.PathValue("id")})
}

func (s *server) cancelStep(w http.ResponseWriter, r *http.Request) error {
	n, err := number("the step", r.PathValue("n"))
	if err == nil {
		err = s.client.CancelStep(r.Context(), r.PathValue("id"), n)
	}
	if err != nil {
		return err
	}
	return s.done(w, http.StatusOK, outcome{ID: r.PathValue("id")})
}

func (s *server) resume(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Limits client.Limits `json:"limits"`
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	t, err := s.client.Get(r.Context(), r.PathValue("id"))
	switch {
	case err != nil:
		return err
	case t.Route.Private() && t.Status != schemas.Running && t.Status != schemas.Completed:
		return problem(http.StatusConflict, "thread %s runs in a process of its own, not on the services; go on with: %s", t.ID,
			cmp.Or(resumeCommand(t, t.ID), "local.Engine.Resume, in the program that ran it"))
	case t.Status == schemas.Running && body.Limits != client.Limits{}:
		return problem(http.StatusConflict, "thread %s is running; its limits can be raised once it has stopped", t.ID)
	case t.Status != schemas.Running:
		err = s.client.Resume(r.Context(), t.ID, client.ResumeOptions{Limits: body.Limits})
	}
	if err != nil && !errors.Is(err, client.ErrRunning) {
		return err
	}
	return s.done(w, http.StatusOK, outcome{ID: t.ID})
}

func (s *server) fork(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		At      *int            `json:"at"`
		Content *string         `json:"content"`
		Meta    json.RawMessage `json:"meta"`
		File    string          `json:"file"`
		Script  string          `json:"script"`
		Limits  client.Limits   `json:"limits"`
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	with, err := parseSource(body.File, body.Script)
	if err != nil {
		return err
	}
	parent, err := s.client.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	opts := client.ForkOptions{At: body.At, Content: body.Content, Meta: body.Meta, With: with, Limits: body.Limits}
	if parent.Route.Private() {
		opts.Route = parent.Route
	}
	id, err := s.client.Fork(r.Context(), parent.ID, opts)
	if err != nil {
		return err
	}
	return s.done(w, http.StatusCreated, outcome{ID: id, Command: resumeCommand(parent, id)})
}
