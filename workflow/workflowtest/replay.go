package workflowtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// ErrDiverged is wrapped by the error for a thread that would go another way.
var ErrDiverged = errors.New("the workflow would go another way")

// Replay makes a regression test of a file that "rondo export" wrote: it puts the
// thread's recorded rounds to def, with no bus and no roles. If def would take the
// thread another way, the error wraps ErrDiverged and gives the round and both
// choices.
func Replay(ctx context.Context, def *workflow.Definition, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	log, err := export.Read(file)
	if err != nil {
		return err
	}
	if err := replay.Suits(log, schemas.KindGo); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	d, err := replay.Moderated(ctx, log, replay.Always(cmp.Or(def.Workflow(log.Start().Workflow), def)))
	if d != nil {
		return fmt.Errorf("%s: %w in %v", path, ErrDiverged, d)
	}
	return err
}
