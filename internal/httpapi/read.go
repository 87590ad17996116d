package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

const (
	defaultPage = 50
	maxPage     = 1000
)

// A listing is one page of threads.
type listing struct {
	Threads []client.Summary `json:"threads"`
	// Next is the "before" of the next page, if there is one.
	Next string `json:"next"`
}

func filterOf(r *request) (client.Filter, error) {
	q := r.URL.Query()
	f := client.Filter{Status: schemas.Status(q.Get("status")), Workflow: q.Get("workflow"), Before: q.Get("before"), Limit: defaultPage}
	if q.Has("limit") {
		var err error
		if f.Limit, err = number("limit", q.Get("limit")); err != nil || f.Limit < 1 || f.Limit > maxPage {
			return f, badInput("limit must be a whole number from 1 to %d, not %.60q", maxPage, q.Get("limit"))
		}
	}
	return f, nil
}

func (s *server) listing(ctx context.Context, f client.Filter) (listing, error) {
	size := f.Limit
	f.Limit++ // One more tells whether there is a next page.
	threads, err := s.client.List(ctx, f)
	if len(threads) > size {
		return listing{Threads: threads[:size], Next: threads[size-1].ID}, err
	}
	return listing{Threads: threads}, err
}

func (s *server) list(r *request) (any, error) {
	f, err := filterOf(r)
	if err != nil {
		return nil, err
	}
	return s.listing(r.Context(), f)
}

func (s *server) thread(r *request) (any, error) {
	t, err := s.threadAt(r)
	switch {
	case err != nil:
		return nil, err
	case r.URL.Query().Get("brief") == "true":
		return changes(nil, t), nil
	default:
		return t, nil
	}
}

func (s *server) threadAt(r *request) (*client.Thread, error) {
	if !r.URL.Query().Has("at") {
		return s.client.Get(r.Context(), r.id)
	}
	round, err := number("at", r.URL.Query().Get("at"))
	if err != nil {
		return nil, err
	}
	return s.client.At(r.Context(), r.id, round)
}

func (s *server) result(r *request) (any, error) {
	t, err := s.client.Get(r.Context(), r.id)
	if err != nil {
		return nil, err
	}
	if t.Status != schemas.Completed {
		return nil, problem(http.StatusConflict, "thread %s is %s, so it has no result yet", t.ID, t.Status)
	}
	return t.Result, nil
}

func (s *server) message(r *request) (any, error) {
	t, err := s.client.At(r.Context(), r.id, r.n)
	if err != nil {
		return nil, err
	}
	return t.Messages[r.n], nil
}

func (s *server) step(r *request) (any, error) { return s.client.Step(r.Context(), r.id, r.n) }

func (s *server) graph(r *request) (any, error) {
	edges, err := s.client.Graph(r.Context(), r.id)
	if err != nil && !errors.Is(err, client.ErrRefused) { // A script has no routes.
		return nil, err
	}
	return append([]schemas.Edge{}, edges...), nil
}

func (s *server) services(r *request) (any, error) { return s.client.Services(r.Context()) }

func (s *server) export(r *request) (any, error) {
	var file bytes.Buffer // So that a failure half-way is an error, and not a short file.
	if err := s.client.Export(r.Context(), r.id, &file); err != nil {
		return nil, err
	}
	r.w.Header().Set("Content-Type", "application/jsonl")
	r.w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", r.id+".jsonl"))
	_, _ = file.WriteTo(r.w) // Nobody is left to tell.
	return nil, nil
}
