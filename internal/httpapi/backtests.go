package httpapi

import (
	"context"
	"errors"
	"net/http"

	"github.com/rondo/rondo/client"
)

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

type backtestBody struct {
	Role         string   `json:"role"`
	Workflow     string   `json:"workflow"`
	File         string   `json:"file"`
	Threads      []string `json:"threads"`
	Limit        int      `json:"limit"`
	Concurrency  int      `json:"concurrency"`
	MaxCost      float64  `json:"maxCost"`
	AllowEffects bool     `json:"allowEffects"`
	Fresh        bool     `json:"fresh"`
}

// startBacktest answers with the report as it stands, and goes on after the request.
func (s *server) startBacktest(r *request, body backtestBody) (*client.BacktestReport, error) {
	ctx := r.Context()
	with, err := s.parseSource(r, body.File, "")
	if err == nil && (with == nil) == (body.Workflow == "") {
		err = badInput(`give one of "workflow" (a registered workflow's name) and "file" (a workflow file's text)`)
	} else if err == nil && with == nil {
		with = new(client.Workflow)
		*with, _, err = s.byName(r, body.Workflow, client.Limits{})
	}
	for i := 0; i < len(body.Threads) && err == nil; i++ {
		body.Threads[i], err = s.client.Resolve(ctx, body.Threads[i])
	}
	if err != nil {
		return nil, err
	}
	plan, err := s.client.PlanBacktest(ctx, client.BacktestOptions{
		Role: body.Role, With: *with, Threads: body.Threads, Limit: body.Limit, Concurrency: body.Concurrency,
		MaxCost: body.MaxCost, AllowEffects: body.AllowEffects, Fresh: body.Fresh,
	})
	if err != nil {
		return nil, err
	} else if plan.Steps+plan.Kept == 0 {
		return nil, badInput("no finished step of %.60q was found in threads of the workflow %.60q", body.Role, with.Name)
	}
	report, err := plan.Begin(ctx)
	if errors.Is(err, client.ErrRunning) { // The request was repeated.
		if running, _ := s.client.BacktestReport(ctx, plan.ID); running != nil {
			return running, nil
		}
	} else if err == nil {
		go func() {
			if _, err := plan.Run(context.WithoutCancel(ctx), nil); err != nil {
				s.log.Warn("a backtest has stopped; post it again to go on", "backtest", plan.ID, "error", err)
			}
		}()
	}
	return report, err
}
