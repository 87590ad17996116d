package program

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/reply"
	"github.com/rondo/rondo/roleworkers/internal/secret"
	"github.com/rondo/rondo/roleworkers/program/internal/tree"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// exitQuota is EX_TEMPFAIL of sysexits.h.
const exitQuota = 75

// Role returns a role that is played by a program. The program reads the
// request as JSON on standard input, and prints {"content", "meta", "usage"} as
// its whole output or its last line. Where no meta is expected, any other
// output is the content. Standard error is the step's live output.
//
// A non-zero exit fails the attempt, but 75 reports a usage limit. The program
// runs in the step's Dir, or the folder that the call's cwd option names. If it is stopped
// when it has printed a whole JSON result, that result counts.
func Role(argv []string) roleworkers.Handler {
	return handler(argv, func(ctx context.Context, req *roleworkers.Request, cmd Command, live *secret.Writer) (roleworkers.Response, error) {
		input, err := reply.Request(req)
		if err != nil {
			return roleworkers.Response{}, err
		}
		var output reply.Buffer
		cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &output, live
		exit, err := cmd.Run(ctx)
		// Death by the signal that stopped it is no failure of the program's own.
		stopped := err != nil && errors.Is(err, context.Cause(ctx)) && (exit.Code == 0 || exit.Code > signalBase)
		if stopped && reply.IsWhole(req, output.Bytes()) {
			err = nil
		} else if err == nil {
			exit.Stderr = live.Keys.Hide(exit.Stderr) // Err may cut it in the middle of a key.
			if err = exit.Err(argv[0]); exit.Code == exitQuota {
				err = fault.Quota(err)
			}
		}
		if err != nil {
			return reply.Refused(req, output.Bytes()), err
		}
		return reply.Result(req, output.Bytes(), live.Keys)
	})
}

// Split splits a line into a program and its arguments. White space divides
// words, and quotes and backslashes work as in a POSIX shell. Nothing else is
// special: $HOME, *, #, ; and | are plain text. On Windows a backslash is
// plain text too, unless a double quote follows it.
func Split(line string) ([]string, error) { return text.Words(line) }

// Check returns a role that runs an ordinary command with no input. Its content
// is the command's output and errors, and its meta is {"ok", "exitCode"}. A
// non-zero exit is a result, not a failure.
func Check(argv []string) roleworkers.Handler {
	return handler(argv, func(ctx context.Context, _ *roleworkers.Request, cmd Command, live *secret.Writer) (roleworkers.Response, error) {
		var output bytes.Buffer
		both := io.MultiWriter(&output, live)
		cmd.Stdout, cmd.Stderr, cmd.MaxOutput = both, both, schemas.MaxContent
		exit, err := cmd.Run(ctx)
		if err != nil {
			return roleworkers.Response{}, err
		}
		meta := fmt.Appendf(nil, `{"ok":%t,"exitCode":%d}`, exit.Code == 0, exit.Code)
		return roleworkers.Response{Content: text.Valid(output.String()), Meta: meta}, nil
	})
}

// handler gives play the command for a request, and hides secrets in what comes of it.
func handler(argv []string, play func(context.Context, *roleworkers.Request, Command, *secret.Writer) (roleworkers.Response, error)) roleworkers.Handler {
	return roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		cwd, err := reply.Option(req, "cwd")
		cmd := Command{Argv: slices.Clone(argv), Dir: cwd, Env: req.Env}
		if req.Dir != "" && !filepath.IsAbs(cwd) {
			cmd.Dir = filepath.Join(req.Dir, cwd)
		}
		// A script's call chooses the folder and its files, but must not thereby choose the program.
		if (cwd != "" || req.Dir != "" && len(req.Messages) == 0) && len(argv) > 0 && argv[0] != "" && filepath.Base(argv[0]) != argv[0] {
			cmd.Argv[0], err = filepath.Abs(argv[0])
		}
		if err != nil {
			return roleworkers.Response{}, err
		}
		return reply.WithoutSecrets(secret.Known(), req, func(live *secret.Writer) (roleworkers.Response, error) {
			return play(workflow.WithStep(ctx, req.Step), req, cmd, live)
		})
	})
}

// InRole reports whether this process descends from a role's program, even through
// one that cleared the environment. It is always false on Windows.
func InRole() bool { return tree.Inside() }

// Setup returns a command as the setup of a workspace, for roleworkers.Worker.Setup.
func Setup(argv []string) roleworkers.Setup {
	return roleworkers.Setup{Argv: argv, Run: func(ctx context.Context, dir string, output io.Writer) error {
		req := &roleworkers.Request{Step: workflow.Step{Output: output}, Live: output}
		_, err := reply.WithoutSecrets(secret.Known(), req, func(live *secret.Writer) (roleworkers.Response, error) {
			tail := text.Tail{Limit: 2 << 10}
			both := io.MultiWriter(&tail, live)
			exit, err := Command{Argv: argv, Dir: dir, Stdout: both, Stderr: both}.Run(ctx)
			if err == nil {
				exit.Stderr = live.Keys.Hide(tail.String())
				err = exit.Err(argv[0])
			}
			return roleworkers.Response{}, err
		})
		return err
	}}
}
