package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const (
	defaultPage = 50
	maxPage     = 1000
)

// A listing is one page of threads.
type listing struct {
	Threads []listed `json:"threads"`
	// Next is the "before" of the next page, if there is one.
	Next string `json:"next"`
}

type listed struct {
	client.Summary
	Hints []string `json:"hints,omitempty"`
}

func filterOf(r *request) (client.Filter, error) {
	q := r.URL.Query()
	limit, err := r.limit(1)
	f := client.Filter{
		Status: schemas.Status(q.Get("status")), Workflow: q.Get("workflow"), Match: q.Get("match"), Search: q.Get("search"), Where: q.Get("where"),
		Before: q.Get("before"), Limit: limit,
	}
	if since := q.Get("since"); since != "" && err == nil {
		f.Since, err = client.ParseSince(since)
	}
	return f, err
}

func (s *server) listing(ctx context.Context, f client.Filter) (listing, error) {
	size := f.Limit
	f.Limit++ // One more tells whether there is a next page.
	threads, err := s.client.List(ctx, f)
	if err != nil {
		return listing{}, err
	}
	page := listing{Threads: []listed{}}
	if len(threads) > size {
		threads, page.Next = threads[:size], threads[size-1].Cursor()
	}
	hints, err := s.client.Hints(ctx, threads)
	for i := range hints {
		page.Threads = append(page.Threads, listed{threads[i], hints[i]})
	}
	return page, err
}

func (s *server) list(r *request) (listing, error) {
	f, err := filterOf(r)
	if err != nil {
		return listing{}, err
	}
	return s.listing(r.Context(), f)
}

func (s *server) thread(r *request) (any, error) {
	last, err := r.number("last", math.MaxInt)
	if err != nil {
		return nil, err
	}
	t, err := s.threadAt(r)
	switch {
	case err != nil:
		return nil, err
	case r.URL.Query().Get("brief") == "true":
		return changes(nil, t, last), nil
	default:
		return t, nil
	}
}

func (s *server) threadAt(r *request) (*client.Thread, error) {
	switch round, err := r.optional("at"); {
	case err != nil:
		return nil, err
	case round != nil:
		return s.client.At(r.Context(), r.id, *round)
	}
	return s.client.Get(r.Context(), r.id)
}

func (s *server) result(r *request) (*client.Result, error) {
	t, err := s.client.Get(r.Context(), r.id)
	if err != nil {
		return nil, err
	}
	if t.Status != schemas.Completed {
		return nil, problem(http.StatusConflict, "thread %s is %s, so it has no result yet", t.ID, t.Status)
	}
	return &t.Result, nil
}

func (s *server) message(r *request) (*workflow.Message, error) {
	t, err := s.client.At(r.Context(), r.id, r.n)
	if err != nil {
		return nil, err
	}
	return &t.Messages[r.n], nil
}

// messages gives a part of the chain, cut as in an event.
func (s *server) messages(r *request) ([]message, error) {
	from, fromErr := r.number("from", 0)
	limit, limitErr := r.limit(1)
	if err := cmp.Or(fromErr, limitErr); err != nil {
		return nil, err
	}
	t, err := s.client.Get(r.Context(), r.id)
	if err != nil {
		return nil, err
	}
	part := []message{}
	for i := from; i < len(t.Messages) && len(part) < limit; i++ {
		part = append(part, shortMessage(i, t.Messages[i]))
	}
	return part, nil
}

func (s *server) source(r *request, to io.Writer) error {
	text, err := s.client.Source(r.Context(), r.id)
	if err == nil {
		_, err = io.WriteString(to, text)
	}
	return err
}

func (s *server) step(r *request) (*client.StepDetail, error) {
	return s.client.Step(r.Context(), r.id, r.n)
}

func (s *server) graph(r *request) ([]schemas.Edge, error) {
	edges, err := s.client.Graph(r.Context(), r.id)
	if err != nil && !errors.Is(err, client.ErrRefused) { // A script has no routes.
		return nil, err
	}
	return append([]schemas.Edge{}, edges...), nil
}

func (s *server) export(r *request, to io.Writer) error {
	err := s.client.Export(r.Context(), r.id, to)
	if err == nil {
		r.w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", r.id+".jsonl"))
	}
	return err
}

// changes answers with a diff of the thread's files.
func (s *server) changes(r *request, to io.Writer) error {
	at, atErr := r.optional("at")
	step, stepErr := r.optional("step")
	attempt, attemptErr := r.optional("attempt")
	if err := cmp.Or(atErr, stepErr, attemptErr); err != nil {
		return err
	}
	for name, n := range map[string]*int{"step": step, "attempt": attempt} {
		if n != nil && *n == 0 {
			return badInput("%s counts from 1", name)
		}
	}
	query, work := r.URL.Query(), client.Work{At: at, Step: *cmp.Or(step, new(0)), Attempt: *cmp.Or(attempt, new(0))}
	stat := query.Has("stat") && query.Get("stat") != "0" && query.Get("stat") != "false"
	return s.client.Changes(r.Context(), r.id, work, stat, to)
}

func (s *server) stats(r *request) (*client.Stats, error) {
	f, err := filterOf(r)
	if err != nil {
		return nil, err
	}
	return s.client.Stats(r.Context(), f)
}

func (s *server) effects(r *request) ([]client.Effect, error) {
	at, err := r.optional("at")
	if err != nil {
		return nil, err
	}
	return s.client.Effects(r.Context(), r.id, client.ForkOptions{At: at}, "")
}

func (s *server) workflow(r *request) (client.Registration, error) {
	registration, err := s.client.Workflow(r.Context(), r.PathValue("name"))
	if errors.Is(err, client.ErrNotRegistered) {
		return registration, problem(http.StatusNotFound, "%v", err)
	}
	return registration, err
}

func (s *server) transcript(r *request) (*client.Transcript, error) {
	return s.client.Transcript(r.Context(), r.id, r.n, r.URL.Query().Get("from"))
}
