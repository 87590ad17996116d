package httpapi

import (
	"bytes"
	"errors"
	"io"
	"net/http"
)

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
