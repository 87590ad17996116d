// Package testbus gives a test a real embedded bus of its own.
package testbus

import (
	"context"
	"log/slog"
	"testing"

	"github.com/rondo/rondo/bus"
)

// Options are those of a new embedded bus in a scratch folder, which logs to the
// test. Several buses opened with them share it.
func Options(t testing.TB) bus.Options {
	t.Helper()
	return bus.Options{Data: t.TempDir(), LazySync: true, Prefix: "rondo", Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

// Open opens a bus until the test ends.
func Open(t testing.TB, opts bus.Options) *bus.Bus {
	t.Helper()
	b, err := bus.Open(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

// New opens a new embedded bus until the test ends.
func New(t testing.TB) *bus.Bus {
	t.Helper()
	return Open(t, Options(t))
}

// Run runs a service, such as a worker's or a moderator's Run, until the test
// ends or stop is called.
func Run(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := run(ctx); err != nil && ctx.Err() == nil {
			t.Errorf("the service failed: %v", err)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}
