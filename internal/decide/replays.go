package decide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// Replay asks with about each recorded round of a thread, or if with is nil, the
// thread's own workflow. It returns nil if the thread would go the same way.
func (d *Deciders) Replay(ctx context.Context, log *export.Log, with *Workflow) (*replay.Divergence, error) {
	k, err := lookUp(log.Start().Kind)
	if err != nil {
		return nil, err
	}
	if with != nil && (d.def != nil || log.Start().Kind != schemas.KindGo) {
		if err := replay.Suits(log, with.Kind()); err != nil {
			return nil, err
		}
	}
	found, err := k.replay(ctx, d, log, with)
	if err != nil && !errors.Is(err, thread.ErrRefused) {
		err = fmt.Errorf("cannot replay thread %s: %w", log.ID, err)
	}
	return found, err
}

// ReplayAll replays against with every thread that has its name, or if with is
// nil, every thread against its own workflow. Those that no decider at hand can
// answer for are counted as skipped.
func (d *Deciders) ReplayAll(ctx context.Context, with *Workflow) (*replay.Report, error) {
	if with != nil && with.Kind() == schemas.KindGo && d.def == nil {
		return nil, errCompiled(with.Name)
	}
	var (
		report  = replay.NewReport()
		mu      sync.Mutex
		replays errgroup.Group
	)
	replays.SetLimit(2 * runtime.GOMAXPROCS(0))
	err := d.store.List(ctx, 0, func(t *thread.Summary) (bool, error) {
		switch {
		case t.Backtest != "":
			return true, nil
		case t.Reason == schemas.ReasonDamaged: // If its start is lost, it may be of any workflow.
		case with != nil && t.Workflow != with.Name && d.def.Workflow(t.Workflow) == nil:
			return true, nil
		case with != nil && t.Kind != with.Kind(), with == nil && t.Kind == schemas.KindGo:
			report.Skipped[t.Kind]++
			return true, nil
		}
		replays.Go(func() error {
			var found *replay.Divergence
			log, state, err := d.store.ReadLog(ctx, t.ID)
			if err = cmp.Or(err, store.RefuseDamaged(&state.Summary)); err == nil {
				found, err = d.Replay(ctx, log, with)
			}
			if err != nil {
				if _, _, err := d.store.ReadLog(ctx, t.ID); errors.Is(err, store.ErrNotFound) {
					return nil // It was removed meanwhile.
				}
			}
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				report.Unreadable = append(report.Unreadable, err)
			} else {
				replay.Count(report, found)
			}
			return nil
		})
		return true, nil
	})
	if err := errors.Join(replays.Wait(), err); err != nil {
		return nil, err
	}
	slices.SortFunc(report.Diverged, func(a, b replay.Divergence) int { return strings.Compare(a.ID, b.ID) })
	return report, context.Cause(ctx)
}
