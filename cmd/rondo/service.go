package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/internal/metrics"
)

// A service is what serve, moderator and worker share: a structured log, an HTTP
// listener for health and metrics, and a life that a signal ends.
type service struct {
	address string
	level   slog.Level
	format  string

	log      *slog.Logger
	listener net.Listener // nil without an address
	tls      *tls.Config  // nil for plain HTTP
	mux      *http.ServeMux
	monitor  *metrics.Monitor
}

func (s *service) flags(cmd *cobra.Command, address, usage string) {
	f := cmd.Flags()
	f.StringVar(&s.address, "http", address, usage)
	f.TextVar(&s.level, "log-level", slog.LevelInfo, "log at this `level` and above: debug, info, warn or error")
	choiceFlag(cmd, &s.format, "log-format", "write the log in this `format`: text (the default) or json", "text", "json")
	complete(cmd, "log-level", "debug", "info", "warn", "error")
}

const healthUsage = "serve /healthz, /readyz and /metrics on `HOST:PORT`; port 0 picks a free one"

// listen binds the HTTP address, so that a wrong one is found before anything starts.
func (s *service) listen() (err error) {
	if s.address == "" {
		return nil
	}
	if _, _, err := net.SplitHostPort(s.address); err != nil {
		return badInput("--http %q is not HOST:PORT", s.address)
	}
	if s.listener, err = net.Listen("tcp", s.address); err != nil {
		return fmt.Errorf("%w; choose another address with --http HOST:PORT", err)
	}
	return nil
}

func (s *service) scheme() string {
	if s.tls != nil {
		return "https://"
	}
	return "http://"
}

// open connects to the bus.
func (s *service) open(ctx context.Context, a *app) error {
	opts := &slog.HandlerOptions{Level: s.level}
	if s.log = slog.New(slog.NewTextHandler(os.Stderr, opts)); s.format == "json" {
		s.log = slog.New(slog.NewJSONHandler(os.Stderr, opts))
	}
	a.options.Logger = s.log
	if err := a.open(ctx); err != nil {
		return err
	}
	s.mux, s.monitor = http.NewServeMux(), metrics.New(a.bus, a.client)
	s.monitor.Mount(s.mux)
	return nil
}

// A loop is a moderator or a worker.
type loop interface {
	Run(context.Context) error
	Ready() <-chan struct{}
}

// run runs r until a signal comes and r has finished what it holds. A second signal
// calls abort.
func (s *service) run(ctx context.Context, signals <-chan os.Signal, r loop, abort func(), attrs ...any) error {
	if s.listener != nil {
		server := &http.Server{Handler: s.mux, ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug)}
		server.TLSConfig = s.tls
		go func() { // It ends only with Close.
			if s.tls != nil {
				_ = server.ServeTLS(s.listener, "", "")
			} else {
				_ = server.Serve(s.listener)
			}
		}()
		defer func() { _ = server.Close() }()
		attrs = append(attrs, "http", s.scheme()+s.listener.Addr().String())
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan error, 1)
	go func() { done <- r.Run(ctx) }()
	for ready := r.Ready(); ; {
		select {
		case err := <-done:
			if ctx.Err() != nil && errors.Is(err, context.Canceled) {
				return nil
			}
			return err
		case <-ready:
			ready = nil
			s.monitor.SetReady(ctx.Err() == nil)
			s.log.Info("ready", attrs...)
		case sig := <-signals:
			s.monitor.SetReady(false)
			if ctx.Err() == nil {
				s.log.Info("stopping once the steps in hand are finished; signal again to stop now", "signal", sig.String())
				stop()
			} else {
				abort()
			}
		}
	}
}
