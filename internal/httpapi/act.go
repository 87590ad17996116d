package httpapi

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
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

func (s *server) runner() runner.Runner { return runner.Runner{Client: s.client} }

// outcomeOf returns the outcome of an act on t, which may have made a fork of it.
func outcomeOf(run *runner.Run, t *client.Thread) outcome {
	if run.Parked && t.Kind != schemas.KindGo { // No command can run a Go workflow.
		return outcome{ID: run.ID, Command: "rondo resume " + run.ID}
	}
	return outcome{ID: run.ID}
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
		w.SavedOnly = true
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
		Dialect  schemas.Dialect `json:"dialect"`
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
	id, err := s.client.Start(r.Context(), *flow, body.Prompt, client.StartOptions{Limits: body.Limits, Key: body.Key, Args: body.Args, Dialect: body.Dialect})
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
	t, err := s.client.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	run, err := s.runner().Answer(r.Context(), t, client.Answer{Step: body.Step, Content: body.Content, Meta: body.Meta})
	if err != nil {
		return err
	}
	return s.done(w, http.StatusOK, outcomeOf(run, t))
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
	case t.Status == schemas.Running && body.Limits != client.Limits{}:
		return problem(http.StatusConflict, "thread %s is running; its limits can be raised once it has stopped", t.ID)
	case t.Status != schemas.Running:
		_, err = s.runner().Resume(r.Context(), t, body.Limits)
	}
	if errors.Is(err, runner.ErrElsewhere) {
		return problem(http.StatusConflict, "%v", err)
	} else if err != nil && !errors.Is(err, client.ErrRunning) {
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
		Key     string          `json:"key"`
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
	opts := client.ForkOptions{At: body.At, Content: body.Content, Meta: body.Meta, With: with, Key: body.Key, Limits: body.Limits}
	run, err := s.runner().Fork(r.Context(), parent, opts)
	if err != nil {
		return err
	}
	return s.done(w, http.StatusCreated, outcomeOf(run, parent))
}
