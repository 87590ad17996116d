package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/rondo/rondo/internal/runner"
)

var errTerminated = errors.New("told to stop")

// notify is signal.Notify for the signals that ask a process to stop. It leaves
// out a hangup that nohup has turned off.
func notify() (signals <-chan os.Signal, release func()) {
	c := make(chan os.Signal, 2)
	signal.Notify(c, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(c, syscall.SIGHUP)
	}
	return c, func() { signal.Stop(c); close(c) }
}

// onSignals returns a context that ends with the cause runner.ErrCancel on Ctrl-C or
// a call of cancel, and with another on SIGTERM or SIGHUP. A second Ctrl-C exits
// at once, which is as safe as any other death.
func onSignals(parent context.Context) (ctx context.Context, cancel, release func()) {
	ctx, end := context.WithCancelCause(parent)
	signals, release := notify()
	// A terminal or pipe that has gone must not keep the thread's end from being recorded.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for sig := range signals {
			switch {
			case sig != os.Interrupt:
				end(errTerminated)
			case ctx.Err() == nil:
				end(runner.ErrCancel)
			default:
				os.Exit(int(exitCancelled))
			}
		}
	}()
	return ctx, func() { end(runner.ErrCancel) }, release
}
