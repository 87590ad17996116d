package httpapi

import "github.com/rondo/rondo/client"

func (s *server) pools(r *request) ([]client.Pool, error) { return s.client.Pools(r.Context()) }

type limitBody struct {
	Limit *int `json:"limit"`
}

func (s *server) setLimit(r *request, body limitBody) ([]client.Pool, error) {
	if body.Limit == nil {
		return nil, badInput(`give "limit": how many steps may run at once, or 0 for no limit`)
	}
	if err := s.client.SetLimit(r.Context(), r.PathValue("name"), *body.Limit); err != nil {
		return nil, err
	}
	s.log.Info("a pool's limit was set", "pool", r.PathValue("name"), "limit", *body.Limit, "by", callerOf(r.Request).Name)
	return s.pools(r)
}
