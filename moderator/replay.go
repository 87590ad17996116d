package moderator

import (
	"context"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/internal/decide/replay/stored"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/workflow"
)

// A ReplayReport counts the Threads that were replayed, and lists those that
// Diverged, each with its ID, the Round, what was Recorded and what would happen
// Now. It is the same type as client.ReplayReport.
type ReplayReport = replay.Report

// Replay puts the recorded rounds of threads to a Go workflow, and reports each
// thread that it would take another way. With no IDs it replays every thread of
// that workflow, which is the check to make before a deploy; one that cannot be
// read is then listed in the report's Unreadable. It runs no role, and changes
// nothing.
func Replay(ctx context.Context, b *bus.Bus, def *workflow.Definition, ids ...string) (*ReplayReport, error) {
	one := func(ctx context.Context, log *export.Log) (*replay.Divergence, error) {
		if err := replay.Suits(log, schemas.KindGo); err != nil {
			return nil, err
		}
		return replay.Moderated(ctx, log, def)
	}
	if len(ids) == 0 {
		return stored.ReplayAll(ctx, b, stored.Selection{Workflow: def.Name(), Kinds: []schemas.Kind{schemas.KindGo}, Replay: one})
	}
	report, s := replay.NewReport(), store.New(b)
	for _, id := range ids {
		log, _, err := stored.Read(ctx, s, id)
		if err != nil {
			return nil, err
		}
		d, err := one(ctx, log)
		if err != nil {
			return nil, err
		}
		replay.Count(report, d)
	}
	return report, nil
}
