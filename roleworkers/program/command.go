// Package program runs programs for roles: [Command] for a role written in Go,
// and [Role] and [Check] to make a role of a program.
//
// A program never outlives the process that ran it. On Unix that takes one
// watchdog, which is the same executable started again. It never reaches main,
// but the init functions of other packages may run in it.
package program

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers/program/internal/tree"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const (
	// termGrace is the time between TERM and KILL.
	termGrace = 2 * time.Second
	// flushGrace lets a child such as tee pass on the last of the output after
	// the program has exited.
	flushGrace = 250 * time.Millisecond
	guardEvery = time.Second
	// signalBase plus a signal's number is the exit code that a shell reports.
	signalBase = 128
)

// A Command is a program to run, with no shell and no terminal.
type Command struct {
	// Argv is the program and its arguments. A bare name is looked up in this
	// process's PATH, and a relative path is taken from Dir.
	Argv []string
	// Dir is the folder to run in. The default is the Dir of the step that Run's context
	// carries, or else the current folder.
	Dir string
	// Env holds NAME=VALUE entries that are added to this process's own. A bare
	// NAME removes that variable.
	Env []string
	// Stdin is the program's input; nil is empty. It need not be read.
	Stdin io.Reader
	// Stdout and Stderr, if set, get the output as it comes. An error from
	// either stops the program, and Run returns it. If they are the same writer,
	// the two streams are one, in the order in which the program wrote them.
	Stdout, Stderr io.Writer
	// MaxOutput bounds standard output, in bytes. Zero means 64 MiB if it is
	// captured, and no limit if it goes to Stdout.
	MaxOutput int
	// OnStart, if set, is given the program's process, so that it can be sent
	// signals. Run does the waiting.
	OnStart func(*os.Process)
}

// An Exit is how a program ended.
type Exit struct {
	// Code is the exit code, or 128 plus the number of the signal that killed
	// the program, or -1 if it did not start.
	Code int
	// Signal describes that signal, as in "segmentation fault".
	Signal string
	// Stdout is the whole output, unless Command.Stdout took it.
	Stdout []byte
	// Stderr is the end of standard error, as valid UTF-8.
	Stderr string
}

// Err is nil for exit code 0. Otherwise it says how the named program ended,
// with the end of its standard error.
func (e Exit) Err(name string) error {
	if e.Code == 0 {
		return nil
	}
	how := fmt.Sprintf("exited with code %d", e.Code)
	if e.Signal != "" {
		how = fmt.Sprintf("died of signal %d (%s)", e.Code-signalBase, e.Signal)
	}
	if said := strings.TrimSpace(e.Stderr); said != "" {
		how += ": " + text.End(said, schemas.MaxOutput/2)
	}
	return fmt.Errorf("%s %s", name, how)
}

// Run runs the program to its end, and then stops the processes that it left
// behind. The program gets RONDO_THREAD and TRACEPARENT from the step that ctx carries.
//
// A non-zero exit is not an error. When ctx ends, the program and all that it
// started get TERM, then KILL two seconds later, and the error wraps ctx's
// cause. Past MaxOutput they are killed at once, and the error wraps
// [schemas.ErrLimit]. Either way the Exit holds the output so far. A program
// that is missing or cannot be run is [workflow.Misconfigured].
func (c Command) Run(ctx context.Context) (Exit, error) {
	exit := Exit{Code: -1}
	c.Dir = cmp.Or(c.Dir, workflow.StepFrom(ctx).Dir)
	if err := c.vet(); err != nil {
		return exit, err
	}
	if ctx.Err() != nil {
		return exit, context.Cause(ctx)
	}
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...) // CommandContext would kill only the leader.
	cmd.Dir = c.Dir
	cmd.Env = amend(cmd.Environ(), c.Env)
	if thread := workflow.StepFrom(ctx).Thread; thread != "" {
		cmd.Env = append(cmd.Env, "RONDO_THREAD="+thread)
	}
	if span := workflow.StepFrom(ctx).Traceparent; span != "" {
		cmd.Env = append(cmd.Env, "TRACEPARENT="+span)
	}

	var captured bytes.Buffer
	tail := &text.Tail{Limit: schemas.MaxOutput}
	stdout, stderr := c.writers(&captured, tail)
	pipes := &pipes{failed: make(chan error, 3)}
	err := pipes.connect(cmd, c.Stdin, stdout, stderr)
	defer closeAll(pipes.ours)

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var running *tree.Tree
	if err == nil {
		running, err = tree.Start(cmd)
	}
	if closeAll(pipes.theirs); err != nil {
		return exit, startError(cmd, err)
	}
	// The input comes only now that the program has both its marks, so that all that
	// it starts after reading has them too.
	if c.Stdin != nil {
		go pipes.feed(c.Stdin) // Never waited for: the reader may block for ever.
	}
	if c.OnStart != nil {
		c.OnStart(cmd.Process)
	}
	err = supervise(ctx, cmd, running, pipes)

	exit.Stdout, exit.Stderr = captured.Bytes(), tail.String()
	if cmd.ProcessState != nil {
		exit.Code, exit.Signal = status(cmd.ProcessState)
	}
	if err != nil {
		return exit, fmt.Errorf("%s was stopped: %w", c.Argv[0], err)
	}
	return exit, nil
}

func amend(env, changes []string) []string {
	for _, change := range changes {
		if strings.Contains(change, "=") {
			env = append(env, change)
		} else {
			env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, change+"=") })
		}
	}
	return env
}

// writers returns where the two streams go; stderr is nil if they are one.
func (c Command) writers(captured, tail io.Writer) (stdout, stderr io.Writer) {
	stdout, stderr = c.Stdout, tail
	limit := c.MaxOutput
	switch {
	case same(c.Stdout, c.Stderr):
		stdout, stderr = io.MultiWriter(tail, c.Stdout), nil
	case c.Stderr != nil:
		stderr = io.MultiWriter(tail, c.Stderr)
	}
	if stdout == nil {
		stdout = captured
		if limit <= 0 {
			limit = schemas.MaxContent
		}
	}
	if limit > 0 {
		stdout = &limited{to: stdout, limit: limit}
	}
	return stdout, stderr
}

// supervise returns once the tree is gone and its output is read. An error says
// why the program was not left to finish.
func supervise(ctx context.Context, cmd *exec.Cmd, running *tree.Tree, pipes *pipes) error {
	var waitErr error
	exited, drained := make(chan struct{}), make(chan struct{})
	go func() {
		waitErr = cmd.Wait()
		close(exited)
		pipes.copies.Wait()
		close(drained)
	}()
	guard := time.NewTicker(guardEvery)
	defer guard.Stop()
	abort := func(grace time.Duration, cause error) error {
		running.Stop(grace)
		_ = pipes.finish()
		<-exited
		return cause
	}
	for {
		select {
		case <-guard.C:
			running.Guard()
		case <-ctx.Done():
			return abort(termGrace, context.Cause(ctx))
		case err := <-pipes.failed:
			return abort(0, err)
		case <-exited:
			select {
			case <-drained:
			case <-time.After(flushGrace):
			}
			running.Stop(termGrace)
			if _, ok := errors.AsType[*exec.ExitError](waitErr); ok {
				waitErr = nil
			}
			return errors.Join(waitErr, pipes.finish())
		}
	}
}

func status(state *os.ProcessState) (code int, signal string) {
	if wait, ok := state.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return signalBase + int(wait.Signal()), wait.Signal().String()
	}
	return state.ExitCode(), ""
}
