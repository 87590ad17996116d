package httpapi

import (
	"bytes"

	"github.com/rondo/rondo/client"
)

// changes answers with a diff of the thread's files.
func (s *server) changes(r *request) (err error) {
	var work client.Work
	var round int
	query := r.URL.Query()
	if query.Has("at") {
		work.At = &round
	}
	for name, into := range map[string]*int{"at": &round, "step": &work.Step, "attempt": &work.Attempt} {
		if !query.Has(name) {
			continue
		}
		if *into, err = number(name, query.Get(name)); err != nil {
			return err
		}
		if *into == 0 && name != "at" {
			return badInput("%s counts from 1", name)
		}
	}
	stat := query.Has("stat") && query.Get("stat") != "0" && query.Get("stat") != "false"
	var diff bytes.Buffer // So that a failure half-way is an error, and not a short diff.
	if err := s.client.Changes(r.Context(), r.id, work, stat, &diff); err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", plainText)
	_, _ = diff.WriteTo(r.w) // Nobody is left to tell.
	return nil
}
