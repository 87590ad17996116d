package httpapi

import (
	"encoding/json"

	"github.com/rondo/rondo/client"
)

type sendBody struct {
	Name    string          `json:"name"`
	Content string          `json:"content"`
	Meta    json.RawMessage `json:"meta"`
	Key     string          `json:"key"`
}

func (s *server) send(r *request, body sendBody) (*outcome, error) {
	t, err := s.client.Get(r.Context(), r.id)
	if err != nil {
		return nil, err
	}
	run, err := s.runner().Send(r.Context(), t, client.Event{Name: body.Name, Content: body.Content, Meta: body.Meta, Key: body.Key})
	if err != nil {
		return nil, err
	}
	return outcomeOf(run, t), nil
}
