package program

import (
	"context"
	"io"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/reply"
	"github.com/rondo/rondo/roleworkers/internal/secret"
	"github.com/rondo/rondo/workflow"
)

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
