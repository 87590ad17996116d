package httpapi

import (
	"errors"
	"net/http"

	"github.com/rondo/rondo/client"
)

func (s *server) stats(r *request) (any, error) {
	f, err := filterOf(r)
	if err != nil {
		return nil, err
	}
	return s.client.Stats(r.Context(), f)
}

func (s *server) backtests(r *request) (any, error) {
	return s.client.Backtests(r.Context(), r.URL.Query().Get("workflow"))
}

func (s *server) backtest(r *request) (any, error) {
	report, err := s.client.BacktestReport(r.Context(), r.PathValue("backtest"))
	if errors.Is(err, client.ErrNoBacktest) {
		err = problem(http.StatusNotFound, "%v; list them with GET /api/backtests", err)
	}
	return report, err
}
