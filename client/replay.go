package client

import (
	"context"
	"fmt"
	"io"

	lru "github.com/hashicorp/golang-lru/v2"

	routes "github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/internal/decide/replay/stored"
	"github.com/rondo/rondo/internal/decide/script"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// A Divergence is the first place where a thread would go another way. It has the
// thread's ID, the Round, what was Recorded and what would happen Now, and for a
// decision the reasons RecordedWhy and NowWhy.
type Divergence = replay.Divergence

// A ReplayReport counts the Threads that were replayed, and lists those that
// Diverged. Skipped counts by kind those that the decider at hand cannot answer
// for, and Unreadable has an error for each that could not be replayed.
type ReplayReport = replay.Report

// A Log is a thread's recorded past, from a bus or from an export.
type Log struct{ log *export.Log }

// Log reads a thread's past. Its large content stays on the bus until it is needed.
func (c *Client) Log(ctx context.Context, id string) (*Log, error) {
	log, _, err := stored.Read(ctx, c.store, id)
	if err != nil {
		return nil, err
	}
	return &Log{log}, nil
}

// ReadExport reads and checks an export, as Import does. It needs no bus.
func ReadExport(from io.Reader) (*Log, error) {
	log, err := export.Read(from)
	if err != nil {
		return nil, err
	}
	return &Log{log}, nil
}

// Replay asks the thread's pinned file or script again, or with if that is not
// nil, and compares with what was recorded. It runs no role. For a Go workflow
// use moderator.Replay.
func (l *Log) Replay(ctx context.Context, with *Workflow) (*ReplayReport, error) {
	r := newReplayer(with)
	defer r.sandbox.Close()
	d, err := r.replay(ctx, l.log)
	if err != nil {
		return nil, err
	}
	report := replay.NewReport()
	replay.Count(report, d)
	return report, nil
}

// ReplayAll replays every thread of a file or a script, or if with is not nil,
// every thread of that workflow against it.
func (c *Client) ReplayAll(ctx context.Context, with *Workflow) (*ReplayReport, error) {
	r := newReplayer(with)
	defer r.sandbox.Close()
	sel := stored.Selection{Kinds: []schemas.Kind{schemas.KindFile, schemas.KindScript}, Replay: r.replay}
	if with != nil {
		pin := with.pin()
		if pin.Kind == schemas.KindGo {
			return nil, errCompiled(pin.Workflow)
		}
		sel.Workflow, sel.Kinds = pin.Workflow, []schemas.Kind{pin.Kind}
	}
	return stored.ReplayAll(ctx, c.bus, sel)
}

func errCompiled(name string) error {
	return thread.Refuse("%q is a Go workflow, and a replay from here cannot reach compiled code; "+
		"call moderator.Replay or workflowtest.Replay in the program that declares it", name)
}

// A replayer is safe for concurrent use.
type replayer struct {
	with    *Workflow
	sandbox *script.Sandbox
	files   *lru.Cache[schemas.Blob, *routes.File]
}

func newReplayer(with *Workflow) *replayer {
	files, _ := lru.New[schemas.Blob, *routes.File](256) // New fails only for a size below 1.
	return &replayer{with: with, sandbox: script.NewSandbox(), files: files}
}

func (r *replayer) replay(ctx context.Context, log *export.Log) (*Divergence, error) {
	var with Workflow
	if log.Start().Kind == schemas.KindGo {
		return nil, errCompiled(log.Start().Workflow)
	}
	if r.with != nil {
		with = *r.with.seenFrom(log.Start().Cwd)
		if err := replay.Suits(log, with.Kind()); err != nil {
			return nil, err
		}
	}
	if log.Start().Kind == schemas.KindScript {
		d, err := r.sandbox.Replay(ctx, log.Records, log.Fetch, with.Script)
		if err != nil {
			return nil, fmt.Errorf("thread %s: %w", log.ID, err)
		} else if d == nil {
			return nil, nil
		}
		return &Divergence{ID: log.ID, Round: d.Round, Recorded: d.Recorded, Now: d.Now}, nil
	}
	if with.File != nil {
		return replay.Moderated(ctx, log, with.File)
	}
	file, err := r.pinned(ctx, log)
	if err != nil {
		return nil, err
	}
	return replay.Moderated(ctx, log, file)
}

func (r *replayer) pinned(ctx context.Context, log *export.Log) (*routes.File, error) {
	source := log.Start().Source
	if file, ok := r.files.Get(source.Text); ok {
		return file, nil
	}
	text, err := log.Fetch(ctx, source.Text)
	if err != nil {
		return nil, err
	}
	file, err := routes.Parse(source.Path, text)
	if err != nil {
		return nil, fmt.Errorf("thread %s: its pinned file no longer passes the check: %w", log.ID, err)
	}
	r.files.Add(source.Text, file)
	return file, nil
}
