package moderator

import (
	"context"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/workflow"
)

// A ReplayReport counts the Threads that were replayed, and lists those that
// Diverged, each with its ID, the Round, what was Recorded and what would happen
// Now. It is the same type as client.ReplayReport.
type ReplayReport = replay.Report

// Replay puts the recorded rounds of threads to a Go workflow, and reports each
// thread that it would take another way. With no IDs it replays every thread of
// that workflow and of its children, which is the check to make before a deploy; one
// that cannot be read is then listed in the report's Unreadable. It runs no role, and changes
// nothing.
func Replay(ctx context.Context, b *bus.Bus, def *workflow.Definition, ids ...string) (*ReplayReport, error) {
	s, with := store.New(b), decide.Named(def.Name())
	deciders := decide.New(s, def)
	defer deciders.Close()
	if len(ids) == 0 {
		return deciders.ReplayAll(ctx, &with)
	}
	report := replay.NewReport()
	for _, id := range ids {
		log, _, err := s.ReadLog(ctx, id)
		if err != nil {
			return nil, err
		}
		d, err := deciders.Replay(ctx, log, &with)
		if err != nil {
			return nil, err
		}
		replay.Count(report, d)
	}
	return report, nil
}
