package httpapi

import (
	"errors"
	"net/http"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

func (s *server) workflow(r *request) (client.Registration, error) {
	registration, err := s.client.Workflow(r.Context(), r.PathValue("name"))
	if errors.Is(err, client.ErrNotRegistered) {
		return registration, problem(http.StatusNotFound, "%v", err)
	}
	return registration, err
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
