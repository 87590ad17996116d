package httpapi

import (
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

func filterOf(r *http.Request) (client.Filter, error) {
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

func (s *server) list(w http.ResponseWriter, r *http.Request) error {
	f, err := filterOf(r)
	if err != nil {
		return err
	}
	page, err := s.listing(r.Context(), f)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, page)
}

func (s *server) thread(w http.ResponseWriter, r *http.Request) error {
	t, err := s.threadAt(r)
	switch {
	case err != nil:
		return err
	case r.URL.Query().Get("brief") == "true":
		return writeJSON(w, http.StatusOK, changes(nil, t))
	default:
		return writeJSON(w, http.StatusOK, t)
	}
}

func (s *server) threadAt(r *http.Request) (*client.Thread, error) {
	if !r.URL.Query().Has("at") {
		return s.client.Get(r.Context(), r.PathValue("id"))
	}
	round, err := number("at", r.URL.Query().Get("at"))
	if err != nil {
		return nil, err
	}
	return s.client.At(r.Context(), r.PathValue("id"), round)
}

func (s *server) result(w http.ResponseWriter, r *http.Request) error {
	t, err := s.client.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if t.Status != schemas.Completed {
		return problem(http.StatusConflict, "thread %s is %s, so it has no result yet", t.ID, t.Status)
	}
	return writeJSON(w, http.StatusOK, t.Result)
}

func (s *server) message(w http.ResponseWriter, r *http.Request) error {
	n, err := number("the message", r.PathValue("n"))
	if err != nil {
		return err
	}
	t, err := s.client.At(r.Context(), r.PathValue("id"), n)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, t.Messages[n])
}

func (s *server) step(w http.ResponseWriter, r *http.Request) error {
	n, err := number("the step", r.PathValue("n"))
	if err != nil {
		return err
	}
	detail, err := s.client.Step(r.Context(), r.PathValue("id"), n)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, detail)
}

func (s *server) graph(w http.ResponseWriter, r *http.Request) error {
	edges, err := s.client.Graph(r.Context(), r.PathValue("id"))
	if err != nil && !errors.Is(err, client.ErrRefused) { // A script has no routes.
		return err
	}
	return writeJSON(w, http.StatusOK, append([]schemas.Edge{}, edges...))
}

func (s *server) services(w http.ResponseWriter, r *http.Request) error {
	services, err := s.client.Services(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, services)
}

func (s *server) export(w http.ResponseWriter, r *http.Request) error {
	file := &download{w: w, name: r.PathValue("id") + ".jsonl"}
	err := s.client.Export(r.Context(), r.PathValue("id"), file)
	if err != nil && file.begun {
		s.report(r, err)
		panic(http.ErrAbortHandler) // The only way left to say that the file is not whole.
	}
	return err
}

// A download becomes a file at its first byte. Until then it can still be an error.
type download struct {
	w     http.ResponseWriter
	name  string
	begun bool
}

func (d *download) Write(p []byte) (int, error) {
	if !d.begun {
		d.begun = true
		d.w.Header().Set("Content-Type", "application/jsonl")
		d.w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", d.name))
	}
	return d.w.Write(p)
}
