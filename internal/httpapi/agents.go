package httpapi

import "github.com/rondo/rondo/client"

type tellBody struct {
	Text string `json:"text"`
	Key  string `json:"key"`
}

func (s *server) tell(r *request, body tellBody) (*outcome, error) {
	return &outcome{ID: r.id}, s.client.TellOnce(r.Context(), r.id, body.Text, body.Key)
}

func (s *server) transcript(r *request) (*client.Transcript, error) {
	return s.client.Transcript(r.Context(), r.id, r.n, r.URL.Query().Get("from"))
}
