// Package metrics serves a service's health and metrics.
package metrics

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
)

// probeWait bounds what one probe or scrape asks of the bus.
const probeWait = 3 * time.Second

// A Monitor is one service's health and metrics.
type Monitor struct {
	bus      *bus.Bus
	client   *client.Client
	registry *prometheus.Registry

	ready, countsThreads           atomic.Bool
	seconds                        *prometheus.HistogramVec
	attempts, deaths, tokens, cost *prometheus.CounterVec
}

// New returns the monitor of a service that is not yet ready.
func New(b *bus.Bus, c *client.Client) *Monitor {
	m := &Monitor{bus: b, client: c, registry: prometheus.NewRegistry()}
	m.registerSteps()
	m.registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// SetReady says whether the service takes work.
func (m *Monitor) SetReady(ready bool) { m.ready.Store(ready) }

// Mount adds /healthz, /readyz and /metrics, which need no token.
func (m *Monitor) Mount(mux *http.ServeMux) {
	// A service that has lost the bus is alive: a restart would kill its roles.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", m.serveReady)
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
}

func (m *Monitor) serveReady(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), probeWait)
	defer cancel()
	var why string
	if !m.ready.Load() {
		why = "starting or stopping"
	} else if err := m.bus.Ready(ctx); errors.Is(err, bus.ErrFull) {
		why = bus.ErrFull.Error() // The rest names files and threads, and this needs no token.
	} else if err != nil {
		why = err.Error()
	}
	if why != "" {
		http.Error(w, why, http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}
