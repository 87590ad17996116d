package metrics

import (
	"cmp"
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

var (
	byRole = []string{"workflow", "role"}
	byPool = []string{"pool"}

	queueDepth   = prometheus.NewDesc("rondo_queue_depth", "Steps that no worker has taken.", byRole, nil)
	queueRunning = prometheus.NewDesc("rondo_queue_running", "Steps that workers are running.", byRole, nil)
	queueAge     = prometheus.NewDesc("rondo_queue_oldest_seconds", "How long the first step that no worker has taken has waited.", byRole, nil)
	poolLimit    = prometheus.NewDesc("rondo_pool_limit", "Steps of a pool that may run at once, if it has a limit.", byPool, nil)
	poolRunning  = prometheus.NewDesc("rondo_pool_running", "Steps of a pool that are running.", byPool, nil)
	poolWaiting  = prometheus.NewDesc("rondo_pool_waiting_threads", "Threads that wait for a pool.", byPool, nil)
	poolHold     = prometheus.NewDesc("rondo_pool_hold_seconds", "How much longer a pool is held for its quota or rate limit.", byPool, nil)
	threads      = prometheus.NewDesc("rondo_threads", "Stored threads.", []string{"status"}, nil)
)

func (m *Monitor) registerSteps() {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append(labels, byRole...))
	}
	m.seconds = promauto.With(m.registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "rondo_step_duration_seconds", Help: "How long each attempt of a role ran.",
		Buckets: []float64{.01, .1, .5, 1, 5, 15, 60, 180, 600, 1800, 3600},
	}, byRole)
	m.attempts = counter("rondo_attempts_total", "Attempts that this process ran or recorded, by how they ended.", "outcome")
	m.deaths = counter("rondo_worker_deaths_total", "Steps whose worker died, as this moderator recorded.")
	m.tokens = counter("rondo_tokens_total", "Tokens that roles reported.", "direction")
	m.cost = counter("rondo_cost_usd_total", "Cost that roles reported, in US dollars.")
}

// Attempt counts one attempt. It suits the OnAttempt of a moderator or a worker.
func (m *Monitor) Attempt(workflow, role string, a *schemas.Attempt) {
	workflow, role = text.Valid(workflow), text.Valid(role)
	m.attempts.WithLabelValues(text.Valid(cmp.Or(string(a.Outcome), "done")), workflow, role).Inc()
	deaths := m.deaths.WithLabelValues(workflow, role) // At zero from the first attempt, so that the first death is an increase.
	if a.Outcome == schemas.OutcomeLost {
		deaths.Inc()
	}
	if a.StartedAt != 0 && a.EndedAt >= a.StartedAt {
		m.seconds.WithLabelValues(workflow, role).Observe(float64(a.EndedAt-a.StartedAt) / 1000)
	}
	if !a.Usage.IsZero() {
		m.tokens.WithLabelValues("input", workflow, role).Add(float64(max(a.Usage.InputTokens, 0)))
		m.tokens.WithLabelValues("output", workflow, role).Add(float64(max(a.Usage.OutputTokens, 0)))
		m.cost.WithLabelValues(workflow, role).Add(max(a.Usage.CostUSD, 0))
	}
}

// CountThreads adds the threads by status. That writes to the index, which a worker
// may not.
func (m *Monitor) CountThreads() { m.countsThreads.Store(true) }

// Describe is part of prometheus.Collector.
func (m *Monitor) Describe(chan<- *prometheus.Desc) {}

// Collect asks the bus. When that fails its gauges are absent, which is truer than zero.
func (m *Monitor) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), probeWait)
	defer cancel()
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...); err == nil {
			out <- metric
		}
	}
	services, err := m.client.Services(ctx)
	if err == nil {
		for _, q := range services.Queues {
			gauge(queueDepth, float64(q.Waiting), q.Workflow, q.Role)
			gauge(queueRunning, float64(q.Running), q.Workflow, q.Role)
			gauge(queueAge, float64(q.OldestMs)/1000, q.Workflow, q.Role)
		}
		for _, p := range services.Pools {
			if p.Limit > 0 {
				gauge(poolLimit, float64(p.Limit), p.Name)
			}
			gauge(poolRunning, float64(p.Running), p.Name)
			gauge(poolWaiting, float64(len(p.Waiting)), p.Name)
			gauge(poolHold, float64(max(cmp.Or(p.Hold, &client.Hold{}).Until-m.bus.Now().UnixMilli(), 0))/1000, p.Name)
		}
	}
	if m.countsThreads.Load() {
		counts, countErr := m.client.Counts(ctx)
		if err = errors.Join(err, countErr); countErr == nil {
			for _, status := range []schemas.Status{schemas.Running, schemas.Waiting, schemas.Paused, schemas.Completed, schemas.Failed, schemas.Cancelled} {
				gauge(threads, float64(counts[status]), string(status))
			}
		}
	}
	if err != nil {
		m.bus.Logger().Warn("some metrics are missing", "error", err)
	}
}
