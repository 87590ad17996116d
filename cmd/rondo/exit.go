package main

import (
	"fmt"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// An exitCode, as an error, ends a command that has already said what happened.
type exitCode int

const (
	exitFailed    exitCode = 1
	exitInput     exitCode = 2
	exitPaused    exitCode = 3
	exitCancelled exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// exitFor returns how a command that followed a thread ends.
func exitFor(status schemas.Status) error {
	switch status {
	case schemas.Completed:
		return nil
	case schemas.Failed:
		return exitFailed
	case schemas.Cancelled:
		return exitCancelled
	default:
		return exitPaused
	}
}

// badInput returns the error for bad usage or input, after which nothing was started.
func badInput(format string, args ...any) error { return thread.Refuse(format, args...) }

// asInput marks an error, if there is one, as bad input.
func asInput(err error) error { return thread.AsRefusal(err) }
