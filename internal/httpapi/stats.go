package httpapi

import (
	"errors"
	"net/http"

	"github.com/rondo/rondo/client"
)

func (s *server) stats(r *request) (*client.Stats, error) {
	f, err := filterOf(r)
	if err != nil {
		return nil, err
	}
	return s.client.Stats(r.Context(), f)
}

func (s *server) backtests(r *request) ([]client.BacktestReport, error) {
	return s.client.Backtests(r.Context(), r.URL.Query().Get("workflow"))
}

func (s *server) backtest(r *request) (*client.BacktestReport, error) {
	report, err := s.client.BacktestReport(r.Context(), r.PathValue("backtest"))
	if errors.Is(err, client.ErrNoBacktest) {
		err = problem(http.StatusNotFound, "%v; list them with GET /api/backtests", err)
	}
	return report, err
}
