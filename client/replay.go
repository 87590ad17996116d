package client

import (
	"context"
	"io"

	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/internal/export"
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
	log, state, err := c.store.ReadLog(ctx, id)
	if err == nil {
		err = c.addChildren(ctx, log, state)
	}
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
// nil, and compares with what was recorded. It does the same for the thread's
// children. It runs no role. For a Go workflow
// use moderator.Replay.
func (l *Log) Replay(ctx context.Context, with *Workflow) (*ReplayReport, error) {
	deciders := decide.New(nil, nil)
	defer deciders.Close()
	report := replay.NewReport()
	for i, log := range append([]*export.Log{l.log}, l.log.Children...) {
		own := with
		if i > 0 {
			own = childIn(with, log.Start())
		}
		d, err := deciders.Replay(ctx, log, own)
		if err != nil {
			return nil, err
		}
		replay.Count(report, d)
	}
	return report, nil
}

// ReplayAll replays every thread of a file or a script, or if with is not nil,
// every thread of that workflow against it.
func (c *Client) ReplayAll(ctx context.Context, with *Workflow) (*ReplayReport, error) {
	deciders := decide.New(c.store, nil)
	defer deciders.Close()
	return deciders.ReplayAll(ctx, with)
}
